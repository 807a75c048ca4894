"""Which rows of its inputs an op needs for some rows of its result."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from graphopt.ir import Op, product
from graphopt.ops import (
    aligned_shapes,
    attr,
    axis_of,
    broadcast_axis,
    factor_slots,
    has_overrides,
    result,
    traits,
    transposes,
)

from ..common.linear import Linear
from .cuts import Cut


class Rows(NamedTuple):
    axis: int  # Of the result
    inputs: Mapping[str, int]  # The axis to cut in each slot. Other slots are read whole.
    attrs: Mapping[str, Any] = {}  # Those that change


def rows_of(op: Op, axis: int, cut: Cut) -> Rows | None:
    """How to compute only the cut of an op's result along `axis`. None if rows mix there, or the op is not known."""
    types = [value.type for value in (*op.reads, result(op))]
    if has_overrides(op) or any(each.shape is None or each.lod or each.dtype != "float32" for each in types):
        return None
    out = result(op).type
    if op.type in traits.POINTWISE:
        return Rows(axis, {"X": axis})
    if op.type in traits.BINARY:
        return _broadcast_rows(op, axis, cut)
    if op.type in traits.PRODUCT:
        return _product_rows(op, axis)
    if op.type in traits.TRANSPOSE:
        return Rows(axis, {"X": attr(op, "axis")[axis] % out.rank})
    if op.type == "reshape2":
        return _reshaped_rows(op, axis)
    if op.is_a("softmax", "log_softmax", "layer_norm"):
        along = axis_of(op)
        return Rows(axis, {"X": axis}) if along is not None and axis < along % out.rank else None
    if op.is_a("reduce_mean", "reduce_sum") and attr(op, "keep_dim") and not attr(op, "reduce_all"):
        reduced = [each % out.rank for each in attr(op, "dim")]
        return Rows(axis, {"X": axis}) if reduced and axis not in reduced else None
    return None


def _broadcast_rows(op: Op, axis: int, cut: Cut) -> Rows | None:
    x, y, out = op.input("X").type, op.input("Y").type, result(op).type
    inputs = {}
    for slot, operand, aligned in zip("XY", (x, y), aligned_shapes(x.dims, y.dims, broadcast_axis(op))):
        if aligned[axis] == 1:
            continue
        if aligned[axis] != out.dims[axis] and not cut.suits_broadcasts:
            return None
        gap = out.rank - operand.rank
        if broadcast_axis(op) < -1 or operand.rank == 1:
            return None
        inputs[slot] = axis - (broadcast_axis(op) if gap and broadcast_axis(op) >= 0 else gap)
    return Rows(axis, inputs) if inputs else None


def _product_rows(op: Op, axis: int) -> Rows | None:
    slot, rank = factor_slots(op).input, result(op).type.rank
    if linear := Linear.of(op):
        return Rows(axis, {slot: axis}) if linear.is_pointwise and axis < rank - 1 else None
    if op.type not in traits.MATMUL or transposes(op)[0] or op.input("Y").type.rank < 2:
        return None
    return Rows(axis, {slot: axis}) if axis == rank - 2 and op.input(slot).type.rank == rank else None


def _reshaped_rows(op: Op, axis: int) -> Rows | None:
    """Only where the axis keeps its place, its length, and the number of elements ahead of it."""
    before, after, shape = op.input("X").type.dims, result(op).type.dims, list(attr(op, "shape"))
    if before[axis : axis + 1] != (after[axis],) or product(before[:axis]) != product(after[:axis]):
        return None
    if shape[axis] > 0:
        shape[axis] = 0
    return Rows(axis, {"X": axis}, {"shape": shape})
