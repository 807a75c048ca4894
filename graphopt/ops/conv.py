"""Convolutions. The kernels keep channels last in memory, where the inner loops are long."""

import math
from typing import Any

import numpy as np

from ..ir import Array, Shape
from .common import shape_of_rank, shaped
from .context import ExecutionContext, OpContext, UnsupportedError
from .layout import channels_first_shape, from_channels_last, shape_in_layout, to_channels_last
from .registry import OpInfo, register
from .traits import CONVOLUTION, TRANSPOSED_CONVOLUTION, VOLUMETRIC, Trait
from .window import image_rank, output_image, patches, windows_of

_CONV = {
    "strides": [1, 1], "paddings": [0, 0], "dilations": [1, 1], "groups": 1, "padding_algorithm": "EXPLICIT",
    "data_format": "NCHW",
}  # fmt: skip
_CONV_3D = _CONV | {"strides": [1, 1, 1], "paddings": [0, 0, 0], "dilations": [1, 1, 1]}
_TRANSPOSED: dict[str, Any] = {"output_padding": [], "output_size": []}


def _convolved(ctx: OpContext) -> Shape:
    batch, channels, *image = channels_first_shape(ctx.op, shape_of_rank(ctx, "Input", image_rank(ctx.op)))
    filters, depth, *kernel = shape_of_rank(ctx, "Filter", image_rank(ctx.op))
    ctx.agree([channels, depth * ctx.attr("groups")])
    return shape_in_layout(ctx.op, (batch, filters, *output_image(ctx.op, tuple(image), tuple(kernel))))


def _operands(ctx: ExecutionContext) -> tuple[Array, Array]:
    x, weight = ctx.input("Input"), ctx.input("Filter")
    if x.dtype != weight.dtype:
        raise UnsupportedError(f"no kernel for {ctx.op.type} of {x.dtype} with a filter of {weight.dtype}")
    return to_channels_last(ctx.op, x), weight


def _conv(ctx: ExecutionContext) -> Array:
    (x, weight), groups = _operands(ctx), ctx.attr("groups")
    batch, filters, *places = channels_first_shape(ctx.op, _convolved(ctx))
    seen = patches(x, windows_of(ctx.op, x.shape[1:-1], weight.shape[2:]), tuple(places))
    if x.ndim == 4 and groups == filters == x.shape[3]:
        out = np.einsum("nhwijc,ijc->nhwc", seen, np.ascontiguousarray(weight[:, 0].transpose(1, 2, 0)))
    else:
        out = grouped_product(seen, weight, groups).reshape(batch, *places, filters)
    return from_channels_last(ctx.op, out)


def grouped_product(seen: Array, weight: Array, groups: int) -> Any:
    """Patches times a filter, one product per group. For a 1x1 window on a dense image, nothing is copied."""
    filters, depth, *kernel = weight.shape
    taps = math.prod(kernel)
    places = seen.size // (groups * depth * taps)
    columns = seen.reshape(places, taps, groups, depth).transpose(2, 0, 1, 3).reshape(groups, places, taps * depth)
    matrices = np.moveaxis(weight, 1, -1).reshape(groups, filters // groups, taps * depth)
    return (columns @ matrices.swapaxes(1, 2)).swapaxes(0, 1)


def _upsampled(ctx: OpContext) -> Shape:
    batch, channels, *image = channels_first_shape(ctx.op, shape_of_rank(ctx, "Input", image_rank(ctx.op)))
    depth, filters, *kernel = shape_of_rank(ctx, "Filter", image_rank(ctx.op))
    ctx.agree([channels, depth])
    axes = zip(image, windows_of(ctx.op, tuple(image), tuple(kernel)), ctx.attr("output_padding") or [0] * len(image))
    sizes = [(length - 1) * w.stride + w.extent - w.before - w.after + extra for length, w, extra in axes]
    return shape_in_layout(ctx.op, (batch, filters * ctx.attr("groups"), *(ctx.attr("output_size") or sizes)))


def _conv_transpose(ctx: ExecutionContext) -> Array:
    (x, weight), groups = _operands(ctx), ctx.attr("groups")
    batch, *image, channels = x.shape
    _, filters, *sizes = map(int, channels_first_shape(ctx.op, _upsampled(ctx)))
    windows = windows_of(ctx.op, tuple(image), weight.shape[2:])
    pixels = x.reshape(-1, groups, channels // groups).swapaxes(0, 1)
    stamps = (pixels @ weight.reshape(groups, channels // groups, -1)).swapaxes(0, 1)
    stamps = stamps.reshape(batch, *image, filters, *weight.shape[2:])
    kept = [slice(int(w.before), int(w.before) + size) for w, size in zip(windows, sizes)]
    full = [max(length * w.stride + w.extent, span.stop) for length, w, span in zip(image, windows, kept)]
    canvas = np.zeros((batch, *full, filters), x.dtype)
    for tap in np.ndindex(weight.shape[2:]):
        target = canvas[(slice(None), *(slice(i * w.dilation, None, w.stride) for i, w in zip(tap, windows)))]
        target[(slice(None), *map(slice, image))] += stamps[(..., *tap)]
    return from_channels_last(ctx.op, canvas[(slice(None), *kept)])


def _register(type: str, attrs: dict[str, Any], *traits: Trait) -> None:
    """Only oneDNN obeys the Bias and ResidualData slots, so an op that uses them is opaque."""
    shape, kernel = (_upsampled, _conv_transpose) if type.endswith("_transpose") else (_convolved, _conv)
    infer = shaped(shape, "Input")
    register(OpInfo(type, ("Input", "Filter"), ("Output",), attrs, infer=infer, kernel=kernel, traits=traits))


for _type in ("conv2d", "depthwise_conv2d"):
    _register(_type, _CONV, CONVOLUTION)
    _register(f"{_type}_transpose", _CONV | _TRANSPOSED, TRANSPOSED_CONVOLUTION)
_register("conv3d", _CONV_3D | {"data_format": "NCDHW"}, VOLUMETRIC)
_register("conv3d_transpose", _CONV_3D | _TRANSPOSED, VOLUMETRIC)
