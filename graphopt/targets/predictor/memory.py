"""Estimates the memory that Paddle's predictor holds, weights excluded."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from ...analysis.sizes import Sizes
from ...ir import Graph, Value
from ...ir.dims import symbols
from .liveness import stored_spans


@dataclass(frozen=True)
class MemoryEstimate:
    held: tuple[int, ...]  # After each op. The old IR frees nothing, and a name is as large as its largest value.
    live: tuple[int, ...]  # At each op, what is still needed.
    input_shapes: dict[str, tuple[int, ...]]  # The sizes assumed.
    omissions: tuple[str, ...]  # What the figures leave out.

    @property
    def peak_bytes(self) -> int:
        return max(self.held, default=0)

    @property
    def floor_bytes(self) -> int:
        """What any plan needs, in this order of ops."""
        return max(self.live, default=0)


def estimate_memory(graph: Graph, batch_size: int | None = None, on_new_ir: bool = False) -> MemoryEstimate:
    """The new IR, which runs every JSON program, holds only what is live."""
    sizes = Sizes(graph, batch_size)
    spans = stored_spans(graph, sizes)
    count = sum(1 for _ in graph.root.walk())
    held, live = [0] * count, [0] * (count + 1)
    largest: dict[str, int] = {}
    last_used: dict[str, int] = {}
    for value, (first, last, nbytes) in spans.items():
        held[first] += max(nbytes - largest.get(value.name, 0), 0)
        largest[value.name] = max(nbytes, largest.get(value.name, 0))
        in_place = last_used.get(value.name) == first
        live[first + in_place] += nbytes
        live[last + 1] -= nbytes
        last_used[value.name] = last
    needed = tuple(accumulate(live))[:-1]
    return MemoryEstimate(
        needed if on_new_ir or not graph.has_names else tuple(accumulate(held)),
        needed,
        sizes.input_shapes,
        _omissions(spans),
    )


def _omissions(values: Iterable[Value]) -> tuple[str, ...]:
    omissions = {"kernel workspace and oneDNN's layout copies": None}
    for value in values:
        if value.kind == "array":
            omissions["tensor arrays"] = None
        elif value.kind == "tensor" and value.readers and not _has_known_size(value):
            omissions["tensors whose size depends on data or on an unknown op"] = None
    return tuple(omissions)


def _has_known_size(value: Value) -> bool:
    shape = value.type.shape
    return shape is not None and all(each.feed_axis or each.hint for dim in shape for each in symbols(dim))
