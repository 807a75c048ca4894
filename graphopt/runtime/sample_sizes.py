"""Adjusts guessed input shapes to the sizes that a model's ops demand, such as those of a fed recurrent state."""

import bisect
from collections.abc import Container, Mapping

from ..analysis.inputs import FeedAxis
from ..analysis.shapes import equal_sizes
from ..ir import Dim, Graph, Value
from ..ir.dims import evaluate, symbols

Shapes = Mapping[Value, tuple[int, ...]]
_SIZES = range(1, 1 << 16)


def size_demands(graph: Graph, fixed: Container[str]) -> dict[FeedAxis, tuple[Dim, Dim]]:
    """For an open dim of an input that is not `fixed`: a size that grows with it alone, and what that must equal."""
    demands: dict[FeedAxis, tuple[Dim, Dim]] = {}
    for _, pairs in equal_sizes(graph):
        for dim, wanted in pairs:
            own, others = ([symbol.feed_axis for symbol in symbols(each)] for each in (dim, wanted))
            axes = [axis for axis in own + others if axis and axis[1] >= 0]
            if len(own) == 1 and axes == own + others and own[0] not in others and axes[0][0] not in fixed:
                demands.setdefault(axes[0], (dim, wanted))
    return demands


def fit_shapes(shapes: Shapes, demands: Mapping[FeedAxis, tuple[Dim, Dim]]) -> Shapes:
    """`shapes`, with each dim that misses its demand set to the smallest size that meets it."""
    sizes = {(value.name, axis): size for value, shape in shapes.items() for axis, size in enumerate(shape)}

    def size_of(dim: Dim) -> int:
        return evaluate(dim, lambda symbol: sizes[symbol.feed_axis] if symbol.feed_axis else 0)

    for axis, (dim, wanted) in demands.items():
        if size_of(dim) != size_of(wanted):
            sizes[axis] = _smallest_size(dim, size_of(wanted))
    return {value: tuple(sizes[value.name, axis] for axis in range(len(shape))) for value, shape in shapes.items()}


def _smallest_size(dim: Dim, wanted: int) -> int:
    return _SIZES.start + bisect.bisect_left(_SIZES, wanted, key=lambda size: evaluate(dim, lambda symbol: size))
