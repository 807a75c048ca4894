"""Reads blocks, and the ops that give a program its structure.

In the graph, what a loop carries and what an `if` gives are variables of the outer block, which the inner block
assigns to at its end. An outer value that an inner op overwrites is carried in the same way.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ....ir import Op, TensorType, Value
from ....ops.build import holder
from ....ops.control import OVERWRITES_OUTER
from ....ops.traits import COMPARISON
from ...format import MalformedError
from ..attributes import LAYER_PATH, SPELLING_ONLY
from ..document import Json, block_of, operand_ids, overwritten_ids
from ..origins import Else, Translated
from ..types import TENSOR
from .operands import constant_numbers
from .ops import add_op, attributes_of, read_op, read_shape64, remaining_attrs
from .reader import Cell, Reader, is_variable


def read_root(reader: Reader, program: Json) -> None:
    (region,) = program["regions"]
    ops = block_of(region)["ops"]
    reader.graph.taken_names.update(_given_name(json) for json in ops if json["#"] in ("p", "1.data", "1.fetch"))
    _read_ops(reader, ops)


def _read_ops(reader: Reader, ops: list[Json]) -> None:
    for json in ops:
        _READERS.get(json["#"], read_op)(reader, json)


# The interface and the weights


def _given_name(json: Json) -> str:
    name = json["A"][3] if json["#"] == "p" else attributes_of(json)["name"]
    if not name.encode():
        raise MalformedError("an input, an output or a weight has no name")
    return str(name)


def _give_name(reader: Reader, value: Value, json: Json) -> None:
    name = _given_name(json)
    if reader.block is not reader.graph.root:
        raise MalformedError(f"{name} is an input, an output or a weight, but is not in the top block")
    if reader.named.setdefault(name, value) is not value:
        raise MalformedError(f"two of its inputs, outputs or weights have the name {name}")
    value.name = value.source_name = name


def _parameter(reader: Reader, json: Json) -> None:
    is_persistable = json["OA"][0]
    if not is_persistable:
        return read_op(reader, json)
    (value,) = reader.define(json["O"], "parameter")
    _give_name(reader, value, json)
    value.persistable, reader.definitions[value] = True, json


def _data(reader: Reader, json: Json) -> None:
    (value,) = reader.define(json["O"][0], "data")
    _give_name(reader, value, json)
    op = reader.emit("feed", {"X": [holder(reader.graph, "feed")]}, value, {"col": next(reader.feed_columns)})
    op.origin = Translated(json)


def _fetch(reader: Reader, json: Json) -> None:
    (id,), column = operand_ids(json), attributes_of(json)["col"]
    value = reader.value(id)
    if reader.named.get(value.name) is value and value.name != _given_name(json):  # A value has only one name.
        value, source = reader.new_value_like("fetch", value), value
        reader.assign(value, source)
    _give_name(reader, value, json)
    op = reader.emit("fetch", {"X": [value]}, holder(reader.graph, "fetch"), {"col": int(column)})
    op.origin = Translated(json)


# Lists, copies and tensor arrays


def _combine(reader: Reader, json: Json) -> None:
    reader.bind(json["O"][0]["%"], [reader.cell(id) for id in operand_ids(json)])


def _unpack(reader: Reader, json: Json) -> None:
    elements = reader.cells[json["I"][0]["%"]]
    if not isinstance(elements, list):
        raise MalformedError("an op unpacks a value that is no list")
    if json["#"] == "0.slice":
        elements = [elements[attributes_of(json)["index"]]]
    for result, cell in zip(json["O"], elements, strict=True):
        reader.bind(result["%"], cell)


def _assign(reader: Reader, json: Json) -> None:
    source = reader.value(json["I"][0]["%"])
    if attributes_of(json).get(LAYER_PATH) != SPELLING_ONLY or reader.may_change(source):
        return read_op(reader, json)
    reader.bind(json["O"][0]["%"], Cell(source))


def _assign_out(reader: Reader, json: Json) -> None:
    source, target = operand_ids(json)
    value, cell = reader.value(source), reader.cell(target)
    if is_variable(cell.value) or reader.may_change(value):
        reader.assign(reader.overwrite(cell, json["O"][0], "assign"), value)
    else:
        cell.value = value
        reader.bind(json["O"][0]["%"], cell)


def _create_array(reader: Reader, json: Json) -> None:
    (array,) = reader.define(json["O"][0], "array")
    reader.definitions[array] = json


def _array_write(reader: Reader, json: Json) -> None:
    array, element, index = operand_ids(json)
    inputs, attrs = {"X": [reader.value(element)], "I": [reader.value(index)]}, attributes_of(json)
    op = Op("write_to_array", inputs, {"Out": [reader.value(array)]}, remaining_attrs("", attrs), reader.block)
    op.origin = Translated(json)
    add_op(reader, op)
    reader.bind(json["O"][0]["%"], reader.cells[array])


def _array_element(reader: Reader, json: Json) -> None:
    """array[-1] -> read_from_array(array, len(array) - 1), and the like"""
    array, start = map(reader.value, operand_ids(json))
    numbers = constant_numbers(reader, start)
    if numbers is None or len(numbers) != 1 or numbers[0] >= 0 or start.declared != TensorType("int64", (1,)):
        return read_op(reader, json)
    reader.absorbed.add(reader.producers[start])
    length, index = (reader.new_value_like(f"{array.name}.{role}", start) for role in ("length", "index"))
    reader.emit("lod_array_length", {"X": [array]}, length)
    reader.emit("scale", {"X": [length]}, index, {"bias": float(numbers[0])})
    reader.emit("read_from_array", {"X": [array], "I": [index]}, reader.define(json["O"][0], "array_read")[0])


# Control flow


def _while(reader: Reader, json: Json) -> None:
    (region,), (condition, *initial) = json["regions"], operand_ids(json)
    body = block_of(region)
    *ops, end = body["ops"]
    if any(each["TT"]["#"] != TENSOR for each in body["args"]) or end["#"] != "2.yield":
        return read_op(reader, json)
    more = _start_condition(reader, reader.value(condition))
    variables = [reader.new_value(f"while.{each['%']}", each["TT"]) for each in json["O"]]
    for variable, id in zip(variables, initial, strict=True):
        reader.assign(variable, reader.value(id))
    cells = _overwritten_cells(reader, json)
    carried = [reader.new_value_like(f"{cell.value.name}.carried", cell.value) for cell in cells]
    for variable, cell in zip(carried, cells):
        reader.absorbed.add(reader.assign(variable, cell.value))
        cell.value = variable
    op = _control_op(reader, json, "while", {"Condition": [more]}, {OVERWRITES_OUTER: True} if cells else {})
    with _inside(reader, op):
        for argument, variable in zip(body["args"], variables, strict=True):
            reader.bind(argument["#"], Cell(variable))
        _read_ops(reader, ops)
        sources = [*map(reader.value, operand_ids(end)), *(cell.value for cell in cells)]
        updates = _assign_all(reader, [more, *variables, *carried], sources)
        reader.absorbed.update(op for op in updates if op.output("Out") in carried)
    for result, variable in zip(json["O"], variables):
        reader.bind(result["%"], Cell(variable))
    for variable, cell in zip(carried, cells):
        cell.value = variable


def _start_condition(reader: Reader, first: Value) -> Value:
    """The variable that a loop tests. As in a ProgramDesc, the first test writes it, and so is never folded away."""
    more, test = reader.new_value_like("while.condition", first), reader.producers.get(first)
    is_comparison = test and test.block is reader.block and test.is_a(COMPARISON)
    if test and is_comparison and not any(map(reader.may_change, test.reads)):
        reader.absorbed.add(test)
        inputs = {slot: list(values) for slot, values in test.inputs.items()}
        reader.emit(test.type, inputs, more, test.attrs).origin = test.origin
    else:
        reader.assign(more, first)
    return more


def _if(reader: Reader, json: Json) -> None:
    branches = [block_of(region)["ops"] for region in json["regions"]]
    if len(branches) != 2 or any(each["TT"]["#"] != TENSOR for each in json["O"]):
        return read_op(reader, json)
    condition, cells = reader.value(json["I"][0]["%"]), _overwritten_cells(reader, json)
    before = [cell.value for cell in cells]
    results = [reader.new_value(f"if.{each['%']}", each["TT"]) for each in json["O"]]
    merged = [reader.new_value_like(f"{value.name}.merged", value) for value in before]
    opposite = reader.new_value_like("if.not", condition)
    reader.emit("logical_not", {"X": [condition]}, opposite)
    then = None
    for taken, ops in zip((condition, opposite), branches):
        op = _control_op(reader, json, "conditional_block", {"Cond": [taken]}, {"is_scalar_condition": True})
        op.origin, then = Else(then) if then else op.origin, op
        for cell, value in zip(cells, before):
            cell.value = value
        with _inside(reader, op):
            _read_ops(reader, [each for each in ops if each["#"] != "2.yield"])
            given = [reader.value(id) for each in ops if each["#"] == "2.yield" for id in operand_ids(each)]
            _assign_all(reader, results + merged, given + [cell.value for cell in cells])
    for result, variable in zip(json["O"], results):
        reader.bind(result["%"], Cell(variable))
    for variable, cell in zip(merged, cells):
        cell.value = variable


def _control_op(reader: Reader, json: Json, type: str, inputs: dict[str, list[Value]], attrs: Json) -> Op:
    op = Op(type, inputs, {}, attrs | remaining_attrs(type, attributes_of(json)), reader.block)
    op.origin = Translated(json)
    add_op(reader, op)
    return op


@contextmanager
def _inside(reader: Reader, owner: Op) -> Iterator[None]:
    """Read into a new block of `owner`. The ids that it defines end with it."""
    outer_count, reader.block = len(reader.cells), reader.new_block(owner)
    yield
    reader.block = owner.block
    while len(reader.cells) > outer_count:
        reader.cells.popitem()


def _overwritten_cells(reader: Reader, json: Json) -> list[Cell]:
    """The outer tensors that the regions of an op overwrite. Weights and arrays are variables already."""
    cells = dict.fromkeys(cell for id in overwritten_ids(json) if isinstance(cell := reader.cells.get(id), Cell))
    return [cell for cell in cells if not is_variable(cell.value)]


def _assign_all(reader: Reader, targets: list[Value], sources: list[Value]) -> list[Op]:
    """Assign as if at one moment. A source that is also a target is copied first."""
    pairs = [(target, source) for target, source in zip(targets, sources, strict=True) if target is not source]
    changing = {target for target, _ in pairs}
    saved = {source: reader.new_value_like(f"{source.name}.old", source) for _, source in pairs if source in changing}
    for source, copy in saved.items():
        # The copy is never written to a file, so it claims no sizes.
        copy.declared = copy.declared and copy.declared._replace(shape=(-1,) * copy.declared.rank)
        reader.assign(copy, source)
    return [reader.assign(target, saved.get(source, source)) for target, source in pairs]


_READERS: dict[str, Callable[[Reader, Json], None]] = {
    "p": _parameter,
    "0.combine": _combine,
    "0.slice": _unpack,
    "0.split": _unpack,
    "1.array_write_": _array_write,
    "1.assign": _assign,
    "1.assign_out_": _assign_out,
    "1.create_array": _create_array,
    "1.data": _data,
    "1.fetch": _fetch,
    "1.if": _if,
    "1.shape64": read_shape64,
    "1.slice_array_dense": _array_element,
    "1.while": _while,
}
