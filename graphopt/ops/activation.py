"""Functions of one float tensor that keep its shape."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..ir import Array, TensorType
from .common import float32, like, positive_axis
from .context import ExecutionContext, ShapeContext, UnsupportedError
from .layout import per_channel
from .registry import OpInfo, register, single_inplace
from .traits import ACTIVATION, DISCONTINUOUS, POINTWISE, ROWWISE, Trait

_INPLACE = ("relu", "sigmoid", "tanh", "softmax")  # Others fail, or go wrong, under some predictor setting.
_ON_INTEGERS_TOO = ("abs", "square", "sign")
_MAGNITUDES = {"complex64": "float32", "complex128": "float64"}


def sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def relu(x: Array) -> Any:
    return np.maximum(x, 0)


def softmax(x: Array, axis: int) -> Any:
    exponentials = np.exp(_below_maximum(x, axis))
    return exponentials / exponentials.sum(axis, keepdims=True)


def log_softmax(x: Array, axis: int) -> Any:
    shifted = _below_maximum(x, axis)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def _below_maximum(x: Array, axis: int) -> Any:
    # Paddle clips at -64, which shows in a logarithm.
    return np.maximum(x - x.max(positive_axis(axis, x.ndim), keepdims=True, initial=-np.inf), -64)


def _erf(x: Array) -> Any:
    return np.fromiter(map(math.erf, x.ravel().tolist()), x.dtype, x.size).reshape(x.shape)


def _gelu(x: Array, approximate: bool) -> Any:
    curve = np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)) if approximate else _erf(x / math.sqrt(2))
    return 0.5 * x * (1 + curve)


def _softplus(x: Array, beta: float, threshold: float) -> Any:
    return np.where(beta * x > threshold, x, np.log1p(np.exp(beta * x)) / beta)


def _prelu(ctx: ExecutionContext) -> Array:
    x, alpha, mode = ctx.input("X"), ctx.input("Alpha"), ctx.attr("mode")
    slope = per_channel(ctx.op, alpha, x) if mode == "channel" else alpha.reshape(() if mode == "all" else x.shape[1:])
    return np.where(x > 0, x, x * slope)


def _function(
    type: str,
    function: Callable[..., Any],
    fixed: dict[str, float] | None = None,
    traits: tuple[Trait, ...] = (POINTWISE,),
    **attrs: Any,
) -> None:
    """`function` takes the data and `attrs`. Some versions of Paddle obey the `fixed` attributes, and others do not."""

    def kernel(ctx: ExecutionContext) -> Array:
        x = ctx.input("X")
        if x.dtype.kind not in ("fiub" if type in _ON_INTEGERS_TOO else "f"):
            raise UnsupportedError(f"no kernel for {type} of {x.dtype}")
        for name, usual in (fixed or {}).items():
            if ctx.attr(name) != usual:
                raise UnsupportedError(f"versions of Paddle disagree on {type} with another {name}")
        return np.asarray(function(x, **{name: ctx.attr(name) for name in attrs}), x.dtype)

    def infer(ctx: ShapeContext) -> TensorType:
        x = like()(ctx)
        return x._replace(dtype=_MAGNITUDES.get(x.dtype or "", x.dtype)) if type == "abs" else x

    ignored = ("data_format",) if type == "softmax" else ()
    info = OpInfo(
        type,
        ("X",),
        ("Out",),
        attrs | (fixed or {}),
        ignored,
        infer=infer,
        kernel=kernel,
        traits=traits,
        axis_attr="axis" if "axis" in attrs else None,
    )
    if type != "abs":  # Paddle's abs drops the LoD.
        info = replace(info, lod_from="X")
    register(replace(info, inplace=single_inplace) if type in _INPLACE else info)


_activation = partial(_function, traits=(ACTIVATION,))
_step = partial(_function, traits=(POINTWISE, DISCONTINUOUS))

_function("abs", np.abs)
_step("ceil", np.ceil)
_function("cos", np.cos)
_activation("elu", lambda x, alpha: np.where(x > 0, x, alpha * np.expm1(x)), alpha=1.0)
_function("erf", _erf)
_function("exp", np.exp)
_step("floor", np.floor)
_activation("gelu", _gelu, approximate=False)
_activation("hard_sigmoid", lambda x, slope, offset: (x * slope + offset).clip(0, 1), slope=float32(0.2), offset=0.5)
_activation("hard_swish", lambda x: (x + 3).clip(0, 6) * x / 6, {"threshold": 6.0, "scale": 6.0, "offset": 3.0})
_activation("leaky_relu", lambda x, alpha: np.where(x > 0, x, alpha * x), alpha=float32(0.02))
_function("log", np.log)
_function("log_softmax", log_softmax, traits=(ROWWISE,), axis=-1)
_activation("mish", lambda x, threshold: x * np.tanh(_softplus(x, 1, threshold)), threshold=20.0)
_function("reciprocal", np.reciprocal)
_activation("relu", relu)
_activation("relu6", lambda x: x.clip(0, 6), {"threshold": 6.0})
_function("rsqrt", lambda x: 1 / np.sqrt(x))
_activation("sigmoid", sigmoid)
_step("sign", np.sign)
_activation("silu", lambda x: x * sigmoid(x))
_function("sin", np.sin)
_function("softmax", softmax, traits=(ROWWISE,), axis=-1)
_activation("softplus", _softplus, beta=1.0, threshold=20.0)
_function("sqrt", np.sqrt)
_function("square", np.square)
_activation("swish", lambda x: x * sigmoid(x), {"beta": 1.0})
_activation("tanh", np.tanh)
register(
    OpInfo(
        "prelu",
        ("X", "Alpha"),
        ("Out",),
        {"mode": "all", "data_format": "NCHW"},
        infer=like(),
        kernel=_prelu,
        lod_from="X",
    )
)
