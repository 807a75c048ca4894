"""Ops that make or use the sequences of a LoD tensor."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir import DTYPES, Array, Dim, Shape, Tensor, TensorType
from ..ir.dims import product, unknown_dim
from .common import computable_dtype, shape_of_rank
from .context import ExecutionContext, OpContext, ShapeContext
from .registry import Inferred, OpInfo, register
from .window import Window, patches

_POOLS: dict[str, Callable[[Array], Any]] = {
    "AVERAGE": lambda rows: rows.mean(0),
    "FIRST": lambda rows: rows[0],
    "LAST": lambda rows: rows[-1],
    "MAX": lambda rows: rows.max(0),
    "SQRT": lambda rows: rows.sum(0) / math.sqrt(len(rows)),
    "SUM": lambda rows: rows.sum(0),
}


def sequence_offsets(tensor: Tensor) -> tuple[int, ...]:
    """Where each innermost sequence starts, and where the last one ends."""
    if not tensor.lod:
        raise ValueError("the input has no LoD")
    return _checked(tensor.lod[-1], len(tensor.data))


def row_spans(ctx: ExecutionContext, slot: str, counts: str) -> list[slice]:
    """Each sequence's rows in an input, by the lengths in the slot `counts`, or else by the input's LoD."""
    tensor = ctx.tensor(slot)
    if ctx.has_input(counts):
        tensor = tensor._replace(lod=(tuple(itertools.accumulate(ctx.ints(counts), initial=0)),))
    return [slice(*span) for span in itertools.pairwise(sequence_offsets(tensor))]


def sequence_count(ctx: OpContext, slot: str) -> Dim:
    """The number of innermost sequences of an input that must have some."""
    return (ctx.sequence_counts(slot) or (unknown_dim(),))[-1]


def _checked(offsets: tuple[int, ...], rows: int) -> tuple[int, ...]:
    if len(offsets) < 2 or offsets[0] != 0 or offsets[-1] != rows or list(offsets) != sorted(offsets):
        raise ValueError(f"the offsets {list(offsets)} do not cut {rows} rows into sequences")
    return offsets


def _infer_sequence_pool(ctx: ShapeContext) -> Inferred:
    x = ctx.input("X")
    shape = x.shape and (sequence_count(ctx, "X"), *x.shape[1:])
    return {"Out": TensorType(x.dtype, shape, x.lod[:-1]), "MaxIndex": TensorType("int32", shape)}


def _sequence_pool(ctx: ExecutionContext) -> Tensor:
    x, pool = ctx.tensor("X"), _POOLS[ctx.attr("pooltype")]
    padding = np.full(x.data.shape[1:], ctx.attr("pad_value"))
    rows = [
        pool(x.data[start:end]) if end > start else padding for start, end in itertools.pairwise(sequence_offsets(x))
    ]
    return Tensor(np.array(rows, x.data.dtype), x.lod[:-1])


def _infer_sequence_mask(ctx: ShapeContext) -> TensorType:
    shape, width = ctx.input("X").shape, ctx.single_int("maxlen")
    width = unknown_dim() if isinstance(width, int) and width < 0 else width
    return TensorType(DTYPES[ctx.attr("out_dtype")], None if shape is None else (*shape, width))


def _sequence_mask(ctx: ExecutionContext) -> Array:
    lengths, width = ctx.input("X"), int(ctx.single_int("maxlen"))
    positions = np.arange(lengths.max() if width < 0 else width)
    return np.asarray(positions < lengths[..., None], computable_dtype(ctx.attr("out_dtype")))


def _infer_lod_reset(ctx: ShapeContext) -> TensorType:
    x = ctx.input("X")
    if not ctx.has_input("Y"):
        counts: Shape = (len(ctx.attr("target_lod")) - 1,)
    elif (y := ctx.input("Y")).lod:
        return TensorType(x.dtype, x.shape, y.lod)
    else:
        counts = (unknown_dim() if y.shape is None else y.size - 1,)
    return TensorType(x.dtype, x.shape, x.lod + counts if ctx.attr("append") else counts)


def _lod_reset(ctx: ExecutionContext) -> Tensor:
    x = ctx.tensor("X")
    if ctx.has_input("Y") and (lod := ctx.lod("Y")):
        _checked(lod[-1], len(x.data))
        return Tensor(x.data, lod)
    if ctx.has_input("Y") and ctx.input("Y").dtype != np.int32:
        raise ValueError("the offsets must be int32")
    offsets = _checked(tuple(map(int, ctx.int_list("target_lod"))), len(x.data))
    return Tensor(x.data, (*x.lod, offsets) if ctx.attr("append") else (offsets,))


def _patch_grid(ctx: OpContext) -> tuple[list[Window], Shape]:
    """The windows of an im2sequence, and how many places each takes."""
    paddings, image = ctx.attr("paddings"), shape_of_rank(ctx, "X", 4)[2:]
    axes = zip(ctx.attr("kernels"), ctx.attr("strides"), paddings[:2], paddings[2:], strict=True)
    windows = [Window(size, stride, 1, before, after) for size, stride, before, after in axes]
    return windows, tuple(window.positions(length) for window, length in zip(windows, image))


def _infer_im2sequence(ctx: ShapeContext) -> TensorType:
    batch, channels, _, _ = shape_of_rank(ctx, "X", 4)
    shape = (batch * product(_patch_grid(ctx)[1]), channels * product(ctx.attr("kernels")))
    return TensorType(ctx.input("X").dtype, shape, (batch,))


def _im2sequence(ctx: ExecutionContext) -> Tensor:
    x, (windows, places) = ctx.input("X"), _patch_grid(ctx)
    steps = int(product(places))
    rows = patches(x.transpose(0, 2, 3, 1), windows, places).transpose(0, 1, 2, 5, 3, 4).reshape(len(x) * steps, -1)
    return Tensor(rows, (tuple(range(0, len(rows) + 1, steps)),))


register(
    OpInfo(
        "sequence_pool",
        ("X",),
        ("Out", "MaxIndex"),
        {"pooltype": "AVERAGE", "pad_value": 0.0, "is_test": False},
        infer=_infer_sequence_pool,
        kernel=_sequence_pool,
        side_outputs=("MaxIndex",),
    )
)
register(
    OpInfo(
        "sequence_mask",
        ("X", "MaxLenTensor"),
        ("Y",),
        {"maxlen": -1, "out_dtype": 3},
        infer=_infer_sequence_mask,
        kernel=_sequence_mask,
        length_inputs=("X",),
        overrides={"maxlen": ("MaxLenTensor",)},
    )
)
register(
    OpInfo(
        "lod_reset",
        ("X", "Y"),
        ("Out",),
        {"target_lod": [], "append": False},
        infer=_infer_lod_reset,
        kernel=_lod_reset,
        overrides={"target_lod": ("Y",)},
        may_alias=True,
    )
)
# `out_stride` applies to the slot Y, which makes the op opaque.
register(
    OpInfo(
        "im2sequence",
        ("X",),
        ("Out",),
        {"kernels": [1, 1], "strides": [1, 1], "paddings": [0] * 4, "out_stride": [1, 1]},
        infer=_infer_im2sequence,
        kernel=_im2sequence,
    )
)
