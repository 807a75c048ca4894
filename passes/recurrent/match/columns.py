"""Follows a range of columns back through the ops that only cut and join them."""

from __future__ import annotations

from typing import NamedTuple

from graphopt.ir import Op, Value
from graphopt.ops import attr, axis_of, has_overrides, main_input, traits

from ..shapes import without_units
from .views import bounds, is_trivial_view, known_producer, pick_of


class Span(NamedTuple):
    """Some columns of a value, taken as a matrix whose columns are its last axis."""

    value: Value
    start: int
    stop: int

    @staticmethod
    def whole(value: Value) -> Span:
        return Span(value, 0, int(value.type.dims[-1]) if value.type.dims else 1)

    @property
    def width(self) -> int:
        return self.stop - self.start

    @property
    def is_whole(self) -> bool:
        return self == Span.whole(self.value)

    def of(self, value: Value, offset: int = 0) -> Span:
        """The same columns of another value, shifted by `offset`."""
        return Span(value, self.start + offset, self.stop + offset)


def is_matrix(value: Value) -> bool:
    """Whether a value has a fixed last dim, and at most one other dim that is not 1."""
    shape = value.type.shape
    return bool(shape and isinstance(shape[-1], int) and shape[:-1].count(1) >= len(shape) - 2)


def is_row(value: Value) -> bool:
    return is_matrix(value) and not without_units(value.type.dims[:-1])


def pieces(span: Span) -> list[Span]:
    """Where the columns come from, left to right."""
    op = known_producer(span.value)
    sources = _sources(span, op) if op and is_matrix(span.value) else None
    return [piece for source in sources for piece in pieces(source)] if sources else [span]


def origin(span: Span) -> Span:
    """Where the columns come from, if that is one place. Otherwise the span itself."""
    found = pieces(span)
    return found[0] if len(found) == 1 else span


def _sources(span: Span, op: Op) -> list[Span] | None:
    if op.type == "concat":
        return _joined(span, op)
    is_cut = op.is_a(traits.UNSTACK, "split", "slice")
    if not (is_cut or is_trivial_view(op)) or not (x := main_input(op)).type.shape:
        return None
    if not is_cut:
        return [span.of(x)] if x.type.dims[-1] == span.value.type.dims[-1] else None
    if not is_matrix(x):
        return _gate_of_reshape(span)
    last, width = x.type.rank - 1, int(x.type.dims[-1])
    if op.type == "split" and not has_overrides(op) and axis_of(op) in (-1, last):
        before = op.writes[: op.writes.index(span.value)]
        return [span.of(x, sum(int(part.type.dims[-1]) for part in before))]
    cut = bounds(op)
    if cut and isinstance(cut[0], int) and attr(op, "axes")[0] in (-1, last) and not attr(op, "decrease_axis"):
        return [span.of(x, slice(cut[0], None).indices(width)[0])]
    return None


def _joined(span: Span, op: Op) -> list[Span] | None:
    if axis_of(op) not in (-1, span.value.type.rank - 1):
        return None
    if not all(map(is_matrix, op.reads)):
        return None
    found, offset = [], 0
    for part in op.reads:
        width = Span.whole(part).stop
        found.append(Span(part, max(span.start - offset, 0), min(span.stop - offset, width)))
        offset += width
    return [each for each in found if each.width > 0]


def _gate_of_reshape(span: Span) -> list[Span] | None:
    """reshape(gates, [batch, 4, size])[:, k]"""
    pick = pick_of(span.value)
    reshape = pick and pick.tensor.made_by(traits.VIEW)
    if not (pick and reshape and pick.axis == 1 and isinstance(pick.position, int) and pick.tensor.type.rank == 3):
        return None
    gates, (_, count, size) = main_input(reshape), pick.tensor.type.dims
    if not is_matrix(gates) or gates.type.dims[-1] != count * size:
        return None
    return [span.of(gates, int(pick.position % count * size))]
