"""Finds the one tensor that holds the inputs, or the results, of all unrolled steps."""

from collections.abc import Sequence
from itertools import pairwise

from graphopt.ir import Op, Value
from graphopt.ops import BOOKKEEPING, axis_of, info_of, result
from graphopt.rewrite import Refusal, Rewriter

from ..build import Builder
from ..series import Series
from .lifting import lift, varying_operands, window
from .views import known_producer, pick_of, unviewed

_DEEPEST_LIFT = 16  # ops


def series_of(build: Builder, values: Sequence[Value], depth: int = _DEEPEST_LIFT) -> Series | None:
    """The values as a part of one tensor, or as the same ops applied to such parts."""
    series = _picked(build, values) or (_lifted(build, [unviewed(each) for each in values], depth) if depth else None)
    return series and series.shaped(build, values[0].type.dims)


def _picked(build: Builder, values: Sequence[Value]) -> Series | None:
    first = pick_of(values[0])
    picks = [pick for value in values if first and (pick := pick_of(value)) and pick[:2] == first[:2]]
    strides = {later.position - earlier.position for earlier, later in pairwise(picks)}
    if first is None or len(picks) != len(values) or len(strides) != 1:
        return None
    return window(build, first, strides.pop(), len(values), lambda: build.literal([len(values)]))


def _lifted(build: Builder, values: Sequence[Value], depth: int) -> Series | None:
    ops = [op for value in values if (op := known_producer(value)) and value is result(op)]
    varying = varying_operands(ops[0]) if len(ops) == len(values) else None
    if varying is None or any(_form(op) != _form(ops[0]) for op in ops):
        return None
    series: dict[Value, Series] = {}
    columns = {operands[0]: operands for operands in zip(*(op.reads for op in ops))}
    if len(columns) != len(ops[0].reads):
        return None
    for first, operands in columns.items():
        if len(set(operands)) == 1 and not first.is_state and ops[0].type != "concat":
            continue
        found = series_of(build, operands, depth - 1) if first in varying else None
        if found is None:
            return None
        series[first] = found
    return lift(build, ops[0], series, lambda value: value) if series else None


def _form(op: Op) -> object:
    """A key that is equal for ops that do the same to operands of the same shapes."""
    attrs = {name: value for name, value in op.attrs.items() if name not in BOOKKEEPING or name == "is_test"}
    return op.type, attrs, [(slot, [each.type.shape for each in values]) for slot, values in op.inputs.items()]


def time_axis(op: Op) -> int | None:
    """The axis along which `op` stacks its inputs as steps, if it does."""
    if op.type not in ("stack", "concat") or not info_of(op) or len(op.reads) < 2:
        return None
    axis = axis_of(op)
    if axis is None or any(value.type.shape is None for value in (*op.reads, result(op))):
        return None
    axis %= result(op).type.rank
    return axis if op.type == "stack" or all(value.type.dims[axis] == 1 for value in op.reads) else None


def replace_stack(build: Builder, op: Op, series: Series) -> None:
    """Replace a stack or a concat of steps."""
    time, dims = time_axis(op), result(op).type.dims
    if time is None:
        raise Refusal("the steps are not stacked")
    series.shaped(build, dims[:time] + dims[time + 1 :]).replace(build, result(op), time)


def restack(op: Op, rewrite: Rewriter) -> None:
    """stack(f(h[0]), f(h[1]), ...) -> f(h)"""
    build = Builder(rewrite)
    if time_axis(op) is not None and (series := series_of(build, op.reads)):
        replace_stack(build, op, series)
