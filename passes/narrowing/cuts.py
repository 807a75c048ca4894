"""A slice or a gather that reads a few fixed rows of one axis."""

from __future__ import annotations

from dataclasses import dataclass

from graphopt.ir import Op, Value
from graphopt.ops import TO_THE_END, attr, axis_of, get, has_overrides, main_input, result
from graphopt.rewrite import Rewriter, is_constant

_SHORT_LENGTH = 8  # A rewrite must pay even where an open axis is this short.


@dataclass(frozen=True)
class Cut:
    op: Op
    axis: int
    most_rows: int

    @staticmethod
    def of(op: Op) -> Cut | None:
        source, out = main_input(op).type, result(op).type
        if has_overrides(op) or not source.shape or not out.shape or source.lod:
            return None
        if op.type == "slice":
            axes = attr(op, "axes")
            if len(axes) != 1 or attr(op, "decrease_axis") not in ([], axes):
                return None
            axis = axes[0] % source.rank
        elif is_constant(op.input("Index")) and (along := axis_of(op)) is not None:
            axis = along % source.rank
        else:
            return None
        rows = 1 if out.rank < source.rank or _takes_an_end(op) else out.dims[axis]
        length = source.dims[axis]
        if not isinstance(rows, int) or not 1 <= rows <= (length // 2 if isinstance(length, int) else 1):
            return None
        return Cut(op, axis, rows)

    @property
    def source(self) -> Value:
        return main_input(self.op)

    @property
    def unread_rows(self) -> int:
        length = self.source.type.dims[self.axis]
        return (length if isinstance(length, int) else _SHORT_LENGTH) - self.most_rows

    @property
    def suits_broadcasts(self) -> bool:
        """Whether it also takes the right row from an operand that turns out to have only one."""
        return self._drops_axis and _takes_an_end(self.op)

    def take(self, rewrite: Rewriter, value: Value, axis: int) -> Value:
        """Plan the same cut of another value. The axis stays, since the ops that follow count on it."""
        if self.op.type == "slice":
            copy = rewrite.clone(self.op, Input=value, axes=[axis], decrease_axis=[axis] * self._drops_axis)
        else:
            copy = rewrite.clone(self.op, X=value, **{get(self.op.type).axis_attr or "": axis})
        return rewrite.emit("unsqueeze2", X=result(copy), axes=[axis]) if self._drops_axis else result(copy)

    def finish(self, rewrite: Rewriter, rows: Value) -> Value:
        """The cut's result, from the rows of its source that it reads."""
        return rewrite.emit("squeeze2", X=rows, axes=[self.axis]) if self._drops_axis else rows

    @property
    def _drops_axis(self) -> bool:
        return result(self.op).type.rank < self.source.type.rank


def _takes_an_end(op: Op) -> bool:
    """Whether an op is a slice of the first row or of the last."""
    if op.type != "slice":
        return False
    (start,), (end,) = attr(op, "starts"), attr(op, "ends")
    return (start, end) == (0, 1) or (start == -1 and (end >= TO_THE_END or bool(attr(op, "decrease_axis"))))
