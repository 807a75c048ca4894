"""The questions that passes and the pipeline may ask about a runtime."""

from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from ..ir import Block, Graph, Op, Value
from ..rewrite import Sizes
from .consumers import Consumer
from .remedy import Remedy


class PlannerModel(Protocol):
    """Predicts a program's peak memory, in bytes, once some of its values have been given other names."""

    def default_bytes(self, new_names: Mapping[Value, str]) -> int:
        """Under the runtime's default settings."""

    def planned_bytes(self, new_names: Mapping[Value, str]) -> int:
        """With the runtime's own memory planner on."""

    def luckiest_bytes(self) -> int:
        """The least that the planner may need for the program as it is, where its result is a matter of chance."""

    @property
    def large_variables(self) -> Set[str]:
        """The names of the variables that decide the peak."""


class Baseline(NamedTuple):
    """What the input program has on a runtime, and the output must not lose."""

    memory: PlannerModel
    plain_outputs: Set[str]  # The names of the outputs that are not in a layout of the runtime's own.
    crashes: bool  # Whether it has ops that crash some release.


@dataclass(frozen=True)
class MemoryModel:
    """How a runtime stores values, and when two of them may have one variable."""

    planner: Callable[[Graph, Sizes], PlannerModel]
    obstacle: Callable[[Graph], str | None]  # Why a program may share no variable at all.
    shareable_values: Callable[[Block], set[Value]]
    may_swap_operands: Callable[[Op], bool]  # Whether the result is laid out alike with X and Y exchanged.
    may_share_result: Callable[[Op], bool]  # Whether an op may write a variable that another op has written.
    may_fuse: Callable[[Op, Value, Op], bool]  # Whether a value's writer and reader might become one op.
    is_fused_away: Callable[[Value], bool]  # Whether they are sure to, so that the value is never stored.
    may_become_residual: Callable[[Value, Op], bool]  # Whether an add may still read a value while it writes.
    conversions: Callable[[Value], set[str]]  # The layout conversions of a value. A variable may have each once.
    trusts_declared_dims: Callable[[Op], bool]  # Whether an op's operands must keep their declared dims.


@dataclass(frozen=True)
class Target:
    name: str
    consumers: Sequence[Consumer]  # Who will run the program, unless that is Paddle's CPU predictor.
    jit_load_refuses: Set[str]  # A rewrite may add these, though `paddle.jit.load` may then raise.
    accepts_newer_ops: bool  # Whether a rewrite may add ops that the Paddle which saved the model did not have.
    has_onednn: bool  # Whether forms that are tuned to oneDNN's kernels pay.
    on_new_ir: bool  # Whether the program runs on Paddle 3's new IR, which frees each value after its last read.

    # Load-time fusions, which rules keep to.
    fused_activations: Set[str]  # The ops that are fused into the convolution or product before them.
    fuses_bias_into: Set[str]  # The convolutions that take in the add of a bias.
    has_channels_innermost: Callable[[Value], bool]  # Whether an image is in the layout that a convolution leaves.
    needs_copy: Callable[[Op], bool]  # Whether the model is faster with a copy than without it.
    accepts_scale_of: Callable[[Value], bool]  # Whether a `scale` op may read a value.

    # Fitting, the last stage of every run.
    survey: Callable[[Graph, Sizes], Baseline]  # Notes what the input program is like, before any pass.
    repairs: Sequence[Remedy]  # They replace ops that the runtime cannot run right. The passes then run again.
    guards: Sequence[Remedy]  # They keep ops out of faulty fusions. No pass follows but those that choose names.
    separate_names: Callable[[Graph], None]  # Undoes the sharing that rewrites may have made unsafe.
    check_names: Callable[[Graph], None]  # Raises `BrokenGraphError` unless the final names are safe.
    memory: MemoryModel

    def accepts(self, op_type: str) -> bool:
        return all(consumer.has_op(op_type) for consumer in self.consumers)

    def lacks(self, op: Op, soon_read: Container[Value] = ()) -> bool:
        """Whether a consumer refuses or misreads an op."""
        return any(consumer.lacks(op, soon_read) for consumer in self.consumers)

    def objections(self, added: Collection[Op], dying: Collection[Op], soon_read: Container[Value]) -> Iterator[str]:
        """Why an edit would make the program worse for a consumer."""
        may_yield = len(self.consumers) > 1 and any(op.blocks for op in dying)
        for consumer in self.consumers:
            for lack in (lack for op in added for lack in consumer.lacks(op, soon_read)):
                if not (may_yield and lack.yields_to_fusion) and not any(lack in consumer.lacks(op) for op in dying):
                    yield f"{consumer.name} lacks {lack.words}"


def is_from_paddle_2(graph: Graph) -> bool:
    """Whether Paddle 2.0 or later saved it. A development build records no version, but `matmul_v2` is as new."""
    return graph.paddle_version >= 2_000_000 or any(op.type == "matmul_v2" for op in graph.ops())
