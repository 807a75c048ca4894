"""Writes operands. Those that the graph has as attributes become constants again."""

from collections.abc import Mapping
from typing import Any

from ....ir import DTYPE_CODES, Op, TensorType, Value, declaration
from ....ops import broadcast_axis, get
from ....ops.common import float32
from ..attributes import CPU_PLACE, named
from ..document import ABSENT, Json
from ..forms import DropoutState, Ints, Number, Operand, Tensors
from ..types import write_type
from .writer import Writer

_ON_CPU = named("place", CPU_PLACE, "place")


def write_operand(writer: Writer, operand: Operand, op: Op, attrs: Mapping[str, Any]) -> int:
    match operand:
        case Tensors(slot, is_list):
            values = op.inputs.get(slot)
            return ABSENT if not values else writer.combine(values) if is_list else writer.id_of(values[0])
        case Ints(name, whole, each):
            # A tensor overrides the attribute. Where both slots are filled, the op's own order decides.
            slots = [slot for slot in (each, whole) if slot and op.inputs.get(slot)]
            given = get(op.type).overriding_slot(op, name) if len(slots) > 1 else next(iter(slots), None)
            if given is None:
                return _int_array(writer, attrs[name])
            return _joined(writer, op.inputs[given]) if given == each else writer.id_of(op.input(given))
        case Number(name, dtype, whole):
            if whole and op.inputs.get(whole):
                return writer.id_of(op.input(whole))
            return _number(writer, attrs[name], dtype, op)
        case DropoutState():
            name = f"rnn_{len(writer.parameters)}.dropout_state__non_persistable"
            state = parameter(name, writer.result(write_type(TensorType("uint8", ()))), is_persistable=False)
            writer.parameters.append(state)
            return int(state["O"]["%"])


def parameter(name: str, result: Json, *, is_persistable: bool) -> Json:
    """A frozen parameter, so that `paddle.jit.load` looks for no gradient of it."""
    return {"#": "p", "A": [0, 1, 1, name], "DA": [], "O": result, "OA": [int(is_persistable), 1, 0], "QA": []}


def aligned_operands(writer: Writer, op: Op) -> list[int]:
    """X and Y of an op with an `axis`. JSON broadcasts only as NumPy does, so the shorter one gets more dims."""
    values = [op.input("X"), op.input("Y")]
    ids, types = [writer.id_of(value) for value in values], [declaration(value) for value in values]
    shorter, gap = int(types[1].rank <= types[0].rank), abs(types[0].rank - types[1].rank)
    axis, type = broadcast_axis(op), types[shorter]
    if axis == -1 or not gap or not type.rank:
        return ids
    before = min(axis if axis >= 0 else gap + axis + 1, gap)
    aligned = type._replace(shape=(1,) * before + type.dims + (1,) * (gap - before))
    if type.rank == 1:  # As the exporter writes a bias, which is the form that Paddle fuses into a convolution.
        name, numbers = "1.reshape", [1] * before + [-1] + [1] * (gap - before)
    else:
        name, numbers = "1.unsqueeze", [*range(before), *range(before + type.rank, aligned.rank)]
    ids[shorter] = writer.compute(name, [ids[shorter], _int_array(writer, numbers)], aligned)
    return ids


def _int_array(writer: Writer, numbers: list[int]) -> int:
    attributes = named("value", numbers, "i64[]"), named("dtype", DTYPE_CODES["int64"], "dtype"), _ON_CPU
    return writer.compute("1.full_int_array", (), TensorType("int64", (len(numbers),)), *attributes)


def _number(writer: Writer, number: float, dtype: str, op: Op) -> int:
    if dtype == "float32" and float32(number) != number and declaration(op.writes[0]).dtype != "float32":
        dtype = "float64"
    attributes = named("shape", [1], "intarray"), named("value", number, "f64")
    return writer.compute(
        "1.full", (), TensorType(dtype, (1,)), *attributes, named("dtype", DTYPE_CODES[dtype], "dtype"), _ON_CPU
    )


def _joined(writer: Writer, numbers: list[Value]) -> int:
    """The exporter stacks scalars of one dtype. Paddle takes any other mixture as a list."""
    combined, types = writer.combine(numbers), {declaration(value) for value in numbers}
    if len(types) > 1 or (type := types.pop()).rank:
        return combined
    return writer.compute("1.stack", [combined], TensorType(type.dtype, (len(numbers),)), named("axis", 0, "i32"))
