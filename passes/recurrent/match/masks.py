"""Proves that a step's mask says "this step lies within the row's length"."""

from graphopt.ir import Dim, Op, Value
from graphopt.ops import aligned_shapes, attr, broadcast_axis, main_input, result, traits
from graphopt.rewrite import Refusal, constant_of, require

from ..shapes import without_units
from .columns import Span
from .views import ScalarReader, is_trivial_view, known_producer, pick_of, static_scalar, unviewed

NOT_A_LENGTH = "the state is held by a mask that is not made from sequence lengths"
_COMPARISONS = {"less_than": "XY", "greater_than": "YX"}  # The slots of the smaller operand and the larger.


def read_mask(span: Span, scalar: ScalarReader = static_scalar) -> tuple[Value, Dim]:
    """Read a mask as `position < lengths`, and return the lengths and the position."""
    mask = _column(span)
    op = known_producer(mask)
    if op and op.type in _COMPARISONS:
        position, lengths = map(op.input, _COMPARISONS[op.type])
        if (index := scalar(position, op)) is not None and _are_lengths(lengths):
            return unviewed(lengths), index
    if pick := pick_of(mask, scalar):
        tensor, axis, index = pick[:3]
        while (op := known_producer(tensor)) and tensor.type.shape and (source := op.optional_input("X")):
            dims = tensor.type.dims
            if op.type == "sequence_mask" and axis == len(dims) - 1 and _are_lengths(source):
                return unviewed(source), index
            if op.type in _COMPARISONS:
                return _compared_with_range(op, axis), index
            if op.type in traits.TRANSPOSE and len(without_units(dims)) <= 2:
                axis = attr(op, "axis")[axis] % len(dims)
            elif op.type in traits.FLIP and [each % len(dims) for each in attr(op, "axis")] == [axis]:
                index = dims[axis] - 1 - index
            elif is_trivial_view(op) and dims[axis] != 1:
                wide = [each for each, dim in enumerate(source.type.dims) if dim != 1]
                axis = wide[len(without_units(dims[:axis]))]
            elif op.type != "cast":
                break
            tensor = source
    raise Refusal(NOT_A_LENGTH)


def _compared_with_range(op: Op, axis: int) -> Value:
    """The lengths of arange(steps) < lengths[:, None], in which the steps lie along `axis`."""
    positions, lengths = map(op.input, _COMPARISONS[op.type])
    steps, rows = aligned_shapes(positions.type.dims, lengths.type.dims, broadcast_axis(op))
    numbers = unviewed(positions)
    counted = numbers.made_by("range")
    if counted:
        counts = [static_scalar(counted.input(slot)) for slot in ("Start", "Step")] == [0, 1]
    else:
        data = constant_of(numbers)
        counts = data is not None and data.ravel().tolist() == list(range(data.size))
    require(
        counts and without_units(steps) == (steps[axis],) and rows[axis] == 1 and _are_lengths(lengths), NOT_A_LENGTH
    )
    return unviewed(lengths)


def _are_lengths(value: Value) -> bool:
    type = value.type
    is_vector = type.shape is not None and len(without_units(type.shape)) <= 1
    return is_vector and type.dtype in ("int32", "int64") and not value.is_state


def _column(span: Span) -> Value:
    """The mask before it was cast, or spread over the columns of the state."""
    mask, is_column = span.value, span.width == 1
    while op := known_producer(mask):
        if _spreads_column(op):
            is_column = True
        elif op.type != "cast" and not is_trivial_view(op):
            break
        mask = main_input(op)
    require(is_column, NOT_A_LENGTH)
    return mask


def _spreads_column(op: Op) -> bool:
    """Whether an op repeats a single column, and keeps each row's mask with its row."""
    shape = main_input(op).type.shape if op.type in traits.REPEAT else None
    if not shape or shape[-1] != 1:
        return False
    # A broadcast can repeat only a single row. Tiling may repeat several, so its rows must be unchanged.
    return op.is_a("expand_v2", "expand_as_v2") or shape[:-1] == result(op).type.dims[:-1]
