"""The structural check that runs after every pass."""

from ..errors import BrokenGraphError
from .graph import Block, Graph, Op, Value


def check_structure(graph: Graph) -> None:
    """Raise `BrokenGraphError` unless each value is in scope, written once, and written before it is read."""
    declared = {value for block in graph.blocks for value in block.values}
    written: set[Value] = set()
    _check_block(graph.root, declared, written)
    for value in graph.outputs:
        if value not in declared:
            raise BrokenGraphError(f"output {value.name} is gone")


def _check_block(block: Block, declared: set[Value], written: set[Value]) -> None:
    has_edge = block.graph.flow.has_edge
    for op in block.ops:
        for value in op.reads:
            _check_access(op, value, declared, has_edge(value, op))
            if value not in written and not value.is_state and (value.writers or not (value.key or value.persistable)):
                raise BrokenGraphError(f"{op.type} reads {value.name} before it is written")
        for inner in op.blocks:
            _check_block(inner, declared, written)
        for value in op.writes:
            _check_access(op, value, declared, has_edge(op, value))
            if not value.is_state and (value in written or value.persistable):
                raise BrokenGraphError(f"{op.type} overwrites {value.name}")
            written.add(value)


def _check_access(op: Op, value: Value, declared: set[Value], connected: bool) -> None:
    if not connected:
        raise BrokenGraphError(f"{op.type} was given {value.name} without the graph's knowledge")
    if not value.escapes and not (value in declared and value.block.encloses(op.block)):
        raise BrokenGraphError(f"{op.type} names {value.name}, which is not in scope")
