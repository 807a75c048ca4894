"""Reads operands. Those that a ProgramDesc has as attributes become attributes again."""

from typing import Any

import numpy as np

from ....ir import DTYPES, Op, Slots, Value
from ....ops import attr, fill_value
from ....ops.creation import literal_values
from ..forms import DropoutState, Ints, Number, Operand, Tensors
from .reader import Reader

_UNKNOWN = -1  # What the attribute holds for an element that a tensor gives.


def read_operand(reader: Reader, operand: Operand, id: int, inputs: Slots, attrs: dict[str, Any]) -> bool:
    """Add an operand to `inputs` or `attrs`. False if the graph's op cannot take it."""
    values = reader.values(id)
    match operand:
        case Tensors(slot, is_list):
            if values:
                inputs[slot] = values
            return not values or is_list == reader.is_list(id)
        case Ints():
            return bool(values) and _read_ints(reader, operand, values, reader.is_list(id), inputs, attrs)
        case Number():
            return len(values) == 1 and _read_number(reader, operand, values[0], inputs, attrs)
        case DropoutState():
            state = reader.producers.get(values[0]) if values else None
            if state is None or state.type != "builtin.parameter":
                return False
            reader.absorbed.add(state)
            return True


def absorb_bias_reshape(reader: Reader, op: Op) -> None:
    """add(x, reshape(bias, [1, -1, 1, 1])) -> elementwise_add(x, bias, axis=1), and the like"""
    x, reshape = op.input("X"), reader.producers.get(op.input("Y"))
    if reshape is None or reshape.type != "reshape2" or len(reshape.reads) != 1:
        return
    bias, shape = reshape.input("X"), attr(reshape, "shape")
    axes = [axis for axis, size in enumerate(shape) if size != 1]
    is_vector = bias.persistable and not reader.may_change(bias) and bias.declared and bias.declared.rank == 1
    if is_vector and len(axes) == 1 and shape[axes[0]] and x.declared and x.declared.rank == len(shape) > 1:
        op.inputs["Y"], op.attrs = [bias], {**op.attrs, "axis": axes[0]}
        reader.absorbed.add(reshape)


def _read_number(reader: Reader, operand: Number, value: Value, inputs: Slots, attrs: dict[str, Any]) -> bool:
    numbers = constant_numbers(reader, value)
    if numbers is not None and len(numbers) == 1:
        attrs[operand.attr] = float(numbers[0]) if "float" in operand.dtype else int(numbers[0])
        reader.absorbed.add(reader.producers[value])
        return True
    if operand.whole:
        inputs[operand.whole] = [value]
    return bool(operand.whole)


def _read_ints(
    reader: Reader, operand: Ints, values: list[Value], is_list: bool, inputs: Slots, attrs: dict[str, Any]
) -> bool:
    if not is_list:
        whole, producer = values[0], reader.producers.get(values[0])
        if producer and (numbers := constant_numbers(reader, whole)) is not None:
            attrs[operand.attr] = [int(number) for number in numbers]
            reader.absorbed.add(producer)
            return True
        if operand.each and producer and producer.type == "stack" and _are_numbers(reader, producer.reads):
            values = producer.reads
            reader.absorbed.add(producer)
        elif operand.whole:
            inputs[operand.whole] = [whole]
            return True
    if not operand.each or not _are_numbers(reader, values):
        return False
    inputs[operand.each] = values
    attrs[operand.attr] = [int((constant_numbers(reader, value) or [_UNKNOWN])[0]) for value in values]
    return True


def _are_numbers(reader: Reader, values: list[Value]) -> bool:
    return all(each.declared and each.declared.shape in ((), (1,)) and not reader.may_change(each) for each in values)


def constant_numbers(reader: Reader, value: Value) -> list[Any] | None:
    """The elements of a list of literals, or of a single filled number."""
    op = reader.producers.get(value)
    if op is None or op.type not in ("fill_constant", "assign_value") or op.reads:
        return None
    if op.type == "assign_value":
        return literal_values(op)
    dtype = DTYPES.get(attr(op, "dtype"))
    if attr(op, "shape") not in ([], [1]) or dtype not in ("bool", "int32", "int64", "float32", "float64"):
        return None
    with np.errstate(all="ignore"):
        return [np.float64(fill_value(op)).astype(dtype).item()]
