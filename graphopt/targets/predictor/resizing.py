"""Resizes images without oneDNN's interpolation, which Paddle 3.3's new IR cannot run.

It raises as it reads the op's `scale` (onednn_instruction.cc), whatever the op's attributes and operands are. The rules
are in order of speed, and the last one takes any op that the others leave.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...ir import DTYPE_CODES, Array, Op, Value, declaration
from ...ops import attr, is_channels_last, overriding, result
from ...rewrite import Rewriter, emit_literal, rule
from .barriers import on_any_ir
from .layouts import may_have_onednn_layout
from .plain_kernels import run_in_float64

_ON_ONEDNN = ("nearest_interp_v2", "bilinear_interp_v2")
_LARGEST_FACTOR = 32
_LARGEST_SIZE = 1 << 16  # pixels along an axis
_GROUP_WIDTHS = range(16, 65)  # With narrower groups, oneDNN leaves the channels-last layout of the ops around.
_FEWEST_CHANNELS = 4  # With fewer, finding the source of each pixel costs as much as the op in float64.
_LONGEST_MATRIX = 512  # Products take time with the square of the image's side.


class _Window(NamedTuple):
    """A transposed convolution along one axis."""

    taps: Array
    stride: int
    padding: int


@rule(*_ON_ONEDNN)
def enlarge_by_convolution(op: Op, rewrite: Rewriter) -> None:
    """An enlargement by whole factors -> a transposed convolution that keeps the channels apart"""
    x = op.input("X")
    if not _is_float_image(op) or not isinstance(channels := x.type.dims[1], int):
        return
    windows = [window for axis in (2, 3) if (window := _window(op, axis))]
    if len(windows) < 2:
        return
    taps = np.outer(*(window.taps for window in windows)).astype("float32")
    may_store = rewrite.graph.has_weights and rewrite.graph.has_weight_file
    # In a group, one channel's infinity makes NaNs of the others. After a convolution they are mixed already.
    is_grouped = may_store and may_have_onednn_layout(x)
    widths = [each for each in _GROUP_WIDTHS if channels % each == 0 and channels * each * taps.nbytes <= rewrite.room]
    width = widths[0] if is_grouped and widths else 1
    kernel = np.tile(np.eye(width, dtype="float32"), (channels // width, 1))[:, :, None, None] * taps
    if may_store and kernel.nbytes <= rewrite.room:
        filter = rewrite.weight(kernel, f"{result(op).name}.taps")
    elif _is_bilinear(op):
        return
    else:
        filter = emit_literal(rewrite, kernel)
    for axis, window in zip((2, 3), windows):
        if window.padding:  # Beyond the edge, the op repeats the last pixel.
            x = rewrite.emit("concat", X=[_line(rewrite, x, axis, 0), x, _line(rewrite, x, axis, -1)], axis=axis)
    strides, paddings = [window.stride for window in windows], [window.padding for window in windows]
    attrs = {"groups": channels // width, "strides": strides, "paddings": paddings}
    y = rewrite.emit("conv2d_transpose", Input=x, Filter=filter, **attrs)
    # The depthwise kernel writes blocks of channels. Adding those to an image in another layout is 100 times slower.
    rewrite.replace(result(op), y if width > 1 else on_any_ir(rewrite, y))


@rule(*_ON_ONEDNN)
def resize_axis_by_axis(op: Op, rewrite: Rewriter) -> None:
    """Any other size -> a gather, or a product with a matrix of weights, for the columns and then for the rows"""
    x = op.input("X")
    if not _is_float_image(op) or declaration(x).dims[1] in range(_FEWEST_CHANNELS):
        return
    if _is_bilinear(op) and any(int(size) > _LONGEST_MATRIX for size in declaration(x).dims[2:]):
        return
    for axis, pixels, sources in _sources(op, rewrite):
        if not _is_bilinear(op):
            indices = rewrite.emit("reshape2", X=_from_float64(rewrite, sources, "int64"), shape=[-1])
            x = rewrite.emit("gather", X=x, Index=indices, axis=axis)
            continue
        offsets = rewrite.emit("elementwise_sub", X=sources, Y=rewrite.emit("transpose2", X=pixels, axis=[0, 1, 3, 2]))
        nearness = rewrite.emit("scale", X=rewrite.emit("abs", X=offsets), scale=-1.0, bias=1.0)
        weights = _from_float64(rewrite, rewrite.emit("relu", X=nearness), "float32")
        x = rewrite.emit("matmul_v2", X=x, Y=weights) if axis == 3 else rewrite.emit("matmul_v2", X=weights, Y=x)
    rewrite.replace(result(op), x)


@rule(*_ON_ONEDNN)
def resize_in_float64(op: Op, rewrite: Rewriter) -> None:
    if op.input("X").type.dtype in ("float32", "uint8"):
        run_in_float64(op, rewrite)


def _window(op: Op, axis: int) -> _Window | None:
    """The transposed convolution that does what `op` does along an axis, if there is one."""
    old, new = op.input("X").type.dims[axis], result(op).type.dims[axis]
    factor = next((each for each in range(1, _LARGEST_FACTOR + 1) if old * each == new), None)
    scales = attr(op, "scale") * 2  # Repeated, since a single scale serves both axes.
    if factor is None or overriding(op, "scale") or (scales and scales[axis - 2] > 0 and scales[axis - 2] != factor):
        return None
    if factor == 1:
        return _Window(np.ones(1), 1, 0)
    if not _is_bilinear(op):
        # Paddle multiplies by the inverse of the factor in float32, which may round down to the pixel before.
        pixels = np.arange(_LARGEST_SIZE)
        is_exact = ((pixels.astype("float32") * np.float32(1 / factor)).astype(int) == pixels // factor).all()
        repeats = factor == 2 if attr(op, "align_corners") else is_exact
        return _Window(np.ones(factor), factor, 0) if repeats else None
    if attr(op, "align_corners") or attr(op, "align_mode") != 0:
        return None
    reach = factor // 2  # How far a pixel's weight extends past the square that it covers.
    centres = (np.arange(-reach, factor + reach) + 0.5) / factor
    return _Window(1 - np.abs(centres - 0.5), factor, factor + reach)


def _sources(op: Op, rewrite: Rewriter) -> Iterator[tuple[int, Value, Value]]:
    """For each axis: the coordinates of the input's pixels, and those that the output's pixels come from.

    The op itself gives the latter, when it resizes an image of coordinates. So every attribute keeps its meaning.
    """
    x, float64 = op.input("X"), DTYPE_CODES["float64"]
    if all(isinstance(size, int) for size in x.type.dims[2:]):
        ones = rewrite.emit("fill_constant", shape=[1, 1, *x.type.dims[2:]], dtype=float64, value=1.0)
    else:
        sizes = rewrite.emit("slice", Input=rewrite.emit("shape", Input=x), axes=[0], starts=[2], ends=[4])
        plane = rewrite.emit("fill_constant", ShapeTensor=sizes, dtype=float64, value=1.0)
        ones = rewrite.emit("unsqueeze2", X=plane, axes=[0, 1])
    for axis, other in ((3, 2), (2, 3)):
        # An exclusive sum would leave an image of one pixel as it is.
        ramp = rewrite.emit("scale", X=rewrite.emit("cumsum", X=ones, axis=axis), bias=-1.0)
        yield axis, _line(rewrite, ramp, other, 0), _line(rewrite, result(rewrite.clone(op, X=ramp)), other, 0)


def _line(rewrite: Rewriter, image: Value, axis: int, index: int) -> Value:
    """One row or column."""
    end = index + 1 or np.iinfo("int32").max
    return rewrite.emit("slice", Input=image, axes=[axis], starts=[index], ends=[end], infer_flags=[1])


def _from_float64(rewrite: Rewriter, x: Value, dtype: str) -> Value:
    return rewrite.emit("cast", X=x, in_dtype=DTYPE_CODES["float64"], out_dtype=DTYPE_CODES[dtype])


def _is_float_image(op: Op) -> bool:
    x = op.input("X").type
    is_image = len(x.shape or ()) == len(result(op).type.shape or ()) == 4 and not is_channels_last(op)
    return is_image and x.dtype == "float32" and not x.lod and attr(op, "interp_method") in ("nearest", "bilinear")


def _is_bilinear(op: Op) -> bool:
    return bool(attr(op, "interp_method") == "bilinear")  # Paddle goes by this, and not by the op's type.


RULES = (enlarge_by_convolution, resize_axis_by_axis, resize_in_float64)
