"""Turns variables into single-assignment values, wherever that hides nothing."""

from bisect import bisect_left

from .graph import Graph, Op, Value

Moves = dict[Op, dict[Value, Value]]  # For each op, the value that it now reads in place of a variable.


def split_state(graph: Graph) -> bool:
    """Give each write of a variable a value of its own, unless it is true state. Says whether any changed."""
    moves: Moves = {}
    split = [value for value in graph.values() if value.is_state and not value.escapes and _split(value, moves)]
    for op, new in moves.items():  # Once for each op, as it may have very many inputs.
        inputs = {slot: [new.get(value, value) for value in values] for slot, values in op.inputs.items()}
        unwritten = {slot: [new.get(value, value) for value in op.outputs[slot]] for slot in op.unwritten}
        graph.rewire(op, inputs, op.outputs | unwritten)
    if split and (fetches := graph.fetches):
        graph.outputs = dict.fromkeys(fetches)
    return bool(split)


def _split(variable: Value, moves: Moves) -> bool:
    block, writers = variable.block, variable.writers
    if variable.kind != "tensor" or (variable.persistable and writers):
        return False
    if any(writer.block is not block or writer.blocks for writer in writers):
        return False
    if writers:
        writers.sort(key=lambda op: op.position)
        positions = [writer.position for writer in writers]
        readers_of: list[list[Op]] = [[] for _ in writers]
        for reader in variable.readers:
            outer = reader.within(block)
            writes_before = bisect_left(positions, outer.position) if outer else 0
            if not writes_before:  # It sees the caller's value, or the previous run's.
                return False
            readers_of[writes_before - 1].append(reader)
        if any(writer.writes.count(variable) > 1 for writer in writers):
            return False
        for index in range(1, len(writers)):
            value = _take_over(variable, index, writers[index])
            for reader in readers_of[index]:
                moves.setdefault(reader, {})[variable] = value
            if variable.is_output and writers[index] is writers[-1]:  # The caller sees the last write.
                block.graph.outputs = {value if old is variable else old: None for old in block.graph.outputs}
    variable.is_state = False
    return True


def _take_over(variable: Value, index: int, writer: Op) -> Value:
    graph = variable.block.graph
    value = graph.declare(Value(variable.name, variable.block), variable.block.values[variable])
    value.declared, value.type = variable.declared, variable.type
    value.key = variable.key and (variable.key[0], index)
    outputs = {slot: [value if old is variable else old for old in olds] for slot, olds in writer.outputs.items()}
    graph.rewire(writer, outputs=outputs)
    return value
