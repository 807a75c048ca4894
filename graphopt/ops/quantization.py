"""Ops that round floats to a grid of integers, or scale such integers back.

An int8 runtime finds a layer's scales by the names and the neighbours of these ops, so they stay opaque to passes.
Their kernels only let a quantized model be verified.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir import Array
from .common import float32
from .context import ExecutionContext, UnsupportedError
from .registry import Computed, OpInfo, register
from .traits import SELECTION

_TIES_TO_EVEN, _TIES_AWAY = 0, 1  # The values of `round_type`.


def _levels(ctx: ExecutionContext) -> int:
    """The integer that stands for the scale itself."""
    levels: int = 2 ** (ctx.attr("bit_length") - 1) - 1
    if ctx.op.type.endswith("_linear") and ctx.op.attrs.get("qmax", 127) != levels:
        raise UnsupportedError(f"versions of Paddle disagree on {ctx.op.type} with another range than int8's")
    return levels


def _along(scales: Array, axis: int, x: Array) -> Array:
    """`scales`, shaped to broadcast along an axis of `x`. A negative axis means that there is one scale."""
    return scales.reshape(-1, *(1,) * (x.ndim - axis - 1)) if axis >= 0 else scales.reshape(())


def _quantized(ctx: ExecutionContext, scale: Array) -> Any:
    x, levels = ctx.input("X"), _levels(ctx)
    factor = levels * (1 / np.where(scale <= 1e-30, scale + 1e-6, scale))
    if ctx.attr("round_type") == _TIES_TO_EVEN:
        return np.rint(factor * x).clip(-levels - 1, levels)
    steps = factor * x.clip(-scale, scale)
    return np.trunc(steps.astype(np.float64) + np.copysign(0.5, steps)).astype(x.dtype)


def _fake(ctx: ExecutionContext, scale: Array) -> Any:
    steps = _quantized(ctx, scale)
    return steps * scale / _levels(ctx) if "dequantize" in ctx.op.type else steps


def _require_inference(ctx: ExecutionContext) -> None:
    if not ctx.attr("is_test"):
        raise UnsupportedError(f"no kernel for {ctx.op.type} in training")


def _by_largest(ctx: ExecutionContext) -> Computed:
    x, axis = ctx.input("X"), ctx.attr("quant_axis") if "channel_wise" in ctx.op.type else -1
    scales = np.abs(x).max(tuple(each for each in range(x.ndim) if each != axis)).reshape(-1)
    return {"Out": _fake(ctx, _along(scales, axis, x)), "OutScale": scales}


def _by_stored_scale(ctx: ExecutionContext) -> Any:
    _require_inference(ctx)
    return _fake(ctx, ctx.input("InScale").reshape(()))


def _observe(ctx: ExecutionContext) -> Array:
    _require_inference(ctx)
    return ctx.input("X")


def _dequantize(ctx: ExecutionContext) -> Any:
    return ctx.input("Scale").reshape(()) * ctx.input("X") / ctx.attr("max_range")


def _dequantize_channels(ctx: ExecutionContext) -> Any:
    """One scale restores a weight. Two restore a layer's result: its weight's by channel, then its input's."""
    x, scales = ctx.input("X"), ctx.inputs("Scales")
    axis = ctx.attr("quant_axis") if len(scales) == 1 else ctx.attr("x_num_col_dims")
    for scale, bits, along in zip(scales, ctx.attr("quant_bits"), (axis, -1)):
        x = x * _along(scale, along, x) / (2 ** (bits - 1) - 1)
    return x


def _linear(ctx: ExecutionContext) -> Any:
    _require_inference(ctx)
    x = ctx.input("X")
    if ctx.attr("only_observer"):
        return x
    scale = _along(ctx.input("Scale"), ctx.attr("quant_axis"), x)
    return _quantized(ctx, scale) if ctx.op.type == "quantize_linear" else x.astype(scale.dtype) * scale / _levels(ctx)


def _register(type: str, inputs: str, outputs: str, kernel: Callable[[ExecutionContext], Any], **attrs: Any) -> None:
    slots = ("X", *inputs.split()), tuple(outputs.split())
    register(OpInfo(type, *slots, attrs, kernel=kernel, lod_from="X", traits=(SELECTION,), opaque=True))


_ROUNDING: dict[str, Any] = {"bit_length": 8, "round_type": _TIES_AWAY}
_AVERAGING: dict[str, Any] = {"moving_rate": float32(0.9), "is_test": False}
_AVERAGES = "OutScale OutState OutAccum"
for _action in ("quantize", "quantize_dequantize"):
    _register(f"fake_{_action}_abs_max", "", "Out OutScale", _by_largest, **_ROUNDING)
    _register(f"fake_channel_wise_{_action}_abs_max", "", "Out OutScale", _by_largest, **_ROUNDING, quant_axis=0)
    _type = f"fake_{_action}_moving_average_abs_max"
    _register(_type, "InScale InAccum InState", f"Out {_AVERAGES}", _by_stored_scale, **_ROUNDING, **_AVERAGING)
_register(
    "fake_quantize_range_abs_max",
    "InScale Iter",
    "Out OutScale OutScales",
    _by_stored_scale,
    **_ROUNDING,
    is_test=False,
)
_register("moving_average_abs_max_scale", "InAccum InState", f"Out {_AVERAGES}", _observe, **_AVERAGING)
_register("fake_dequantize_max_abs", "Scale", "Out", _dequantize, max_range=127.0)
_register(
    "fake_channel_wise_dequantize_max_abs",
    "Scales",
    "Out",
    _dequantize_channels,
    quant_bits=[8],
    quant_axis=0,
    x_num_col_dims=1,
)
for _type in ("quantize_linear", "dequantize_linear"):
    _attrs = {"quant_axis": 0, "bit_length": 8, "round_type": _TIES_TO_EVEN, "is_test": True, "only_observer": False}
    _register(_type, "Scale ZeroPoint InAccum InState", f"Y {_AVERAGES}", _linear, **_attrs)
