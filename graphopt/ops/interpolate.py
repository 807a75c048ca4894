"""Resizing images."""

from typing import Any

import numpy as np

from ..ir import Array, Dim, Shape
from ..ir.dims import unknown_dim
from .common import shape_of_rank, shaped
from .context import ExecutionContext, OpContext, UnsupportedError
from .layout import channels_first_shape, from_channels_last, shape_in_layout, to_channels_last
from .registry import OpInfo, register
from .traits import INTERPOLATION

_EXACT_STEPS = 256  # A size times a multiple of 1/256 is not rounded in float32.


def _scales(ctx: OpContext) -> list[float] | None:
    """The factor along each axis: 0 where none is given, and None if they are known only at run time."""
    if ctx.has_input("SizeTensor"):
        given = []
    elif not ctx.has_input("Scale"):
        given = np.ravel(ctx.attr("scale")).tolist()
    elif isinstance(ctx, ExecutionContext):
        given = ctx.input("Scale").ravel().tolist()
    else:
        return None
    return (given * 2)[:2] if given and min(given) > 0 else [0, 0]


def _scaled(length: Dim, scale: float) -> Dim:
    if isinstance(length, int):
        return int(np.float32(length) * np.float32(scale))
    steps = scale * _EXACT_STEPS
    return length * int(steps) // _EXACT_STEPS if steps == int(steps) else unknown_dim()


def _resized(ctx: OpContext) -> Shape:
    batch, channels, *image = channels_first_shape(ctx.op, shape_of_rank(ctx, "X", 4))
    if slot := ctx.info.overriding_slot(ctx.op, "out_h"):
        height, width = ctx.ints(slot)
    elif (scales := _scales(ctx)) is None:
        height, width = unknown_dim(), unknown_dim()
    else:
        height, width = map(_scaled, image, scales) if any(scales) else (ctx.attr("out_h"), ctx.attr("out_w"))
    if any(isinstance(size, int) and size <= 0 for size in (height, width)):
        raise ValueError(f"cannot resize to {height} by {width}")
    return shape_in_layout(ctx.op, (batch, channels, height, width))


def _step(ctx: ExecutionContext, length: int, size: int, scale: float) -> Any:
    """The distance in the input between two output pixels. It is a float32, as rounding decides the neighbour."""
    if size == 1:
        return np.float32(0)
    if ctx.attr("align_corners"):
        return np.float32((length - 1) / (size - 1))
    if scale and not ctx.op.type.endswith("_v2") and length * scale != size:
        raise UnsupportedError(f"versions of Paddle disagree on {ctx.op.type} with a scale that does not fit the size")
    return np.float32(1 / scale if scale else length / size)


def _nearest(ctx: ExecutionContext, x: Array, axis: int, size: int, step: Any) -> Any:
    sources = np.arange(size, dtype=np.float32) * step + (0.5 if ctx.attr("align_corners") else 0)
    return x.take(sources.astype(int), axis, mode="clip")


def _linear(ctx: ExecutionContext, x: Array, axis: int, size: int, step: Any) -> Any:
    centre = 0.5 if ctx.attr("align_mode") == 0 and not ctx.attr("align_corners") else 0
    sources = np.maximum((np.arange(size, dtype=np.float32) + centre) * step - centre, 0)
    below = sources.astype(int)
    weight = (sources - below).astype(x.dtype).reshape(-1, *(1,) * (x.ndim - axis - 1))
    return x.take(below, axis, mode="clip") * (1 - weight) + x.take(below + 1, axis, mode="clip") * weight


def _interpolate(ctx: ExecutionContext) -> Array:
    x, sizes = to_channels_last(ctx.op, ctx.input("X")), channels_first_shape(ctx.op, _resized(ctx))[2:]
    resample = {"nearest": _nearest, "bilinear": _linear}.get(ctx.attr("interp_method"))
    if resample is None or x.dtype.kind != "f":
        raise UnsupportedError(f"no kernel for {ctx.attr('interp_method')} resizing of {x.dtype}")
    if sizes != x.shape[1:3]:
        for axis, size, scale in zip((1, 2), map(int, sizes), _scales(ctx) or ()):
            x = resample(ctx, x, axis, size, _step(ctx, x.shape[axis], size, scale))
    return from_channels_last(ctx.op, x)


def _register(type: str, scale: Any) -> None:
    attrs = {
        "out_d": 0, "out_h": 0, "out_w": 0, "scale": scale, "interp_method": "bilinear", "align_corners": True,
        "align_mode": 1, "data_layout": "NCHW",
    }  # fmt: skip
    inputs = ("X", "OutSize", "SizeTensor", "Scale")
    register(
        OpInfo(
            type,
            inputs,
            ("Out",),
            attrs,
            infer=shaped(_resized),
            kernel=_interpolate,
            traits=(INTERPOLATION,),
            overrides={"scale": ("Scale",), **dict.fromkeys(("out_h", "out_w"), ("SizeTensor", "OutSize"))},
        )
    )


for _method in ("nearest", "bilinear"):
    _register(f"{_method}_interp", 0.0)
    _register(f"{_method}_interp_v2", [])
