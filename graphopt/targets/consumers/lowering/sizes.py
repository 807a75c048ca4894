"""Ops whose trouble lies in a size or a rank."""

import numpy as np

from ....ir import Array, Op, Value
from ....ops import attr, has_overrides, result
from ....rewrite import Rewriter, emit_literal, rule
from ..forms import COMPARISONS


def emit_size(rewrite: Rewriter, x: Value, axis: int) -> Value:
    """The size of an axis, as int32[1]."""
    sizes = rewrite.emit("shape", Input=x)
    return rewrite.emit("slice", Input=sizes, axes=[0], starts=[axis], ends=[axis + 1], infer_flags=[1])


def emit_enlarged_size(rewrite: Rewriter, image: Value, factors: Array) -> Value:
    """The sides of a channels-first image, times whole numbers."""
    sizes = rewrite.emit(
        "slice", Input=rewrite.emit("shape", Input=image), axes=[0], starts=[2], ends=[image.type.rank]
    )
    return rewrite.emit("elementwise_mul", X=sizes, Y=emit_literal(rewrite, factors.astype("int32")))


@rule("fill_constant_batch_size_like")
def fill_by_shape(op: Op, rewrite: Rewriter) -> None:
    """Paddle 2.4 and earlier export the first state of an LSTM so."""
    like = op.input("Input")
    if not rewrite.target.lacks(op) or like.type.lod:
        return
    sizes = [emit_literal(rewrite, np.array([size], "int32")) for size in attr(op, "shape")]
    sizes[attr(op, "output_dim_idx")] = emit_size(rewrite, like, attr(op, "input_dim_idx"))
    attrs = {name: attr(op, name) for name in ("dtype", "value", "str_value")}
    shape = rewrite.emit("concat", X=sizes, axis=0)
    rewrite.replace(result(op), rewrite.emit("fill_constant", ShapeTensor=shape, **attrs))


@rule("fill_constant")
def scalar_from_row(op: Op, rewrite: Rewriter) -> None:
    """Paddle Lite has no rank 0. It reads a picked element as a row of one, as Paddle did before 2.5."""
    if rewrite.target.lacks(op) and not attr(op, "shape") and not has_overrides(op) and not result(op).is_state:
        pick = {"axes": [0], "starts": [0], "ends": [1], "infer_flags": [1], "decrease_axis": [0]}
        rewrite.replace(result(op), rewrite.emit("slice", Input=result(rewrite.clone(op, shape=[1])), **pick))


@rule(*COMPARISONS)
def compare_with_row(op: Op, rewrite: Rewriter) -> None:
    scalars = [slot for slot in ("X", "Y") if not op.input(slot).type.rank]
    if rewrite.target.lacks(op) and len(scalars) == 1:
        rewrite.update(op, **{slot: rewrite.emit("reshape2", X=op.input(slot), shape=[1]) for slot in scalars})


@rule("flip")
def flip_by_gather(op: Op, rewrite: Rewriter) -> None:
    x = op.input("X")
    if not rewrite.target.lacks(op):
        return
    zero, one = (emit_literal(rewrite, np.array([number], "int32")) for number in (0, 1))
    for axis in (each % x.type.rank for each in attr(op, "axis")):
        size = emit_size(rewrite, op.input("X"), axis)
        counts = rewrite.emit("range", Start=zero, End=size, Step=one)
        order = rewrite.emit("elementwise_sub", X=rewrite.emit("elementwise_sub", X=size, Y=one), Y=counts)
        x = rewrite.emit("gather", X=x, Index=order, axis=axis)
    rewrite.replace(result(op), x)


RULES = (flip_by_gather, fill_by_shape, scalar_from_row, compare_with_row)
