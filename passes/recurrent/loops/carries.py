"""Finds loop-carried tensors, which one step passes to the next in a variable or through an array."""

from typing import NamedTuple

from graphopt.ir import Op, Value
from graphopt.ops import is_pure, result
from graphopt.rewrite import require

from ..build import Builder
from .counting import CountedLoop


class Carry(NamedTuple):
    variable: Value
    next: Value  # The value that a step stores for the next one.


def written(loop: CountedLoop, variable: Value) -> Value:
    """What each step puts in a variable, or adds to the end of an array."""
    update = loop.update(variable)
    require(update and update.type in ("assign", "write_to_array"), "the loop updates a variable in place")
    assert update
    if variable.kind == "array":
        first = variable.writers_before(loop.op)
        indexes = [loop.scalar(op.input("I"), op) if op.type == "write_to_array" else None for op in (*first, update)]
        appends = indexes == [*range(len(first)), loop.step + len(first)] and len(variable.writers) == len(first) + 2
        require(appends and len(first) <= 1, "the loop does not append one element to an array at each step")
    value = update.input("X")
    return written(loop, value) if value.is_state and value.writers_before(update) else value


def carry_of(loop: CountedLoop, value: Value) -> Carry | None:
    """The carry whose value from the previous step `value` is, if there is one."""
    if value.is_state:
        return Carry(value, written(loop, value)) if loop.update(value) else None
    read = value.made_by("read_from_array")
    if read is None or read.block is not loop.body or not loop.update(array := read.input("X")):
        return None
    is_previous = loop.scalar(read.input("I"), read) == loop.step and array.writers_before(loop.op)
    return Carry(array, written(loop, array)) if is_previous else None


def initial_of(build: Builder, loop: CountedLoop, variable: Value) -> Value:
    """The value of a variable, or the first element of an array, when the loop starts."""
    writers = variable.writers_before(loop.op)
    require(writers or variable.kind != "array", "an array is read before it is written")
    if not writers or any(value.is_state for value in _data_read(writers[-1])):
        require(variable.kind != "array", "an initial state is a variable that is written more than once")
        return variable
    writer = writers[-1]
    if writer.type in ("assign", "write_to_array"):
        return writer.input("X")
    if not is_pure(writer) or result(writer) is not variable:
        return variable
    # The variable's type is only what all its writes have in common. A copy of this writer has the exact type.
    copy = build.rewrite.clone(writer)
    build.producers[result(copy)] = copy
    return result(copy)


def _data_read(op: Op) -> list[Value]:
    return [op.input("X")] if op.type == "write_to_array" else op.reads
