"""Convolutions. The kernels keep channels last in memory, where the inner loops are long."""

from typing import Any

import numpy as np

from ..ir import Array, Shape
from .common import shape_of_rank, shaped
from .context import ExecutionContext, OpContext, UnsupportedError
from .layout import channels_first_shape, from_channels_last, shape_in_layout, to_channels_last
from .registry import OpInfo, register
from .traits import CONVOLUTION, TRANSPOSED_CONVOLUTION
from .window import output_image, patches, windows_of

_CONV = {
    "strides": [1, 1], "paddings": [0, 0], "dilations": [1, 1], "groups": 1, "padding_algorithm": "EXPLICIT",
    "data_format": "NCHW",
}  # fmt: skip


def _convolved(ctx: OpContext) -> Shape:
    batch, channels, *image = channels_first_shape(ctx.op, shape_of_rank(ctx, "Input", 4))
    filters, depth, *kernel = shape_of_rank(ctx, "Filter", 4)
    ctx.agree([channels, depth * ctx.attr("groups")])
    return shape_in_layout(ctx.op, (batch, filters, *output_image(ctx.op, tuple(image), tuple(kernel))))


def _operands(ctx: ExecutionContext) -> tuple[Array, Array]:
    x, weight = ctx.input("Input"), ctx.input("Filter")
    if x.dtype != weight.dtype:
        raise UnsupportedError(f"no kernel for {ctx.op.type} of {x.dtype} with a filter of {weight.dtype}")
    return to_channels_last(ctx.op, x), weight


def _conv(ctx: ExecutionContext) -> Array:
    (x, weight), groups = _operands(ctx), ctx.attr("groups")
    batch, filters, rows, columns = channels_first_shape(ctx.op, _convolved(ctx))
    seen = patches(x, windows_of(ctx.op, x.shape[1:3], weight.shape[2:]), (rows, columns))
    if groups == filters == x.shape[3]:
        out = np.einsum("nhwijc,ijc->nhwc", seen, np.ascontiguousarray(weight[:, 0].transpose(1, 2, 0)))
    else:
        out = _grouped_product(seen, weight, groups).reshape(batch, rows, columns, filters)
    return from_channels_last(ctx.op, out)


def _grouped_product(seen: Array, weight: Array, groups: int) -> Any:
    """One matrix product per group. For a 1x1 window on a dense image, nothing is copied."""
    filters, depth, height, width = weight.shape
    places, taps = seen.size // (groups * depth * height * width), height * width
    columns = seen.reshape(places, taps, groups, depth).transpose(2, 0, 1, 3).reshape(groups, places, taps * depth)
    matrices = weight.transpose(0, 2, 3, 1).reshape(groups, filters // groups, taps * depth)
    return (columns @ matrices.swapaxes(1, 2)).swapaxes(0, 1)


def _upsampled(ctx: OpContext) -> Shape:
    batch, channels, *image = channels_first_shape(ctx.op, shape_of_rank(ctx, "Input", 4))
    depth, filters, *kernel = shape_of_rank(ctx, "Filter", 4)
    ctx.agree([channels, depth])
    axes = zip(image, windows_of(ctx.op, tuple(image), tuple(kernel)), ctx.attr("output_padding") or (0, 0))
    sizes = [(length - 1) * w.stride + w.extent - w.before - w.after + extra for length, w, extra in axes]
    return shape_in_layout(ctx.op, (batch, filters * ctx.attr("groups"), *(ctx.attr("output_size") or sizes)))


def _conv_transpose(ctx: ExecutionContext) -> Array:
    (x, weight), groups = _operands(ctx), ctx.attr("groups")
    batch, height, width, channels = x.shape
    _, filters, rows, columns = map(int, channels_first_shape(ctx.op, _upsampled(ctx)))
    down, across = windows_of(ctx.op, (height, width), weight.shape[2:])
    pixels = x.reshape(-1, groups, channels // groups).swapaxes(0, 1)
    stamps = (pixels @ weight.reshape(groups, channels // groups, -1)).swapaxes(0, 1)
    stamps = stamps.reshape(batch, height, width, filters, down.size, across.size)
    top, left = int(down.before), int(across.before)
    full_height = max(height * down.stride + down.extent, top + rows)
    full_width = max(width * across.stride + across.extent, left + columns)
    canvas = np.zeros((batch, full_height, full_width, filters), x.dtype)
    for i, j in np.ndindex(down.size, across.size):
        target = canvas[:, i * down.dilation :: down.stride, j * across.dilation :: across.stride]
        target[:, :height, :width] += stamps[..., i, j]
    return from_channels_last(ctx.op, canvas[:, top : top + rows, left : left + columns])


# Only oneDNN obeys the Bias and ResidualData slots, so an op that uses them is opaque.
for _type in ("conv2d", "depthwise_conv2d"):
    register(
        OpInfo(
            _type,
            ("Input", "Filter"),
            ("Output",),
            _CONV,
            infer=shaped(_convolved, "Input"),
            kernel=_conv,
            traits=(CONVOLUTION,),
        )
    )
    register(
        OpInfo(
            _type + "_transpose",
            ("Input", "Filter"),
            ("Output",),
            {**_CONV, "output_padding": [], "output_size": []},
            infer=shaped(_upsampled, "Input"),
            kernel=_conv_transpose,
            traits=(TRANSPOSED_CONVOLUTION,),
        )
    )
