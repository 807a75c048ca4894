"""Pooling."""

import functools
from typing import Any

import numpy as np

from ..ir import Array, Shape
from .common import shape_of_rank, shaped
from .context import ExecutionContext, OpContext, UnsupportedError
from .layout import channels_first_shape, from_channels_last, shape_in_layout, to_channels_last
from .registry import OpInfo, register
from .traits import VOLUMETRIC, Trait
from .window import Window, image_rank, output_image, patches, windows_of


def _pooled(ctx: OpContext) -> Shape:
    batch, channels, *image = channels_first_shape(ctx.op, shape_of_rank(ctx, "X", image_rank(ctx.op)))
    if ctx.attr("adaptive"):
        places = tuple(image if ctx.attr("global_pooling") else ctx.attr("ksize"))
    elif ctx.attr("global_pooling"):
        places = (1,) * len(image)
    else:
        places = output_image(ctx.op, tuple(image), ctx.attr("ksize"), ctx.attr("ceil_mode"))
    return shape_in_layout(ctx.op, (batch, channels, *places))


def _pool(ctx: ExecutionContext) -> Array:
    x, places = to_channels_last(ctx.op, ctx.input("X")), channels_first_shape(ctx.op, _pooled(ctx))[2:]
    is_max = {"max": True, "avg": False}[ctx.attr("pooling_type")]
    if is_max and ctx.attr("adaptive"):
        raise UnsupportedError("only some of Paddle's kernels obey `adaptive` in max pooling")
    if ctx.attr("adaptive") or ctx.attr("global_pooling"):
        return from_channels_last(ctx.op, _pool_evenly(x, places, np.max if is_max else np.mean))
    image = x.shape[1:-1]
    windows, taps = windows_of(ctx.op, image, ctx.attr("ksize")), tuple(range(-1 - len(image), -1))
    if is_max:
        return from_channels_last(ctx.op, patches(x, windows, places, np.finfo(x.dtype).min).max(taps))
    counts = [_covered(*axis, ctx.attr("exclusive")) for axis in zip(windows, image, map(int, places))]
    areas = functools.reduce(np.multiply.outer, counts).astype(x.dtype)[..., None]
    return from_channels_last(ctx.op, patches(x, windows, places).sum(taps) / areas)


def _pool_evenly(x: Array, places: Shape, reduce: Any) -> Array:
    for axis, count in enumerate(map(int, places), 1):
        length, lines = x.shape[axis], x.swapaxes(0, axis)
        bins = [reduce(lines[i * length // count : -(-(i + 1) * length // count)], 0) for i in range(count)]
        x = np.stack(bins).swapaxes(0, axis)
    return x


def _covered(window: Window, length: int, places: int, exclusive: bool) -> Any:
    """How many elements count towards the average at each place. Paddle takes both paddings to be like the first."""
    padding = int(window.before)
    starts, margin = np.arange(places) * window.stride - padding, 0 if exclusive else padding
    return np.minimum(starts + window.size, length + margin) - np.maximum(starts, -margin)


def _register(axes: int, data_format: str, *traits: Trait) -> None:
    attrs = {
        "pooling_type": "max", "ksize": [1] * axes, "strides": [1] * axes, "paddings": [0] * axes,
        "padding_algorithm": "EXPLICIT", "global_pooling": False, "adaptive": False, "ceil_mode": False,
        "exclusive": True, "data_format": data_format,
    }  # fmt: skip
    infer = shaped(_pooled)
    register(OpInfo(f"pool{axes}d", ("X",), ("Out",), attrs, infer=infer, kernel=_pool, lod_from="X", traits=traits))


_register(2, "NCHW")
_register(3, "NCDHW", VOLUMETRIC)
