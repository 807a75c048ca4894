"""Questions about one op, answered from its `OpInfo`."""

from typing import Any

from ..ir import Op, Value
from .attributes import BOOKKEEPING, NEUTRAL
from .registry import get, info_of
from .traits import VIEW


def attr(op: Op, name: str) -> Any:
    """An attribute of a registered op, or Paddle's default for it."""
    return op.attrs[name] if name in op.attrs else get(op.type).attrs[name]


def main_input(op: Op) -> Value:
    """The first input of a registered op."""
    return op.input(get(op.type).inputs[0])


def result(op: Op) -> Value:
    """The main output of a registered op."""
    return op.output(get(op.type).outputs[0])


def overriding(op: Op, name: str) -> list[Value]:
    """The tensors that the op obeys in place of an attribute. Empty if the attribute holds."""
    slot = get(op.type).overriding_slot(op, name)
    return op.inputs[slot] if slot else []


def has_overrides(op: Op) -> bool:
    """Whether a tensor overrides any of the op's attributes."""
    return any(overriding(op, name) for name in get(op.type).overrides)


def axis_of(op: Op) -> int | None:
    """The axis along which an op works, which may count from the end. None if it has none, or a tensor gives it."""
    name = get(op.type).axis_attr
    return None if name is None or overriding(op, name) or op.attrs.get("flatten") else int(attr(op, name))


def is_pure(op: Op) -> bool:
    info = info_of(op)
    return info is not None and info.pure(op)


def is_identity(op: Op) -> bool:
    """Whether an op's result always equals its first input. Raises `UndecidableError` if an unknown rank decides."""
    info = info_of(op)
    if info is None or op.type not in VIEW:
        return info is not None and info.identity(op)
    # A view keeps the number of elements, so where all dims but one are equal, that one is too.
    source, output = main_input(op).type, result(op).type
    differing = sum(before != after for before, after in zip(source.dims, output.dims))
    return source.rank == output.rank and differing <= 1 and source.lod == output.lod


def may_alias(op: Op) -> bool:
    """Whether some runtime gives the main result the memory of the first input."""
    return op.type in VIEW or get(op.type).may_alias


def needs_data(op: Op, value: Value) -> bool:
    """Whether `op` reads more of `value` than its shape and dtype."""
    info = info_of(op)
    shape_only = info.no_need_buffer(op) if info else ()
    return any(value in values and slot not in shape_only for slot, values in op.inputs.items())


def is_loop(op: Op | None) -> bool:
    info = info_of(op) if op else None
    return bool(info and info.control and info.control.loops)


def unknown_attribute(op: Op) -> str | None:
    """An attribute of a registered op whose meaning is not known, if it has one."""
    info = get(op.type)
    for name in op.attrs:
        if not (name in info.attrs or name in BOOKKEEPING or name in NEUTRAL or name in info.ignored_attrs):
            return name
    return None
