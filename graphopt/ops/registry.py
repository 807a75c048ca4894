"""One `OpInfo` per op type holds all that is known about it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from ..ir import Array, Op, Tensor, TensorType
from .attributes import NEUTRAL
from .traits import Trait

if TYPE_CHECKING:
    from .context import ExecutionContext, ShapeContext

# Each gives the first output slot's result, or results by slot. A slot that is left out stays unknown, or unwritten.
Inferred: TypeAlias = TensorType | Mapping[str, TensorType | Sequence[TensorType]]
Computed: TypeAlias = "Array | Tensor | Mapping[str, Any]"
InplaceInference: TypeAlias = Callable[[Op], Sequence[tuple[str, str]]]


class Control(NamedTuple):
    """How a control-flow op runs its block."""

    reads: str  # The input slot that lists the outer values which the block reads.
    writes: str  # The output slot that lists the outer values which it writes.
    loops: bool


def _none(op: Op) -> tuple[()]:
    return ()


def _always(op: Op) -> bool:
    return True


def never(op: Op) -> bool:
    """As `pure`, it marks an op that is random or has an effect."""
    return False


@dataclass(frozen=True)
class OpInfo:
    type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]  # The main result comes first.
    attrs: Mapping[str, Any] = field(default_factory=dict)  # Paddle's defaults, all written on a new op.
    ignored_attrs: tuple[str, ...] = ()  # They change no result.
    pure: Callable[[Op], bool] = _always  # Whether its outputs follow from its inputs, with no other effect.
    infer: Callable[[ShapeContext], Inferred] | None = None
    kernel: Callable[[ExecutionContext], Computed] | None = None
    lod_from: str | None = None  # The input whose LoD the main result has, unless it is given its own.
    lod_needs_same_rows: bool = False  # Whether it has that LoD only if its first dim is the input's.
    # (input, output) slots that may be one variable in Paddle's CPU runtimes, where their types are equal.
    inplace: InplaceInference = _none
    no_need_buffer: Callable[[Op], Sequence[str]] = _none  # Inputs read only for their shape or dtype.
    side_outputs: tuple[str, ...] = ()  # Scratch results, which are not compared when a model is verified.
    # (input, output) slots that name one variable, which the op does not write.
    unwritten_outputs: Callable[[Op], Sequence[tuple[str, str]]] = _none
    may_alias: bool = False  # Whether the main result may share the first input's memory. A VIEW always may.
    control: Control | None = None
    traits: Sequence[Trait] = ()
    # For each attribute that a tensor can override, the input slots that may hold it. The first that is connected wins.
    overrides: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    axis_attr: str | None = None  # The attribute that names the one axis along which the op works.
    identity: Callable[[Op], bool] = never  # Whether its result always equals its first input.
    length_inputs: tuple[str, ...] = ()  # Inputs that hold the length of each sequence in a batch.
    # For an op that reads indices, the number that they must stay below. None if that is not known.
    index_limit: Callable[[Op], int | None] | None = None
    opaque: bool = False  # Whether passes must treat it as unknown. Its kernel still verifies models.

    def overriding_slot(self, op: Op, name: str) -> str | None:
        return next((slot for slot in self.overrides.get(name, ()) if op.optional_input(slot)), None)


_REGISTRY: dict[str, OpInfo] = {}


def register(info: OpInfo) -> OpInfo:
    if info.type in _REGISTRY:
        raise ValueError(f"op {info.type!r} is already registered")
    _REGISTRY[info.type] = info
    for trait in info.traits:
        trait.include(info.type)
    return info


def lookup(type: str) -> OpInfo | None:
    return _REGISTRY.get(type)


def get(type: str) -> OpInfo:
    if type not in _REGISTRY:
        raise KeyError(f"op {type!r} is not registered; describe it with graphopt.ops.register")
    return _REGISTRY[type]


def registered() -> list[OpInfo]:
    return list(_REGISTRY.values())


def info_of(op: Op) -> OpInfo | None:
    """What is known about `op`. None if it is opaque: it may then read, write and alias all that it names.

    A registered op is opaque too when it has a slot that the registry lacks, or a fused-in behaviour.
    """
    memo = op.memo  # Asked for very often. Slots and attributes are replaced when they change, so identity tells.
    if memo is None or memo[0] is not op.inputs or memo[1] is not op.outputs or memo[2] is not op.attrs:
        memo = op.memo = (op.inputs, op.outputs, op.attrs, describe(op))
    info: OpInfo | None = memo[3]
    return None if info and info.opaque else info


def describe(op: Op) -> OpInfo | None:
    """As `info_of`, but also for an op that is registered as opaque. For running an op, and never for rewriting."""
    info = _REGISTRY.get(op.type)
    if info is None or (op.blocks and not info.control):
        return None
    for named, known in ((op.inputs, info.inputs), (op.outputs, info.outputs)):
        for slot in named:
            if slot not in known and named[slot]:
                return None
    for name in op.attrs:
        if name in NEUTRAL and name not in info.attrs and op.attrs[name] not in NEUTRAL[name]:
            return None
    return info


def slots(*names: str) -> Callable[[Op], Sequence[str]]:
    """No-need-buffer inference that is the same for every op of a type."""
    return lambda op: names


def single_inplace(op: Op) -> Sequence[tuple[str, str]]:
    """In-place inference: the first input to the first output."""
    info = get(op.type)
    return [(info.inputs[0], info.outputs[0])]


def gradient_inplace(op: Op) -> Sequence[tuple[str, str]]:
    """In-place inference: the incoming gradient to the gradient of the first forward input."""
    info = get(op.type)
    return [(next(slot for slot in info.inputs if slot.endswith("@GRAD")), info.outputs[0])]
