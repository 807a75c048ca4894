"""Estimates the memory that Paddle's predictor holds, weights excluded."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from operator import add

from ...analysis.sizes import Sizes
from ...ir import Graph, Op, Value, graphs_unchanged
from ...ops import attr, info_of, result
from .liveness import Span, stored_spans
from .memory_optim import MemoryOptim

_GATES = {"LSTM": 4, "GRU": 3}
_NEVER_COUNTED = "most kernel workspace and oneDNN's layout copies"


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
    def is_complete(self) -> bool:
        """Whether all of the program's own tensors are counted."""
        return self.omissions == (_NEVER_COUNTED,)

    @property
    def floor_bytes(self) -> int:
        """What any plan needs, in this order of ops."""
        return max(self.live, default=0)


@graphs_unchanged()
def estimate_memory(graph: Graph, batch_size: int | None = None, on_new_ir: bool = False) -> MemoryEstimate:
    """The new IR, which runs every JSON program, always has the new executor, and no shared names."""
    sizes = Sizes(graph, batch_size)
    spans = stored_spans(graph, sizes)
    workspace = [_workspace_bytes(op, sizes) for op in graph.root.walk()]
    count, growth = len(workspace), _growth(spans)
    live = _levels(count, _live_spans(spans))
    described = sizes.input_shapes, _omissions(spans)

    def on_new_executor(stored: Iterable[Span]) -> tuple[int, ...]:
        """It frees neither the inputs nor the outputs of the call before."""
        kept = [Span(spans[value].last + 1, count - 1, spans[value].nbytes) for value in graph.inputs if value in spans]
        kept += [Span(0, count - 1, sizes.nbytes(value)) for value in graph.outputs]
        return tuple(map(add, _levels(count, [*stored, *kept]), workspace))

    if on_new_ir or not graph.has_names:
        held = on_new_executor(_live_spans(spans))
        return MemoryEstimate(held, live, *described, True, max(held, default=0), max(held, default=0))
    never_freed = _levels(count, (span._replace(last=count - 1) for span in growth.values()))
    held = tuple(map(add, never_freed, accumulate(workspace, max)))
    planned = MemoryOptim(graph, sizes).planned_bytes({}) + max(workspace, default=0)
    ends = {value.name: span.last for value, span in sorted(spans.items(), key=lambda item: item[1].last)}
    freed = on_new_executor(span._replace(last=ends[value.name]) for value, span in growth.items())
    return MemoryEstimate(held, live, *described, False, planned, max(freed, default=0))


def _levels(count: int, spans: Iterable[Span]) -> tuple[int, ...]:
    """The bytes that `spans` take at each of `count` ops."""
    changes = [0] * (count + 1)
    for first, last, nbytes in spans:
        changes[first] += nbytes
        changes[last + 1] -= nbytes
    return tuple(accumulate(changes))[:-1]


def _growth(spans: Mapping[Value, Span]) -> dict[Value, Span]:
    """Each value with only the bytes by which it enlarges its variable."""
    largest: Counter[str] = Counter()
    growth = {}
    for value, span in spans.items():
        growth[value] = span._replace(nbytes=max(span.nbytes - largest[value.name], 0))
        largest[value.name] += growth[value].nbytes
    return growth


def _live_spans(spans: Mapping[Value, Span]) -> Iterator[Span]:
    """A value that is computed in place takes no memory until the next op."""
    last_used: dict[str, int] = {}
    for value, span in spans.items():
        yield span._replace(first=span.first + (last_used.get(value.name) == span.first))
        last_used[value.name] = span.last


def _workspace_bytes(op: Op, sizes: Sizes) -> int:
    """`rnn` computes the gates of all steps at once, for one direction at a time."""
    if op.type != "rnn" or info_of(op) is None:
        return 0
    return sizes.nbytes(result(op)) * _GATES.get(attr(op, "mode"), 1) // (2 if attr(op, "is_bidirec") else 1)


def _omissions(values: Iterable[Value]) -> tuple[str, ...]:
    omissions = {_NEVER_COUNTED: None}
    for value in values:
        if value.kind == "array":
            omissions["tensor arrays"] = None
        elif value.kind == "tensor" and value.readers and not Sizes.is_known(value):
            omissions["tensors whose size depends on data or on an unknown op"] = None
    return tuple(omissions)
