"""Ops that pick elements by their positions."""

import numpy as np

from ..ir import DTYPES, Array, Shape, TensorType
from .accessors import attr
from .common import (
    computable_dtype,
    decide,
    like,
    positive_axis,
    replace_axis,
    rows_of,
    shape_of_rank,
    shaped,
)
from .content import content_array, with_content
from .context import ExecutionContext, OpContext, ShapeContext, UnsupportedError
from .registry import OpInfo, register
from .traits import GATHER, LOOKUP

# They say how a table is stored and updated in distributed training.
_TABLE_TRAINING = (
    "is_sparse", "is_distributed", "remote_prefetch", "trainer_id", "slot", "table_names", "table_class", "epmap",
    "height_sections", "grad_inplace", "entry", "entry_config",
)  # fmt: skip


def _check_range(indices: Array, size: int) -> None:
    if indices.size and not 0 <= indices.min() <= indices.max() < size:
        raise ValueError(f"indices from {indices.min()} to {indices.max()} do not fit the size {size}")


def _gather_axis(ctx: OpContext) -> int:
    axis = ctx.single_int(ctx.info.axis_attr or "")
    return positive_axis(axis, len(ctx.shape("X")))


def _gathered(ctx: OpContext) -> Shape:
    """The index is a scalar, a vector or a column."""
    return replace_axis(ctx.shape("X"), _gather_axis(ctx), *ctx.shape("Index")[:1])


def _infer_gather(ctx: ShapeContext) -> TensorType:
    x, index, type = ctx.input("X"), ctx.input("Index").content, shaped(_gathered)(ctx)
    if x.content and index and all(isinstance(position, int) for position in index):
        return with_content(type, content_array(x).take(list(map(int, index)), _gather_axis(ctx)).flat)
    return type


def _gather(ctx: ExecutionContext) -> Array:
    index = ctx.input("Index")
    if (index < 0).any():
        raise UnsupportedError(f"versions of Paddle disagree on {ctx.op.type} with negative indices")
    x, axis = ctx.input("X"), _gather_axis(ctx)
    _check_range(index, x.shape[axis])
    return x.take(index.ravel(), axis).reshape(_gathered(ctx))


def _gathered_nd(ctx: OpContext) -> Shape:
    *batch, depth = ctx.shape("Index")
    return (*batch, *ctx.shape("X")[int(depth) :])


def _gather_nd(ctx: ExecutionContext) -> Array:
    picked = ctx.input("X")[tuple(np.moveaxis(ctx.input("Index"), -1, 0))]
    return np.broadcast_to(picked, tuple(map(int, _gathered_nd(ctx))))


def _looked_up(ctx: OpContext) -> Shape:
    ids = ctx.shape("Ids")
    if ctx.op.type == "lookup_table":  # Its ids end in an axis of size 1.
        ctx.agree([ids[-1], 1])
        ids = ids[:-1]
    return (*ids, shape_of_rank(ctx, "W", 2)[1])


def _lookup_table(ctx: ExecutionContext) -> Array:
    table, ids, padding = ctx.input("W"), ctx.input("Ids").ravel(), ctx.attr("padding_idx")
    is_padding = (ids == padding) & (padding != -1)
    _check_range(ids[~is_padding], len(table))
    rows = table[np.where(is_padding, 0, ids)]
    rows[is_padding] = 0
    return rows.reshape(_looked_up(ctx))


def _one_hot_shape(ctx: OpContext) -> Shape:
    return (*ctx.shape("X"), ctx.single_int("depth"))


def _one_hot(ctx: ExecutionContext) -> Array:
    x, depth = ctx.input("X"), int(_one_hot_shape(ctx)[-1])
    if not ctx.attr("allow_out_of_range"):
        _check_range(x, depth)
    return np.asarray(x[..., None] == np.arange(depth), computable_dtype(ctx.attr("dtype")))


def _triangle(ctx: ExecutionContext) -> Array:
    return (np.tril if ctx.attr("lower") else np.triu)(ctx.input("X"), ctx.attr("diagonal"))


register(
    OpInfo(
        "gather",
        ("X", "Index", "Axis"),
        ("Out",),
        {"axis": 0},
        ignored_attrs=("overwrite",),
        traits=(GATHER,),
        overrides={"axis": ("Axis",)},
        axis_attr="axis",
        infer=_infer_gather,
        kernel=_gather,
        lod_from="X",
    )
)
register(
    OpInfo(
        "index_select",
        ("X", "Index"),
        ("Out",),
        {"dim": 0},
        infer=_infer_gather,
        kernel=_gather,
        lod_from="X",
        traits=(GATHER,),
        axis_attr="dim",
    )
)
register(OpInfo("gather_nd", ("X", "Index"), ("Out",), infer=shaped(_gathered_nd), kernel=_gather_nd, lod_from="X"))
for _type in ("lookup_table", "lookup_table_v2"):
    register(
        OpInfo(
            _type,
            ("Ids", "W"),
            ("Out",),
            {"padding_idx": -1},
            ignored_attrs=_TABLE_TRAINING,
            infer=shaped(_looked_up, "W"),
            kernel=_lookup_table,
            traits=(LOOKUP,),
            index_limit=rows_of("W"),
            lod_from="Ids",
        )
    )
register(
    OpInfo(
        "one_hot_v2",
        ("X", "depth_tensor"),
        ("Out",),
        {"depth": -1, "dtype": 5, "allow_out_of_range": False},
        infer=lambda ctx: TensorType(DTYPES[ctx.attr("dtype")], decide(_one_hot_shape, ctx)),
        kernel=_one_hot,
        overrides={"depth": ("depth_tensor",)},
        index_limit=lambda op: attr(op, "depth"),
        lod_from="X",
    )
)
register(
    OpInfo("tril_triu", ("X",), ("Out",), {"diagonal": 0, "lower": False}, infer=like(), kernel=_triangle, lod_from="X")
)
