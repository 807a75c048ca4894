"""Normalization."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..ir import Array, Op, Shape, TensorType
from ..ir.dims import product
from .accessors import attr
from .common import ShapeRule, decide, float32, like
from .context import ExecutionContext, OpContext, ShapeContext, UnsupportedError
from .layout import channels_first_shape, from_channels_first, per_channel, to_channels_first
from .registry import Inferred, OpInfo, register
from .traits import ROWWISE

_EPSILON = float32(1e-5)
_RUNNING = (("Mean", "MeanOut"), ("Variance", "VarianceOut"))


def uses_running_statistics(op: Op) -> bool:
    """Whether a batch_norm applies its stored mean and variance, and leaves them as they are."""
    return bool(attr(op, "use_global_stats") or (attr(op, "is_test") and not attr(op, "trainable_statistics")))


def _unchanged_statistics(op: Op) -> Sequence[tuple[str, str]]:
    return _RUNNING if uses_running_statistics(op) else ()


def _infer_scaled(ctx: ShapeContext) -> TensorType:
    """The type of X, which needs one element of Scale for each channel, or for each element of a layer."""
    x = like()(ctx)
    if x.shape and x.rank > 1 and ctx.has_input("Scale") and (scale := ctx.input("Scale")).shape:
        if ctx.op.type == "layer_norm":
            ctx.agree([product(x.shape[ctx.attr("begin_norm_axis") :]), scale.size])
        else:
            ctx.agree([channels_first_shape(ctx.op, x.shape)[1], scale.size])
    return x


def _infer_batch_norm(ctx: ShapeContext) -> Inferred:
    statistic = like("Mean")(ctx)
    statistics = dict.fromkeys(("MeanOut", "VarianceOut", "SavedMean", "SavedVariance"), statistic)
    return {"Y": _infer_scaled(ctx), **statistics, "ReserveSpace": TensorType(statistic.dtype, (0,))}


def _batch_norm(ctx: ExecutionContext) -> Any:
    if not uses_running_statistics(ctx.op):
        raise UnsupportedError("no kernel for batch_norm in training")
    x = ctx.input("X")
    inverse_deviation = 1 / np.sqrt(ctx.input("Variance") + ctx.attr("epsilon"))
    normal = (x - per_channel(ctx.op, ctx.input("Mean"), x)) * per_channel(ctx.op, inverse_deviation, x)
    return _channel_affine(ctx, normal).astype(x.dtype, copy=False)


def _channel_affine(ctx: ExecutionContext, x: Array) -> Array:
    if ctx.has_input("Scale"):
        x = x * per_channel(ctx.op, ctx.input("Scale"), x)
    return x + per_channel(ctx.op, ctx.input("Bias"), x) if ctx.has_input("Bias") else x


def _normalized(ctx: ExecutionContext, x: Array, groups: Shape) -> Any:
    """`x` with mean 0 and variance 1 in each of its consecutive groups."""
    count = int(product(groups))
    rows = x.reshape(count, x.size // max(count, 1))
    centred = rows - rows.mean(1, keepdims=True)
    return (centred / np.sqrt((centred * centred).mean(1, keepdims=True) + ctx.attr("epsilon"))).reshape(x.shape)


def _layers(ctx: OpContext) -> Shape:
    return ctx.shape("X")[: ctx.attr("begin_norm_axis")]


def _layer_norm(ctx: ExecutionContext) -> Any:
    x = ctx.input("X")
    y, layer = _normalized(ctx, x, _layers(ctx)), x.shape[ctx.attr("begin_norm_axis") :]
    if ctx.has_input("Scale"):
        y *= ctx.input("Scale").reshape(layer)
    if ctx.has_input("Bias"):
        y += ctx.input("Bias").reshape(layer)
    return y


def _groups(ctx: OpContext) -> Shape:
    return ctx.shape("X")[0], ctx.attr("groups")


def _instances(ctx: OpContext) -> Shape:
    return (product(ctx.shape("X")[:2]),)


def _group_norm(ctx: ExecutionContext, groups: ShapeRule) -> Array:
    normal = _normalized(ctx, to_channels_first(ctx.op, ctx.input("X")), groups(ctx))
    return _channel_affine(ctx, from_channels_first(ctx.op, normal))


def _register(
    type: str, statistics: tuple[str, str], rule: ShapeRule, kernel: Callable[[ExecutionContext], Any], **attrs: Any
) -> None:
    def infer(ctx: ShapeContext) -> Inferred:
        y = _infer_scaled(ctx)
        return {"Y": y, **dict.fromkeys(statistics, TensorType(y.dtype, decide(rule, ctx)))}

    register(
        OpInfo(
            type,
            ("X", "Scale", "Bias"),
            ("Y", *statistics),
            {"epsilon": _EPSILON, **attrs},
            infer=infer,
            kernel=kernel,
            lod_from="X",
            side_outputs=statistics,
            traits=(ROWWISE,) if "begin_norm_axis" in attrs else (),
            axis_attr="begin_norm_axis" if "begin_norm_axis" in attrs else None,
        )
    )


_register("layer_norm", ("Mean", "Variance"), _layers, _layer_norm, begin_norm_axis=1)
_register(
    "group_norm", ("Mean", "Variance"), _groups, lambda ctx: _group_norm(ctx, _groups), groups=1, data_layout="NCHW"
)
_register("instance_norm", ("SavedMean", "SavedVariance"), _instances, lambda ctx: _group_norm(ctx, _instances))
register(
    OpInfo(
        "batch_norm",
        ("X", "Scale", "Bias", "Mean", "Variance", "MomentumTensor"),
        ("Y", "MeanOut", "VarianceOut", "SavedMean", "SavedVariance", "ReserveSpace"),
        {
            "epsilon": _EPSILON,
            "momentum": float32(0.9),
            "data_layout": "NCHW",
            "is_test": False,
            "use_global_stats": False,
            "trainable_statistics": False,
        },
        pure=uses_running_statistics,
        overrides={"momentum": ("MomentumTensor",)},
        infer=_infer_batch_norm,
        kernel=_batch_norm,
        lod_from="X",
        side_outputs=("MeanOut", "VarianceOut", "SavedMean", "SavedVariance", "ReserveSpace"),
        unwritten_outputs=_unchanged_statistics,
    )
)
register(
    OpInfo(
        "affine_channel",
        ("X", "Scale", "Bias"),
        ("Out",),
        {"data_layout": "AnyLayout"},
        infer=_infer_scaled,
        kernel=lambda ctx: _channel_affine(ctx, ctx.input("X")),
        lod_from="X",
    )
)
