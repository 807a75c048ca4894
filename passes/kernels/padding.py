"""Borders that repeat an image's own pixels."""

from graphopt.ir import Op, Value
from graphopt.ops import result, traits
from graphopt.rewrite import Rewriter, rule

from ..common.padding import image_padding
from .sizes import is_large, require_batch

_ELEMENTS_PER_SLICE = 6000  # The pad kernel takes as long for these as one more op does.


@rule("squeeze2", traits.PAD)
def pad_by_slices(op: Op, rewrite: Rewriter) -> None:
    """pad(x, "reflect") -> concat(x[1], x, x[-2]) along each axis, which keeps a convolution's layout"""
    found = image_padding(result(op))
    mode = found and found.op.attrs.get("mode")
    if not found or mode not in ("reflect", "replicate", "edge") or min(map(min, found.borders)) < 0:
        return
    y, slices = found.image, sum(map(sum, found.borders))
    if not slices or y.type.rank != 4 or not is_large(y, rewrite, slices * _ELEMENTS_PER_SLICE):
        return
    require_batch(y)
    step = int(mode == "reflect")
    for axis, (before, after) in enumerate(found.borders):
        if before or after:
            first = [_line(rewrite, y, axis, step * distance) for distance in range(before, 0, -1)]
            last = [_line(rewrite, y, axis, -1 - step * distance) for distance in range(1, after + 1)]
            y = rewrite.emit("concat", X=[*first, y, *last], axis=axis)
    rewrite.replace(result(op), y)


def _line(rewrite: Rewriter, x: Value, axis: int, index: int) -> Value:
    return rewrite.emit("slice", Input=x, axes=[axis], starts=[index], ends=[index + 1 or 2**31 - 1], infer_flags=[1])
