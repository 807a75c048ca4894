"""Reading through ops that only add or drop axes of size 1, and through ops that take one index of an axis."""

from collections.abc import Callable
from typing import NamedTuple

from graphopt.ir import Dim, Op, Value
from graphopt.ops import (
    TO_THE_END,
    attr,
    axis_of,
    has_overrides,
    info_of,
    is_identity,
    main_input,
    overriding,
    result,
    traits,
)

from ..shapes import without_units

ScalarReader = Callable[[Value, Op], Dim | None]  # Gives the integer that a value holds when an op reads it.


def known_producer(value: Value) -> Op | None:
    """The op that computes `value`, unless it is opaque."""
    op = value.producer
    return op if op and info_of(op) else None


def is_trivial_view(op: Op) -> bool:
    """Whether an op's result is its first input, ignoring axes of size 1."""
    if op.type not in traits.VIEW:
        return is_identity(op)
    source, output = main_input(op).type.shape, result(op).type.shape
    if source is None or output is None:
        return False
    before, after = without_units(source), without_units(output)
    # The number of elements stays, so where all dims but one are equal, that one is too.
    return before == after or (len(before) == len(after) == 2 and before[1] == after[1])


def unviewed(value: Value) -> Value:
    """Trace `value` back through the ops for which `is_trivial_view` holds."""
    while (op := known_producer(value)) and is_trivial_view(op) and value is result(op):
        value = main_input(op)
    return value


class Pick(NamedTuple):
    """`tensor` at one index of an axis."""

    tensor: Value
    axis: int
    position: Dim
    is_exact: bool = False  # Whether the program fails unless that axis has its inferred size.


def static_scalar(value: Value, _: Op | None = None) -> Dim | None:
    content = value.type.content
    return content[0] if content and len(content) == 1 else None


def bounds(op: Op, scalar: ScalarReader = static_scalar) -> tuple[Dim, Dim] | None:
    """Where a slice along one axis starts and ends."""
    if op.type != "slice" or len(attr(op, "axes")) != 1:
        return None

    def bound(name: str) -> Dim | None:
        given = overriding(op, name)
        return scalar(given[0], op) if given else attr(op, name)[0]

    start, end = bound("starts"), bound("ends")
    return None if start is None or end is None else (start, end)


def pick_of(value: Value, scalar: ScalarReader = static_scalar) -> Pick | None:
    """The tensor, axis and index from which `value` is taken, ignoring axes of size 1."""
    value = unviewed(value)
    op = known_producer(value)
    if op is None or not op.is_a(traits.UNSTACK, traits.GATHER, "split", "slice"):
        return None
    tensor, axis = main_input(op), axis_of(op)
    if not tensor.type.shape:
        return None
    rank = tensor.type.rank
    if axis is not None and op.type in traits.GATHER:
        if (index := scalar(op.input("Index"), op)) is not None:
            return Pick(tensor, axis % rank, index)
    elif axis is not None and not has_overrides(op):
        if op.type in traits.UNSTACK or tensor.type.dims[axis % rank] == len(op.writes):
            return Pick(tensor, axis % rank, op.writes.index(value), is_exact=True)
    elif cut := bounds(op, scalar):
        start, end = cut
        if end - start == 1 or (start == -1 and isinstance(end, int) and end >= TO_THE_END):
            return Pick(tensor, attr(op, "axes")[0] % rank, start)
    return None
