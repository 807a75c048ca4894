"""Gives a recurrence's operands one batch size. The ops of a step broadcast a batch of 1, and fused ops do not."""

from collections.abc import Sequence
from functools import partial, reduce

from graphopt.ir import Value

from ..build import Builder


def common_batch(build: Builder, operands: Sequence[tuple[Value, int]]) -> list[Value]:
    """Broadcast each (value, batch axis) to the largest batch, unless it is known to have that size already."""
    by_size = {value.type.dims[axis]: (value, axis) for value, axis in reversed(operands) if value.type.dims[axis] != 1}
    if not by_size:
        return [value for value, _ in operands]
    batch = reduce(partial(build.arithmetic, "max"), [build.size(*each) for each in by_size.values()])

    def widened(value: Value, axis: int) -> Value:
        if [value.type.dims[axis]] == list(by_size):
            return value
        return build.expand(value, *(batch if each == axis else -1 for each in range(value.type.rank)))

    return [widened(*operand) for operand in operands]
