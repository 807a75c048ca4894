"""Ops that sum, compare or rank the elements along axes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir import DTYPES, Array, Shape, Tensor, TensorType
from ..ir.dims import product
from .common import decide, float32, positive_axis, replace_axis, shaped, without_axes
from .context import ExecutionContext, OpContext, ShapeContext, UnsupportedError
from .registry import Computed, Inferred, OpInfo, register
from .traits import DISCONTINUOUS, ROWWISE


def _collapsed(shape: Shape, axes: tuple[int, ...], keep: bool) -> Shape:
    return tuple(1 if axis in axes else dim for axis, dim in enumerate(shape)) if keep else without_axes(shape, axes)


def _reduced_axes(ctx: OpContext) -> tuple[int, ...]:
    rank = len(ctx.shape("X"))
    if ctx.attr("reduce_all") or not ctx.attr("dim") or not rank:
        return tuple(range(rank))
    return tuple(positive_axis(axis, rank) for axis in ctx.attr("dim"))


def _reduced(ctx: OpContext) -> Shape:
    return _collapsed(ctx.shape("X"), _reduced_axes(ctx), ctx.attr("keep_dim"))


def _reduced_dtype(ctx: OpContext, dtype: str | None) -> str | None:
    if ctx.op.type in ("reduce_all", "reduce_any"):
        return "bool"
    if ctx.op.type != "reduce_sum":
        return dtype
    return DTYPES.get(ctx.attr("out_dtype"), "int64" if dtype in ("bool", "int32") else dtype)


def _reduction(type: str, function: Callable[..., Any]) -> None:
    def infer(ctx: ShapeContext) -> TensorType:
        return TensorType(_reduced_dtype(ctx, ctx.input("X").dtype), decide(_reduced, ctx))

    def kernel(ctx: ExecutionContext) -> Array:
        x = ctx.input("X")
        if type == "reduce_mean" and x.dtype.kind != "f":
            raise UnsupportedError("no kernel for reduce_mean of integers")
        dtype = np.dtype(_reduced_dtype(ctx, x.dtype.name))
        return np.asarray(
            function(x.astype(dtype, copy=False), _reduced_axes(ctx), keepdims=bool(ctx.attr("keep_dim"))), dtype
        )

    attrs = {"dim": [0], "keep_dim": False, "reduce_all": False, "in_dtype": -1, "out_dtype": -1}
    register(OpInfo(type, ("X",), ("Out",), attrs, infer=infer, kernel=kernel))


def _norm_axes(ctx: OpContext) -> tuple[int, ...]:
    rank = len(ctx.shape("X"))
    return tuple(range(rank)) if ctx.attr("asvector") or not rank else (positive_axis(ctx.attr("axis"), rank),)


def _norm_shape(ctx: OpContext) -> Shape:
    return _collapsed(ctx.shape("X"), _norm_axes(ctx), ctx.attr("keepdim"))


def _p_norm(ctx: ExecutionContext) -> Array:
    x, axes = ctx.input("X"), _norm_axes(ctx)
    vectors, axis = (x, axes[0]) if len(axes) == 1 else (x.ravel(), 0)
    return np.asarray(np.linalg.norm(vectors, ctx.attr("porder"), axis), x.dtype).reshape(_norm_shape(ctx))


def _searched(ctx: OpContext) -> Shape:
    shape = ctx.shape("X")
    axes = range(len(shape)) if ctx.attr("flatten") else [positive_axis(ctx.attr("axis"), len(shape))]
    return _collapsed(shape, tuple(axes), ctx.attr("keepdims"))


def _search(type: str, function: Callable[..., Any]) -> None:
    def dtype(ctx: OpContext) -> str:
        return DTYPES.get(ctx.attr("dtype"), "int64")

    def kernel(ctx: ExecutionContext) -> Array:
        positions = function(ctx.input("X"), None if ctx.attr("flatten") else ctx.attr("axis"))
        return np.asarray(positions, dtype(ctx)).reshape(_searched(ctx))

    attrs = {"axis": 0, "keepdims": False, "flatten": False, "dtype": 3}
    register(
        OpInfo(
            type,
            ("X",),
            ("Out",),
            attrs,
            infer=lambda ctx: TensorType(dtype(ctx), decide(_searched, ctx)),
            kernel=kernel,
            traits=(ROWWISE,),
            axis_attr="axis",
        )
    )


def _accumulated(ctx: OpContext) -> Shape:
    return (product(ctx.shape("X")),) if ctx.attr("flatten") else ctx.shape("X")


def _cumsum(ctx: ExecutionContext) -> Array:
    x, direction = ctx.input("X").reshape(_accumulated(ctx)), -1 if ctx.attr("reverse") else 1
    axis = positive_axis(ctx.attr("axis"), x.ndim)
    terms = np.atleast_1d(x).swapaxes(0, axis)[::direction]
    if ctx.attr("exclusive") and x.size != 1:  # Paddle copies a tensor of one element.
        terms = np.concatenate([np.zeros_like(terms[:1]), terms[:-1]])
    return np.asarray(terms.cumsum(0, x.dtype))[::direction].swapaxes(0, axis).reshape(x.shape)


def _top_shape(ctx: OpContext) -> Shape:
    shape = ctx.shape("X")
    return replace_axis(shape, positive_axis(ctx.attr("axis"), len(shape)), ctx.single_int("k"))


def _infer_top_k(ctx: ShapeContext) -> Inferred:
    x, shape = ctx.input("X"), decide(_top_shape, ctx)
    return {"Out": TensorType(x.dtype, shape), "Indices": TensorType("int64", shape, x.lod)}


def _top_k(ctx: ExecutionContext) -> Computed:
    x, axis = ctx.input("X"), ctx.attr("axis")
    if not ctx.attr("sorted"):
        raise UnsupportedError("an unsorted top_k_v2 has no defined order")
    order = np.argsort(-x if ctx.attr("largest") else x, axis, "stable").take(range(_top_shape(ctx)[axis]), axis)
    return {"Out": np.take_along_axis(x, order, axis), "Indices": Tensor(order.astype(np.int64), ctx.lod("X"))}


_reduction("reduce_all", np.all)
_reduction("reduce_any", np.any)
_reduction("reduce_max", np.max)
_reduction("reduce_mean", np.mean)
_reduction("reduce_min", np.min)
_reduction("reduce_prod", np.prod)
_reduction("reduce_sum", np.sum)
_search("arg_max", np.argmax)
_search("arg_min", np.argmin)
register(
    OpInfo("mean", ("X",), ("Out",), infer=shaped(lambda ctx: ()), kernel=lambda ctx: np.asarray(ctx.input("X").mean()))
)
register(
    OpInfo(
        "p_norm",
        ("X",),
        ("Out",),
        {"porder": 2.0, "axis": -1, "epsilon": float32(1e-12), "keepdim": False, "asvector": False},
        infer=shaped(_norm_shape),
        kernel=_p_norm,
    )
)
register(
    OpInfo(
        "cumsum",
        ("X",),
        ("Out",),
        {"axis": -1, "flatten": False, "exclusive": False, "reverse": False},
        infer=shaped(_accumulated),
        kernel=_cumsum,
        axis_attr="axis",
        lod_from="X",
    )
)
register(
    OpInfo(
        "top_k_v2",
        ("X", "K"),
        ("Out", "Indices"),
        {"k": 1, "axis": -1, "largest": True, "sorted": True},
        infer=_infer_top_k,
        kernel=_top_k,
        traits=(DISCONTINUOUS,),
        overrides={"k": ("K",)},
        axis_attr="axis",
        lod_from="X",
    )
)
