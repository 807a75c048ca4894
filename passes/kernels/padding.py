"""Padding on a faster kernel than Paddle gives it."""

from graphopt.ir import Op, Value
from graphopt.ops import TO_THE_END, explicit_paddings, result, traits
from graphopt.rewrite import Rewriter, rule

from ..common.padding import image_padding, is_slow_with_padding
from ..common.sizes import is_large, require_batch

_ELEMENTS_PER_SLICE = {3: 1500, 4: 6000}  # By rank. The pad kernel takes as long for these as one more op does.
_MOST_LINES = 3  # A wider border is cut whole and flipped.


@rule("squeeze2", traits.PAD)
def pad_by_slices(op: Op, rewrite: Rewriter) -> None:
    """pad(x, "reflect") -> concat(x[1], x, x[-2]) along each axis, which keeps a convolution's layout"""
    found = image_padding(result(op))
    mode = found and found.op.attrs.get("mode")
    if not found or mode not in ("reflect", "replicate", "edge") or min(map(min, found.borders)) < 0:
        return
    y, slices = found.image, sum(_op_count(mode, width) for pair in found.borders for width in pair)
    if not slices or y.type.rank not in (3, 4) or not is_large(y, rewrite, slices * _ELEMENTS_PER_SLICE[y.type.rank]):
        return
    require_batch(y)
    for axis, (before, after) in enumerate(found.borders):
        if before or after:
            first, last = _border(rewrite, y, axis, mode, before, 1), _border(rewrite, y, axis, mode, after, -1)
            y = rewrite.emit("concat", X=[*first, y, *last], axis=axis)
    rewrite.replace(result(op), y)


@rule("conv2d")
def pad_before_wide_window(conv: Op, rewrite: Rewriter) -> None:
    """conv(x, padding) -> conv(pad(x)), where the padding would put it on the reference kernel"""
    x, paddings = conv.input("Input"), explicit_paddings(conv)
    if paddings and x.type.dtype == "float32" and not x.type.lod and is_slow_with_padding(conv, paddings, rewrite):
        volume = rewrite.emit("unsqueeze2", X=x, axes=[2])
        padded = rewrite.emit("pad3d", X=volume, paddings=[*paddings[1], *paddings[0], 0, 0])
        image = rewrite.emit("squeeze2", X=padded, axes=[2])
        rewrite.update(conv, Input=image, paddings=[0, 0], padding_algorithm="EXPLICIT")


def _op_count(mode: str, width: int) -> int:
    return 2 if mode == "reflect" and width > _MOST_LINES else width


def _border(rewrite: Rewriter, x: Value, axis: int, mode: str, width: int, side: int) -> list[Value]:
    """The parts of the padding before (`side` 1) or after (-1) an axis."""
    if _op_count(mode, width) < width:
        return [rewrite.emit("flip", X=_lines(rewrite, x, axis, 1 if side > 0 else -1 - width, width), axis=[axis])]
    distances = [distance * (mode == "reflect") for distance in range(1, width + 1)][::-side]
    return [_lines(rewrite, x, axis, distance if side > 0 else -1 - distance, 1) for distance in distances]


def _lines(rewrite: Rewriter, x: Value, axis: int, start: int, count: int) -> Value:
    return rewrite.emit(
        "slice", Input=x, axes=[axis], starts=[start], ends=[start + count or TO_THE_END], infer_flags=[1]
    )
