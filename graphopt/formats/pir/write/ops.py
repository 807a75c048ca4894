"""Writes one op that has no block: by its row in the table, or as it was read if it is opaque."""

from collections.abc import Collection, Mapping
from typing import Any

from ....errors import BrokenGraphError
from ....ir import Op, Value
from ....ops import BOOKKEEPING, lookup
from ....ops.unary import GUARD_NAME, is_guard
from .. import adjustments
from ..attributes import LAYER_PATH, named
from ..document import ABSENT, Json, overwritten_operand, results_of
from ..forms import Form
from ..origins import Opaque, Translated, foreign_name, operand_slot, result_slot
from ..table import BY_TYPE
from ..types import LIST, NO_TYPE, list_type
from .operands import aligned_operands, write_operand
from .writer import Writer


def write_op(writer: Writer, op: Op, *, in_place: bool = False) -> None:
    info = lookup(op.type)
    defaults = info.attrs if info else {}
    attrs = {**defaults, **op.attrs}
    form = next((each for each in BY_TYPE.get(op.type, ()) if _can_spell(each, op, attrs, defaults)), None)
    if form is None:
        raise BrokenGraphError(f"JSON has no form for this {op.type} op")
    attrs |= form.adjustment.on_write(op)
    if form.adjustment is adjustments.BROADCAST:
        operands = aligned_operands(writer, op)
    else:
        operands = [write_operand(writer, operand, op, attrs) for operand in form.operands]
    outputs = [op.outputs.get(slot, []) for slot, _ in form.results]
    types = [_result_type(writer, values, is_list) for values, (_, is_list) in zip(outputs, form.results)]
    attributes = _listed_attributes(form, op, attrs, writer.version) + other_attributes(op, form.json_names)
    ids = writer.add(form.name + "_" * in_place, operands, types, attributes, original_of(op))
    for id, values, (slot, is_list) in zip(ids, outputs, form.results):
        if is_list:
            writer.bind_list(values, id)
        elif values and not (form.name == "1.batch_norm_" and slot in ("MeanOut", "VarianceOut")):
            writer.bind(values[0], id)


def original_of(op: Op) -> Json | None:
    return op.origin.json if isinstance(op.origin, Translated | Opaque) else None


def other_attributes(op: Op, listed: Collection[str] = ()) -> list[Json]:
    """The attributes that the op was read with, that the table does not list, and that no pass has dropped."""
    original = original_of(op)
    entries = [each for each in original["A"] if each["N"] not in listed] if original else []
    kept = [each for each in entries if foreign_name(op.type, each["N"]) in op.attrs]
    if not is_guard(op):
        return kept
    return [*(each for each in kept if each["N"] != LAYER_PATH), named(LAYER_PATH, GUARD_NAME, "str")]


def _can_spell(form: Form, op: Op, attrs: Mapping[str, Any], defaults: Mapping[str, Any]) -> bool:
    return (
        all(slot in form.slots for slot, values in op.inputs.items() if values)
        and all(attrs[name] == value for name, value in form.implied.items())
        and all(name in form.attrs or name in BOOKKEEPING or attrs[name] == defaults[name] for name in defaults)
        and bool(form.when(op))
    )


def _listed_attributes(form: Form, op: Op, attrs: Mapping[str, Any], version: int) -> list[Json]:
    entries = [named(each.name, attrs[each.attr], each.tag_in(version)) for each in form.attributes]
    original = original_of(op) if form.required else None
    read = {each["N"]: each for each in original["A"]} if original else {}
    for name, (value, tag) in form.required.items():
        entries.append(read[name] if name in read and name not in attrs else named(name, attrs.get(name, value), tag))
    return entries


def _result_type(writer: Writer, values: list[Value], is_list: bool) -> Json:
    if is_list:
        return list_type([writer.type_of(value) for value in values])
    return writer.type_of(values[0]) if values else NO_TYPE


def write_opaque(writer: Writer, op: Op) -> None:
    json, old_ids, lists = op.origin
    slots = [op.inputs[operand_slot(index)] for index in range(len(old_ids))]
    ids = [
        writer.combine(values) if index in lists else writer.id_of(values[0]) if values else ABSENT
        for index, values in enumerate(slots)
    ]
    are_lists = [result["TT"]["#"] == LIST for result in results_of(json)]
    outputs = [op.outputs[result_slot(index)] for index in range(len(are_lists))]
    types = [_result_type(writer, values, is_list) for values, is_list in zip(outputs, are_lists)]
    if json["#"] == "p":
        writer.parameters.append({**json, "O": writer.result(types[0])})
        results = [writer.parameters[-1]["O"]["%"]]
    else:
        results = writer.add(json["#"], ids[: len(json["I"])], types, other_attributes(op), json)
    if "regions" in json:
        writer.ops[-1]["regions"] = _renumbered(writer, json["regions"], dict(zip(old_ids, ids)))
    for id, values, is_list in zip(results, outputs, are_lists):
        if is_list:
            writer.bind_list(values, id)
        elif values[0] not in op.reads:  # An overwritten weight or array keeps its id.
            writer.bind(values[0], id)


def overwritten_by_opaque(op: Op) -> list[Value]:
    """The values that an opaque op may overwrite."""
    json = op.origin.json
    if "regions" in json:
        return op.reads
    position = overwritten_operand(json["#"])
    return [] if position is None else op.inputs[operand_slot(position)]


def _renumbered(writer: Writer, regions: list[Json], ids: dict[int, int]) -> list[Json]:
    """A copy of `regions` whose values have new ids. `ids` gives those of the outer values."""

    def block(old: Json) -> Json:
        arguments = [writer.argument(each["TT"]) for each in old["args"]]
        ids.update((before["#"], after["#"]) for before, after in zip(old["args"], arguments))
        return {**old, "args": arguments, "ops": [op(each) for each in old["ops"]]}

    def op(old: Json) -> Json:
        new = {**old, "I": [{"%": ids.get(each["%"], ABSENT)} for each in old["I"]]}
        new["O"] = [writer.result(each["TT"]) for each in old["O"]]
        ids.update((before["%"], after["%"]) for before, after in zip(old["O"], new["O"]))
        return new | {"regions": _renumbered(writer, old["regions"], ids)} if "regions" in old else new

    return [{**region, "blocks": [block(each) for each in region["blocks"]]} for region in regions]
