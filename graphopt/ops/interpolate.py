"""Resizing images."""

from typing import Any

import numpy as np

from ..ir import Array, Dim, Shape
from ..ir.dims import unknown_dim
from .common import decide, shape_of_rank, shaped
from .context import ExecutionContext, OpContext, UnsupportedError
from .layout import channels_first_shape, from_channels_last, shape_in_layout, to_channels_last
from .registry import OpInfo, register
from .traits import INTERPOLATION, Trait

_EXACT_STEPS = 256  # A size times a multiple of 1/256 is not rounded in float32.
_SIZES = ("out_d", "out_h", "out_w")
_CUBIC = -0.75  # The free parameter of cubic convolution.


def _axis_count(ctx: OpContext) -> int:
    """How many axes are resized. Only nearest resizing takes both images and volumes."""
    method = ctx.attr("interp_method")
    if method != "nearest":
        return {"linear": 1, "trilinear": 3}.get(method, 2)
    if shape := decide(lambda ctx: ctx.shape("X"), ctx):
        return 3 if len(shape) == 5 else 2
    if slot := ctx.info.overriding_slot(ctx.op, "out_h"):
        return len(ctx.ints(slot))
    return 3 if ctx.attr("out_d") > 0 or np.size(ctx.attr("scale")) == 3 else 2


def _scales(ctx: OpContext, axes: int) -> list[float] | None:
    """The factor along each axis: 0 where none is given, and None if they are known only at run time."""
    if ctx.has_input("SizeTensor"):
        given = []
    elif not ctx.has_input("Scale"):
        given = np.ravel(ctx.attr("scale")).tolist()
    elif isinstance(ctx, ExecutionContext):
        given = ctx.input("Scale").ravel().tolist()
    else:
        return None
    return (given * axes)[:axes] if given and min(given) > 0 else [0] * axes


def _scaled(length: Dim, scale: float) -> Dim:
    if isinstance(length, int):
        return int(np.float32(length) * np.float32(scale))
    steps = scale * _EXACT_STEPS
    return length * int(steps) // _EXACT_STEPS if steps == int(steps) else unknown_dim()


def _resized(ctx: OpContext) -> Shape:
    axes = _axis_count(ctx)
    batch, channels, *image = channels_first_shape(ctx.op, shape_of_rank(ctx, "X", axes + 2))
    if slot := ctx.info.overriding_slot(ctx.op, "out_h"):
        sizes = ctx.ints(slot)
    elif (scales := _scales(ctx, axes)) is None:
        sizes = tuple(unknown_dim() for _ in image)
    else:
        sizes = tuple(map(_scaled, image, scales) if any(scales) else map(ctx.attr, _SIZES[-axes:]))
    if len(sizes) != axes or any(isinstance(size, int) and size <= 0 for size in sizes):
        raise ValueError(f"cannot resize to {' by '.join(map(str, sizes))}")
    return shape_in_layout(ctx.op, (batch, channels, *sizes))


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


def _cubic(ctx: ExecutionContext, x: Array, axis: int, size: int, step: Any) -> Any:
    centre = 0 if ctx.attr("align_corners") else 0.5
    sources = (np.arange(size, dtype=np.float32) + centre) * step - centre
    taps = np.floor(sources).astype(int) + np.arange(-1, 3)[:, None]
    d = np.abs(sources - taps).astype(x.dtype).reshape(4, -1, *(1,) * (x.ndim - axis - 1))
    weights = np.where(d <= 1, ((_CUBIC + 2) * d - _CUBIC - 3) * d * d + 1, (((d - 5) * d + 8) * d - 4) * _CUBIC)
    return sum(x.take(tap, axis, mode="clip") * weight for tap, weight in zip(taps, weights))


_METHODS = {"nearest": _nearest, "linear": _linear, "bilinear": _linear, "trilinear": _linear, "bicubic": _cubic}


def _interpolate(ctx: ExecutionContext) -> Array:
    x, sizes = to_channels_last(ctx.op, ctx.input("X")), channels_first_shape(ctx.op, _resized(ctx))[2:]
    resample = _METHODS.get(ctx.attr("interp_method"))
    if resample is None or x.dtype.kind != "f":
        raise UnsupportedError(f"no kernel for {ctx.attr('interp_method')} resizing of {x.dtype}")
    if sizes != x.shape[1:-1]:
        for axis, (size, scale) in enumerate(zip(map(int, sizes), _scales(ctx, len(sizes)) or ()), 1):
            x = resample(ctx, x, axis, size, _step(ctx, x.shape[axis], size, scale))
    return from_channels_last(ctx.op, x)


def _register(type: str, scale: Any, *traits: Trait) -> None:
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
            traits=traits,
            overrides={"scale": ("Scale",), **dict.fromkeys(_SIZES, ("SizeTensor", "OutSize"))},
        )
    )


for _method in ("nearest", "bilinear"):
    _register(f"{_method}_interp", 0.0, INTERPOLATION)
    _register(f"{_method}_interp_v2", [], INTERPOLATION)
for _method in ("linear", "trilinear", "bicubic"):
    _register(f"{_method}_interp_v2", [])
