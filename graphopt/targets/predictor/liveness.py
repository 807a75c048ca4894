"""When each value is stored, once Paddle has fused what it can."""

from typing import NamedTuple

from ...analysis.sizes import Sizes
from ...ir import Graph, Value, remembered
from .fusions import is_fused_away, is_likely_fused_away, is_unwritten_once_fused


class Span(NamedTuple):
    first: int  # Ops are counted as `Block.walk` gives them.
    last: int
    nbytes: int


def stored_spans(graph: Graph, sizes: Sizes) -> dict[Value, Span]:
    """The values that take memory under the default predictor, weights aside, in order of first use."""
    return {value: Span(first, last, sizes.nbytes(value)) for value, (first, last) in _lifetimes(graph).items()}


@remembered
def _lifetimes(graph: Graph) -> dict[Value, tuple[int, int]]:
    ops = list(graph.root.walk())
    fused_into = list(range(len(ops)))
    uses: dict[Value, list[int]] = {}
    for index, op in enumerate(ops):
        for value in (*op.reads, *op.writes):
            if not value.persistable:
                uses.setdefault(value, []).append(index)
    for value in [value for value in uses if is_unwritten_once_fused(value)]:
        del uses[value]
    for value in reversed([value for value in uses if is_fused_away(value) or is_likely_fused_away(value)]):
        written, *_, read = uses.pop(value)
        fused_into[written] = fused_into[read]
    return {
        value: (fused_into[indices[0]], max(fused_into[index] for index in indices)) for value, indices in uses.items()
    }
