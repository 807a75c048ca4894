"""Vectorizes over time: turns an op that runs at each step into one op over all steps."""

from collections.abc import Callable, Mapping
from typing import Any

from graphopt.ir import Dim, Expr, Op, Value
from graphopt.ops import TO_THE_END, axis_of, broadcast_axis, get, is_pure, main_input, result, traits, transposes

from ..build import Builder
from ..series import Series
from .views import Pick


def varying_operands(op: Op) -> list[Value] | None:
    """The operands that may differ by step, if the op can take all steps at once along a new first axis."""
    if not is_pure(op) or any(value.type.shape is None for value in (*op.reads, result(op))):
        return None
    if op.type == "lookup_table_v2":
        return [op.input("Ids")]
    if op.type in traits.MATMUL:
        return (
            [op.input("X")]
            if op.input("Y").type.rank == 2 and op.input("X").type.rank >= 2 and not transposes(op)[0]
            else None
        )
    if op.type in traits.BINARY:
        return op.reads if broadcast_axis(op) == -1 else None
    if op.type in traits.POINTWISE or (op.type in traits.ROWWISE and axis_of(op) is not None):
        return op.inputs[get(op.type).inputs[0]]
    return None


def lift(build: Builder, op: Op, series: Mapping[Value, Series], invariant: Callable[[Value], Value]) -> Series:
    """`op` at every step, given the operands that vary. `invariant` maps each other operand to its value."""
    first = next(iter(series.values())).at_source(build)
    axis = axis_of(op)
    rank = (result(op) if axis is None else main_input(op)).type.rank
    # Keeping a batch-major layout saves two transposes, and is safe where no other operand has a batch axis.
    plain = all(each.type.rank <= 1 for each in op.reads if each not in series) or op.type not in traits.BINARY
    along = -1 if axis is None else axis
    same_rank = all(each.type.rank == rank for each in series) or op.type == "lookup_table_v2"
    time = int(first.time == 1 and plain and same_rank and rank >= 2 and along % rank > 0 and len(first.step_shape) > 0)

    def operand(value: Value) -> Value:
        if value not in series:
            return invariant(value)
        steps = series[value].arranged(build, time, first.backward)
        return build.unsqueeze(steps, *range(1, 1 + rank - value.type.rank)) if op.type in traits.BINARY else steps

    changes: dict[str, Any] = {slot: [operand(each) for each in values] for slot, values in op.inputs.items()}
    if axis_attr := get(op.type).axis_attr:
        changes[axis_attr] = along % rank + 1
    lifted = build.rewrite.clone(op, **changes)
    build.producers[result(lifted)] = lifted
    return Series(result(lifted), time, first.backward)


def window(build: Builder, first: Pick, stride: Dim, count: Dim, count_value: Callable[[], Value]) -> Series | None:
    """`count` steps of a tensor, starting at `first` and `stride` apart."""
    tensor, axis, start, is_exact = first
    size = tensor.type.dims[axis]
    if stride not in (1, -1) or tensor.is_state or tensor.kind != "tensor":
        return None
    if isinstance(start, int) and start < 0:  # It counts from the end.
        whole = (start, stride, count) == (-1, -1, size) and (is_exact or isinstance(size, Expr))
        if whole:
            return Series(tensor, axis, True)
        if not isinstance(count, int) or (stride == 1 and start + count > 0):
            return None
        low = start if stride == 1 else start - count + 1
        tail = build.cut(tensor, axis, low, low + count or TO_THE_END)
        return Series(_taken(build, tail, axis, 0, count), axis, stride == -1)
    lowest = start if stride == 1 else start - count + 1
    if not isinstance(lowest, int) or lowest < 0:
        return None
    if (lowest, count) != (0, size):
        tensor = _taken(build, tensor, axis, lowest, count if isinstance(count, int) else count_value())
    return Series(tensor, axis, stride == -1)


def _taken(build: Builder, x: Value, axis: int, start: int, count: int | Value) -> Value:
    """x[start:start + count] along an axis. If `x` is too short, this raises as the steps did. A slice would not."""
    if (start, count) == (0, x.type.dims[axis]):
        return x
    numbers = build.scale(build.arange(build.literal([count]) if isinstance(count, int) else count), 1, start)
    return build.emit("gather", X=x, Index=numbers, axis=axis)
