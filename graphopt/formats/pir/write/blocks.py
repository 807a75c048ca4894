"""Writes blocks, and the ops that give a program its structure.

A variable that an inner block writes becomes an argument and a result of the `while`, or a result of the `if`. An
assignment to it then costs nothing: it only says which id the variable has from there on. No counter is overwritten
in place, which is what makes Paddle's constant_folding_pass turn an `nn.RNN` into an endless loop.
"""

from collections.abc import Callable

from ....ir import DTYPE_CODES, Block, Op, Value, common_dims, declaration
from ....ops import attr, is_loop, is_pure
from ....ops.unary import is_guard
from ..attributes import ANY_PLACE, LAYER_PATH, SPELLING_ONLY, named
from ..document import Json
from ..origins import Else, Opaque
from ..types import read_type, write_type
from .operands import parameter
from .ops import original_of, other_attributes, overwritten_by_opaque, write_op, write_opaque
from .writer import Writer


def write_root(writer: Writer) -> list[Json]:
    graph = writer.graph
    for value in graph.values():
        if value.persistable and value.kind not in ("feed", "fetch"):
            _parameter(writer, value)
    _write_ops(writer, graph.root)
    # Paddle loses outputs unless their ops are in the order of their columns.
    fetches = sorted((op for op in graph.root.ops if op.type == "fetch"), key=lambda op: attr(op, "col"))
    for op in fetches:
        _fetch(writer, op)
    return writer.parameters + writer.ops


def _write_ops(writer: Writer, block: Block) -> None:
    for value in block.values:
        if value.kind == "array" and value in writer.definitions and (value.readers or value.writers):
            json = writer.definitions[value]
            attributes = [each for each in json["A"] if each["N"] != LAYER_PATH]
            (writer.ids[value],) = writer.add(json["#"], (), [writer.type_of(value)], attributes, json)
    for op in block.ops:
        if isinstance(op.origin, Opaque):
            write_opaque(writer, op)
        elif op.type != "fetch" and not _only_chooses_else(op):
            _WRITERS.get(op.type, write_op)(writer, op)


# The interface and the weights


def _parameter(writer: Writer, value: Value) -> None:
    result, original = writer.result(writer.type_of(value)), writer.definitions.get(value)
    if original is None:
        writer.parameters.append(parameter(value.name, result, is_persistable=True))
    else:
        writer.parameters.append({**original, "A": [*original["A"][:3], value.name, *original["A"][4:]], "O": result})
    writer.ids[value] = result["%"]


def _with_attributes(op: Op, *entries: Json) -> list[Json]:
    """The attributes that an op was read with, with these in the place of their namesakes."""
    original = original_of(op)
    return list({each["N"]: each for each in (*(original["A"] if original else ()), *entries)}.values())


def _feed(writer: Writer, op: Op) -> None:
    value = op.output("Out")
    type = declaration(value)
    attributes = _with_attributes(op, named("name", value.name, "str"), named("shape", type.dims, "intarray"))
    if original_of(op) is None:
        attributes += [named("dtype", DTYPE_CODES[type.dtype or ""], "dtype"), named("place", ANY_PLACE, "place")]
    (writer.ids[value],) = writer.add("1.data", (), [writer.type_of(value)], attributes, original_of(op))


def _fetch(writer: Writer, op: Op) -> None:
    value = op.input("X")
    id, attributes = writer.id_of(value), (named("name", value.name, "str"), named("col", attr(op, "col"), "i32"))
    original = original_of(op) or {"O": [None], "OA": [named("persistable", [True], "bool[]")]}
    writer.add("1.fetch", [id], [writer.types[id]], _with_attributes(op, *attributes), original)


# Ops that the table cannot describe alone


def _is_widened(shape: Op | None) -> bool:
    """Whether a `shape` op and the cast that follows it are together `shape64`."""
    cast = shape.output("Out").sole_reader if shape and shape.type == "shape" else None
    return bool(cast and cast.type == "cast" and attr(cast, "out_dtype") == DTYPE_CODES["int64"] and not is_guard(cast))


def _shape(writer: Writer, op: Op) -> None:
    if not _is_widened(op):
        return write_op(writer, op)
    result = op.output("Out")
    operands, type = [writer.id_of(op.input("Input"))], write_type(declaration(result)._replace(dtype="int64"))
    (writer.ids[result],) = writer.add("1.shape64", operands, [type], other_attributes(op), original_of(op))


def _cast(writer: Writer, op: Op) -> None:
    if not _is_widened(op.input("X").producer):
        return write_op(writer, op)
    writer.bind(op.output("Out"), writer.id_of(op.input("X")))


def _array_write(writer: Writer, op: Op) -> None:
    array = op.output("Out")
    operands = map(writer.id_of, (array, op.input("X"), op.input("I")))
    writer.add("1.array_write_", operands, [writer.type_of(array)], other_attributes(op), original_of(op))


def _assign(writer: Writer, op: Op) -> None:
    source, target = op.input("X"), op.output("Out")
    if not (target.persistable or _is_carried(target) or _only_saves_for_yield(op)):
        return write_op(writer, op)
    id = writer.id_of(source)
    if not target.persistable and _needs_copy(source, target, op):
        (id,) = writer.add("1.assign", [id], [writer.types[id]], [named(LAYER_PATH, SPELLING_ONLY, "str")])
    writer.bind(target, id)


def _is_carried(value: Value) -> bool:
    return any(each.block is not value.block for each in value.writers)


def _only_saves_for_yield(assign: Op) -> bool:
    """Whether a copy only keeps a loop variable's old value for another. A yield passes them all at once."""
    source, copy = assign.input("X"), assign.output("Out")
    if not _is_carried(source) or copy.is_state or is_guard(assign):
        return False
    return all(each.type == "assign" and _is_carried(each.output("Out")) for each in copy.readers)


def _needs_copy(source: Value, target: Value, assign: Op) -> bool:
    """Whether the two must not share memory, because one of them is overwritten while the other is needed."""
    if _is_overwritten(source):
        return True
    producer = source.producer
    if not _is_overwritten(target) or (producer and _updates_in_place(producer) and target in producer.reads):
        return False
    return not (producer and producer.block is assign.block and source.sole_reader is assign)


def _is_overwritten(value: Value) -> bool:
    return (value.persistable and bool(value.writers)) or any(
        value in overwritten_by_opaque(op) if isinstance(op.origin, Opaque) else _updates_in_place(op, value)
        for op in value.readers
    )


def _updates_in_place(op: Op, value: Value | None = None) -> bool:
    """Whether `op` is `out[:, t] = h` in a loop that carries `out`, and reads it no more. A copy would be slow."""
    if op.type != "set_value" or not is_loop(op.block.owner):
        return False
    variable = op.input("Input")
    if value not in (None, variable) or variable.persistable or op.reads.count(variable) > 1:
        return False
    is_carried = variable.block is not op.block and any(each.block is op.block for each in variable.writers)
    readers = (each.within(op.block) for each in variable.readers)
    return is_carried and all(each is None or each.position <= op.position for each in readers)


# Control flow


def _carried(*owners: Op) -> list[Value]:
    """The outer tensors that the blocks of these ops write."""
    written = dict.fromkeys(value for op in owners for value in op.outputs["Out"])
    return [value for value in written if value.kind == "tensor" and not value.persistable]


def _region(writer: Writer, block: Block | None, yielded: list[Value], arguments: dict[Value, Json]) -> Json:
    outer_ops, outer_ids = writer.ops, {value: writer.ids[value] for value in yielded if value in writer.ids}
    writer.ops = []
    writer.ids.update((value, argument["#"]) for value, argument in arguments.items())
    if block:
        _write_ops(writer, block)
    writer.add("2.yield", map(writer.id_of, yielded), ())
    region, writer.ops = writer.region(writer.ops, list(arguments.values())), outer_ops
    for value in yielded:
        writer.ids.pop(value, None)
    writer.ids.update(outer_ids)
    return region


def _add_control_op(writer: Writer, name: str, op: Op, operands: list[int], results: dict[Value, Json]) -> Json:
    writer.ids.update(zip(results, writer.add(name, operands, results.values(), other_attributes(op))))
    return writer.ops[-1]


def _while(writer: Writer, op: Op) -> None:
    condition = op.input("Condition")
    variables = [value for value in _carried(op) if value is not condition or value.readers != [op]]
    operands = [writer.id_of(value) for value in (condition, *variables)]
    types = {value: _loop_type(writer, value) for value in variables}
    arguments = {value: writer.argument(type) for value, type in types.items()}
    region = _region(writer, op.blocks[0], [condition, *variables], arguments)
    _add_control_op(writer, "1.while", op, operands, types)["regions"] = [region]


def _loop_type(writer: Writer, variable: Value) -> Json:
    """A loop variable's type, which must claim no more than that of its first value."""
    first, declared = read_type(writer.types[writer.id_of(variable)]), declaration(variable)
    if first is None or first.rank != declared.rank:
        return writer.type_of(variable)
    return write_type(declared._replace(shape=common_dims([first.dims, declared.dims])))


def _if(writer: Writer, op: Op) -> None:
    """Both branches are written where the second stands. A pass may have removed either."""
    then = op.origin.then if isinstance(op.origin, Else) and op.origin.then in writer.graph else op
    if op in writer.first_branches:
        return
    results = {value: writer.type_of(value) for value in _carried(then, op) if value.readers}
    condition = writer.id_of(then.input("Cond"))
    blocks = then.blocks[0], None if then is op else op.blocks[0]
    regions = [_region(writer, block, list(results), {}) for block in blocks]
    _add_control_op(writer, "1.if", then, [condition], results)["regions"] = regions


def _only_chooses_else(op: Op) -> bool:
    """Whether `op` makes only the condition of a second branch, which an `if` does without."""
    if op.type not in ("logical_not", "fill_constant") or not is_pure(op):
        return False
    result = op.output("Out")
    reader = result.sole_reader
    if reader is None or not isinstance(reader.origin, Else) or reader.origin.then not in op.block.graph:
        return False
    return reader.reads.count(result) == 1 and reader.input("Cond") is result


_WRITERS: dict[str, Callable[[Writer, Op], None]] = {
    "assign": _assign,
    "cast": _cast,
    "conditional_block": _if,
    "feed": _feed,
    "set_value": lambda writer, op: write_op(writer, op, in_place=_updates_in_place(op)),
    "shape": _shape,
    "while": _while,
    "write_to_array": _array_write,
}
