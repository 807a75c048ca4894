"""Reading through ops that only add or drop axes of size 1, and through ops that take one index of an axis."""

from collections.abc import Callable
from typing import NamedTuple

from graphopt.ir import Dim, Op, Shape, Value
from graphopt.ops import attr, info_of, is_identity, result
from graphopt.ops.traits import VIEW as RESHAPES

_COPIES = ("assign", "dropout", "scale", "cast")
VIEWS = (*_COPIES, *RESHAPES)
ScalarReader = Callable[[Value, Op], Dim | None]  # Gives the integer that an op finds in a value.


def known_producer(value: Value) -> Op | None:
    op = value.producer
    return op if op and info_of(op) else None


def without_units(shape: Shape) -> Shape:
    return tuple(dim for dim in shape if dim != 1)


def is_view(op: Op) -> bool:
    """Whether an op's result is its input X, give or take axes of size 1."""
    if op.type in _COPIES:
        return is_identity(op)
    if op.type not in RESHAPES or op.input("X").type.shape is None or result(op).type.shape is None:
        return False
    before, after = without_units(op.input("X").type.dims), without_units(result(op).type.dims)
    # The number of elements stays, so where all dims but one are equal, that one is too.
    return before == after or (len(before) == len(after) == 2 and before[1] == after[1])


def unviewed(value: Value) -> Value:
    while (op := known_producer(value)) and is_view(op) and value is result(op):
        value = op.input("X")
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
        given = op.optional_input(f"{name.title()}Tensor") or op.optional_input(f"{name.title()}TensorList")
        return scalar(given, op) if given else attr(op, name)[0]

    start, end = bound("starts"), bound("ends")
    return None if start is None or end is None else (start, end)


def pick_of(value: Value, scalar: ScalarReader = static_scalar) -> Pick | None:
    """What `value` is one index of, give or take axes of size 1."""
    value = unviewed(value)
    op = known_producer(value)
    if op is None or not op.reads:
        return None
    tensor = op.input("Input") if op.type == "slice" else op.optional_input("X")
    if tensor is None or not tensor.type.shape:
        return None
    rank = tensor.type.rank
    if op.type in ("unstack", "unbind") or (op.type == "split" and len(op.reads) == 1):
        axis = attr(op, "axis") % rank
        if op.type != "split" or tensor.type.dims[axis] == len(op.writes):
            return Pick(tensor, axis, op.writes.index(value), is_exact=True)
    elif op.type in ("gather", "index_select") and len(op.reads) == 2:
        if (index := scalar(op.input("Index"), op)) is not None:
            return Pick(tensor, attr(op, "axis" if op.type == "gather" else "dim") % rank, index)
    elif cut := bounds(op, scalar):
        start, end = cut
        if end - start == 1 or (start == -1 and isinstance(end, int) and end >= 2**31 - 1):
            return Pick(tensor, attr(op, "axes")[0] % rank, start)
    return None
