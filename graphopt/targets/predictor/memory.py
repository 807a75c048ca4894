"""Estimates the memory that Paddle's predictor holds, weights excluded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import accumulate

from ...analysis.sizes import Sizes
from ...ir import Graph, Value
from .liveness import Span, stored_spans
from .memory_optim import MemoryOptim


@dataclass(frozen=True, repr=False)
class MemoryEstimate:
    held: tuple[int, ...]  # After each op. The old IR frees nothing, and a name is as large as its largest value.
    live: tuple[int, ...]  # At each op, what is still needed.
    input_shapes: dict[str, tuple[int, ...]]  # The sizes assumed.
    omissions: tuple[str, ...]  # What the figures leave out.
    on_new_ir: bool  # Whether `held` is for the new IR, and not for the default predictor's old one.
    memory_optim_bytes: int  # The peak with `enable_memory_optim()`.
    new_executor_bytes: int  # The peak with the new executor, which frees a variable after its last read.

    def __repr__(self) -> str:
        return f"<MemoryEstimate: peak of {self.peak_bytes:,} bytes for {self.input_shapes}>"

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
    described = sizes.input_shapes, _omissions(spans)
    if on_new_ir or not graph.has_names:
        return MemoryEstimate(needed, needed, *described, True, max(needed, default=0), max(needed, default=0))
    planned = MemoryOptim(graph, sizes).planned_bytes({})
    return MemoryEstimate(tuple(accumulate(held)), needed, *described, False, planned, _peak_when_freed(spans, count))


def _peak_when_freed(spans: Mapping[Value, Span], count: int) -> int:
    """Each variable is freed after the last read of its name, and until then only grows."""
    ends: dict[str, int] = {}
    for value, span in spans.items():
        ends[value.name] = max(span.last, ends.get(value.name, 0))
    changes, largest = [0] * (count + 1), dict.fromkeys(ends, 0)
    for value, span in spans.items():
        growth = max(span.nbytes - largest[value.name], 0)
        largest[value.name] += growth
        changes[span.first] += growth
        changes[ends[value.name] + 1] -= growth
    return max(accumulate(changes))


def _omissions(values: Iterable[Value]) -> tuple[str, ...]:
    omissions = {"kernel workspace and oneDNN's layout copies": None}
    for value in values:
        if value.kind == "array":
            omissions["tensor arrays"] = None
        elif value.kind == "tensor" and value.readers and not Sizes.is_known(value):
            omissions["tensors whose size depends on data or on an unknown op"] = None
    return tuple(omissions)
