"""Decides which variables of a newly read program are state, that is, cannot be split into single assignments."""

from ..ir import Graph, Op, split_state
from .registry import info_of

_TRAINING_ROLES = 0x1 | 0x2  # The backward and optimize bits of `op_role`.


def mark_unwritten_outputs(op: Op) -> None:
    """Note the outputs that `op` names but does not write. Call it before the op joins a graph."""
    if info := info_of(op):
        pairs = info.unwritten_outputs(op)
        op.unwritten = tuple(
            out for source, out in pairs if out in op.outputs and op.outputs[out] == op.inputs.get(source)
        )


def find_state(graph: Graph) -> None:
    """Bring a graph that has one value per variable into single-assignment form."""
    for op in graph.ops():
        role = op.attrs.get("op_role")
        graph.is_training |= op.type.endswith("_grad") or (isinstance(role, int) and bool(role & _TRAINING_ROLES))
        if info_of(op) is None:
            _mark_escaping(list(op.walk()))
    for block in graph.blocks[1:]:
        if block.owner is None:
            _mark_escaping(list(block.walk()))
    graph.outputs = dict.fromkeys(graph.fetches)
    persistables = {value.name for value in graph.values() if value.persistable}
    for value in graph.values():
        value.is_state = True
        value.key = (value.name, 0)
        # An optimizer outside the program, such as a parameter server, may read gradients and write weights.
        value.escapes |= graph.is_training and value.name.removesuffix("@GRAD") in persistables
    split_state(graph)


def _mark_escaping(ops: list[Op]) -> None:
    for op in ops:
        for value in (*op.reads, *op.writes, *(local for block in op.blocks for local in block.values)):
            value.escapes = True
