"""Interpolations, pools and transposed convolutions, in the forms that converters read."""

import numpy as np

from ....ir import DTYPE_CODES, Op, Value
from ....ops import TO_THE_END, attr, has_overrides, is_channels_last, overriding, pad_borders, result
from ....ops.traits import TRANSPOSED_CONVOLUTION
from ....rewrite import Rewriter, emit_literal, rule
from ..forms import CONVOLUTIONS, OLD_RESIZES
from .sizes import emit_enlarged_size, emit_size


@rule(*OLD_RESIZES)
def renew_interpolation(op: Op, rewrite: Rewriter) -> None:
    """The old op turns its scale into a size and then ignores it, so the new one gets that size."""
    if not rewrite.target.lacks(op) or is_channels_last(op):
        return
    operands, scale = dict(op.inputs), float(np.max(attr(op, "scale")))
    rewrite.require(not overriding(op, "scale"), "the scale is a tensor")
    if scale > 0 and not overriding(op, "out_h"):
        rewrite.require(scale.is_integer(), "the scale is not a whole number")
        operands["OutSize"] = [emit_enlarged_size(rewrite, op.input("X"), np.array([scale] * 2))]
    names = ("out_h", "out_w", "interp_method", "align_corners", "align_mode", "data_layout")
    attrs = {name: attr(op, name) for name in names}
    rewrite.replace(result(op), rewrite.emit(f"{op.type}_v2", **operands, **attrs, scale=[]))


@rule("pool2d")
def adaptive_pool_as_products(op: Op, rewrite: Rewriter) -> None:
    """adaptive_avg_pool(x) -> rows^T @ x @ columns, where each matrix has a column of weights for each bin"""
    x = op.input("X")
    if not rewrite.target.lacks(op) or not attr(op, "adaptive") or attr(op, "pooling_type") != "avg":
        return
    if is_channels_last(op) or has_overrides(op) or attr(op, "global_pooling") or x.type.dtype != "float32":
        return
    for axis in (3, 2):
        x = rewrite.emit("matmul", X=x, Y=_bin_weights(rewrite, op.input("X"), axis, attr(op, "ksize")[axis - 2]))
        x = rewrite.emit("transpose2", X=x, axis=[0, 1, 3, 2])
    rewrite.replace(result(op), x)


def _bin_weights(rewrite: Rewriter, x: Value, axis: int, bins: int) -> Value:
    """Of n pixels, bin i holds pixel j if the spans [i, i + 1) * n and [j, j + 1) * bins overlap."""

    def as_float(value: Value) -> Value:
        return rewrite.emit("cast", X=value, in_dtype=DTYPE_CODES["int32"], out_dtype=DTYPE_CODES["float32"])

    def is_beyond(ends: Value, starts: Value) -> Value:
        return rewrite.emit("clip", X=rewrite.emit("elementwise_sub", X=ends, Y=starts), min=0.0, max=1.0)

    size = emit_size(rewrite, x, axis)
    zero, one = (emit_literal(rewrite, np.array([number], "int32")) for number in (0, 1))
    pixels = rewrite.emit("reshape2", X=as_float(rewrite.emit("range", Start=zero, End=size, Step=one)), shape=[-1, 1])
    pixel_starts, pixel_ends = (rewrite.emit("scale", X=pixels, scale=float(bins), bias=float(n)) for n in (0, bins))
    numbers = np.arange(bins, dtype="float32")[None]
    bin_starts, bin_ends = (
        rewrite.emit("elementwise_mul", X=emit_literal(rewrite, numbers + n), Y=as_float(size)) for n in (0, 1)
    )
    holds = rewrite.emit("elementwise_mul", X=is_beyond(pixel_ends, bin_starts), Y=is_beyond(bin_ends, pixel_starts))
    return rewrite.emit("elementwise_div", X=holds, Y=rewrite.emit("reduce_sum", X=holds, dim=[0], keep_dim=True))


@rule(TRANSPOSED_CONVOLUTION)
def output_padding_as_crop(op: Op, rewrite: Rewriter) -> None:
    """The padding of a transposed convolution crops its result, and output padding takes some of that back."""
    extra = attr(op, "output_padding")
    if not rewrite.target.lacks(op) or not any(extra) or len(extra) != 2 or is_channels_last(op):
        return
    if attr(op, "padding_algorithm") != "EXPLICIT" or attr(op, "output_size") or has_overrides(op):
        return
    starts, ends = np.reshape(attr(op, "paddings"), (2, -1))[:, [0, -1]].T.tolist()
    ends = [end - more for end, more in zip(ends, extra)]
    y = result(rewrite.clone(op, paddings=[0, 0], output_padding=[]))
    y = _with_borders(rewrite, y, [(0, 0), (0, 0), *((0, max(-end, 0)) for end in ends)], 0)  # No input reaches those.
    y = rewrite.emit(
        "slice", Input=y, axes=[2, 3], starts=starts, ends=[-end if end > 0 else TO_THE_END for end in ends]
    )
    rewrite.replace(result(op), y)


@rule("pad3d")
def pad_by_concat(op: Op, rewrite: Rewriter) -> None:
    if rewrite.target.lacks(op) and attr(op, "mode") == "constant" and not has_overrides(op):
        borders = [(int(before), int(after)) for before, after in pad_borders(op, attr(op, "paddings"))]
        rewrite.require(min(map(min, borders)) >= 0, "the padding is negative")
        rewrite.replace(result(op), _with_borders(rewrite, op.input("X"), borders, attr(op, "value")))


def _with_borders(rewrite: Rewriter, x: Value, borders: list[tuple[int, int]], number: float) -> Value:
    for axis, (before, after) in enumerate(borders):
        if before or after:
            line = rewrite.emit("slice", Input=x, axes=[axis], starts=[0], ends=[1])
            filled = rewrite.emit(
                "fill_any_like", X=line, value=float(number), dtype=DTYPE_CODES[x.type.dtype or "float32"]
            )
            x = rewrite.emit("concat", X=[*[filled] * before, x, *[filled] * after], axis=axis)
    return x


@rule(*CONVOLUTIONS)
def name_layout(op: Op, rewrite: Rewriter) -> None:
    if rewrite.target.lacks(op) and attr(op, "data_format") == "AnyLayout":
        rewrite.update(op, data_format="NCHW")


@rule("depthwise_conv2d_transpose")
def depthwise_as_groups(op: Op, rewrite: Rewriter) -> None:
    if not rewrite.target.accepts(op.type):
        rewrite.replace(result(op), rewrite.emit("conv2d_transpose", **op.inputs, **op.attrs))


@rule("pixel_shuffle")
def spell_out_pixel_shuffle(op: Op, rewrite: Rewriter) -> None:
    x, factor = op.input("X"), attr(op, "upscale_factor")
    if not rewrite.target.lacks(op) or is_channels_last(op) or not isinstance(channels := x.type.dims[1], int):
        return
    batch, height, width = (emit_size(rewrite, x, axis) for axis in (0, 2, 3))
    kept, step = (emit_literal(rewrite, np.array([n], "int32")) for n in (channels // factor**2, factor))
    y = rewrite.emit("reshape2", X=x, ShapeTensor=[batch, kept, step, step, height, width], shape=[-1] * 6)
    y = rewrite.emit("transpose2", X=y, axis=[0, 1, 4, 2, 5, 3])
    sides = [rewrite.emit("elementwise_mul", X=side, Y=step) for side in (height, width)]
    shape = [-1, channels // factor**2, -1, -1]
    rewrite.replace(result(op), rewrite.emit("reshape2", X=y, ShapeTensor=[batch, kept, *sides], shape=shape))


RULES = (
    renew_interpolation,
    name_layout,
    adaptive_pool_as_products,
    output_padding_as_crop,
    pad_by_concat,
    depthwise_as_groups,
    spell_out_pixel_shuffle,
)
