"""Reads one op that has no block of the graph's: by its row in the table, or else as an opaque op."""

from typing import Any

from ....ir import DTYPE_CODES, Op, Slots, TensorType, Value
from ....ops.unary import GUARD_NAME
from .. import adjustments
from ..attributes import LAYER_PATH, read_attribute, suits
from ..document import Json, full_name, operand_ids, ops_inside, overwritten_operand, results_of
from ..forms import Form
from ..origins import Opaque, Translated, foreign_name, operand_slot, result_slot
from ..table import BY_NAME
from ..types import LIST, NO_TYPE, read_type
from .operands import absorb_bias_reshape, read_operand
from .reader import Cell, Reader

_STATISTICS = {"MeanOut": "Mean", "VarianceOut": "Variance"}  # What `batch_norm_` updates in place.


def read_op(reader: Reader, json: Json) -> None:
    form = BY_NAME.get(json["#"]) or BY_NAME.get(json["#"].removesuffix("_"))
    op = _translate(reader, json, form) if form and "regions" not in json else None
    add_op(reader, op or _opaque(reader, json))


def add_op(reader: Reader, op: Op) -> None:
    op.location = op.attrs.get("op_namescope", "").strip("/") or None
    reader.add(op)


def attributes_of(json: Json) -> dict[str, Any]:
    return {} if json["#"] == "p" else {each["N"]: read_attribute(each["AT"]) for each in json["A"]}


def remaining_attrs(type: str, attributes: dict[str, Any]) -> dict[str, Any]:
    """The graph's attributes for those that the table does not list."""
    attrs = {foreign_name(type, name): value for name, value in attributes.items()}
    if attributes.get(LAYER_PATH) == GUARD_NAME:
        del attrs["op_namescope"]
    return attrs


def read_shape64(reader: Reader, json: Json) -> None:
    """shape64(x) -> cast(shape(x))"""
    (id,), (result,) = operand_ids(json), json["O"]
    source, (wide,) = reader.value(id), reader.define(result, "shape64")
    narrow = reader.new_value(f"shape.{result['%']}", None)
    narrow.declared = (wide.declared or TensorType())._replace(dtype="int32")
    op = Op(
        "shape", {"Input": [source]}, {"Out": [narrow]}, remaining_attrs("shape", attributes_of(json)), reader.block
    )
    op.origin = Translated(json)
    add_op(reader, op)
    reader.emit("cast", {"X": [narrow]}, wide, {"in_dtype": DTYPE_CODES["int32"], "out_dtype": DTYPE_CODES["int64"]})


def _translate(reader: Reader, json: Json, form: Form) -> Op | None:
    """None if the op differs from its row, so that its meaning is not certain."""
    ids, results, attributes = operand_ids(json), json["O"], attributes_of(json)
    if form.type == "assign_value" and ids:  # `assign_value_` overwrites an operand that it does not read.
        filler = reader.producers.get(reader.value(ids.pop()))
        if filler and filler.type == "fill_constant":
            reader.absorbed.add(filler)
    if len(ids) != len(form.operands) or len(results) != len(form.results):
        return None
    if any(slot.is_list != (result["TT"]["#"] == LIST) for slot, result in zip(form.results, results)):
        return None
    if not all(suits(attributes.get(each.name), each.tag) for each in form.attributes):
        return None
    inputs: Slots = {}
    attrs = {**form.implied, **{each.attr: attributes[each.name] for each in form.attributes}}
    if not all(read_operand(reader, operand, id, inputs, attrs) for operand, id in zip(form.operands, ids)):
        return None
    op = Op(form.type, inputs, {}, attrs, reader.block)
    adjusted = form.adjustment.on_read(op, read_type(results[0]["TT"]) or TensorType())
    if adjusted is None:
        return None
    others = {name: value for name, value in attributes.items() if name not in form.json_names}
    op.attrs, op.origin = {**attrs, **adjusted, **remaining_attrs(form.type, others)}, Translated(json)
    if form.adjustment is adjustments.BROADCAST:
        absorb_bias_reshape(reader, op)
    hint = GUARD_NAME if attributes.get(LAYER_PATH) == GUARD_NAME else form.name[2:].rstrip("_")
    for index, ((slot, _), result) in enumerate(zip(form.results, results)):
        if form.name == "1.batch_norm_" and slot in _STATISTICS:
            op.outputs[slot] = list(inputs[_STATISTICS[slot]])
            reader.bind(result["%"], reader.cells[ids[index]])
        elif result["TT"] != NO_TYPE:
            op.outputs[slot] = _define(reader, json, index, hint)
    return op


def _opaque(reader: Reader, json: Json) -> Op:
    ids, type = operand_ids(json), full_name(json)
    if "regions" in json:
        ids += dict.fromkeys(id for inner in ops_inside(json) for id in operand_ids(inner) if id in reader.cells)
    inputs = {operand_slot(index): reader.values(id) for index, id in enumerate(ids)}
    lists = frozenset(index for index, id in enumerate(ids) if reader.is_list(id))
    hint = type.partition(".")[2]
    outputs = {result_slot(index): _define(reader, json, index, hint) for index in range(len(results_of(json)))}
    op = Op(type, inputs, outputs, remaining_attrs(type, attributes_of(json)), reader.block)
    op.origin = Opaque(json, ids, lists)
    return op


def _define(reader: Reader, json: Json, index: int, hint: str) -> list[Value]:
    """The values of one result. If it is an overwritten operand, later readers of that operand get it too."""
    result, position = results_of(json)[index], overwritten_operand(json["#"])
    id = operand_ids(json)[position] if position is not None and index == 0 else None
    cell = None if id is None else reader.cells.get(id)
    if not isinstance(cell, Cell):
        return reader.define(result, hint)
    return [reader.overwrite(cell, result, hint)]
