"""Making ops that every version of Paddle accepts."""

from collections.abc import Sequence

from ..ir import Block, Graph, Op, Value
from .registry import get, info_of


def complete_op(op: Op) -> list[Value]:
    """Give a new op all its attributes and outputs, as some runtimes fill in neither. Returns the values made."""
    info, graph = get(op.type), op.block.graph
    op.attrs = {**info.attrs, **op.attrs}
    unchanged = {output: source for source, output in info.unwritten_outputs(op)}
    made = []
    for slot in info.outputs:
        if slot in unchanged:
            op.outputs.setdefault(slot, list(op.inputs[unchanged[slot]]))
        elif info.control and slot == info.control.writes:
            op.outputs.setdefault(slot, [])
        elif slot not in op.outputs and not slot.endswith("@GRAD"):
            name = graph.unique_name(f"{op.type}.{slot.lower()}")
            op.outputs[slot] = [Value(name, op.block, "scopes" if info.control else "tensor")]
            made += op.outputs[slot]
    return made


def holder(graph: Graph, kind: str) -> Value:
    """The variable through which all feed ops, or all fetch ops, reach the caller."""
    value = next((value for value in graph.root.values if value.kind == kind), None)
    if value is None:
        value = graph.declare(Value(graph.unique_name(kind), graph.root, kind, persistable=True))
        value.is_state = True
    return value


def add_fetches(graph: Graph, values: Sequence[Value]) -> None:
    for column, value in enumerate(values):
        graph.add(Op("fetch", {"X": [value]}, {"Out": [holder(graph, "fetch")]}, {"col": column}, graph.root))


def sync_captures(block: Block) -> list[Value]:
    """Have a control-flow op list the outer values that its block uses. Returns those that it no longer lists."""
    op = block.owner
    control = info.control if op and (info := info_of(op)) else None
    if op is None or control is None:
        return []
    writes = dict.fromkeys(v for inner in block.ops for v in inner.writes if v.block is not block)
    reads = dict.fromkeys(v for inner in block.ops for v in inner.reads if v.block is not block)
    listed_reads, listed_writes = op.inputs.get(control.reads, []), op.outputs.get(control.writes, [])
    # What the block writes may stay listed as read: it can keep its value from before the block.
    kept_reads = [v for v in listed_reads if v in reads or v in writes or not op.attrs.get("is_scalar_condition", True)]
    kept_writes = [value for value in listed_writes if value in writes]
    block.graph.rewire(
        op,
        {**op.inputs, control.reads: list(dict.fromkeys([*kept_reads, *reads]))},
        {**op.outputs, control.writes: list(dict.fromkeys([*kept_writes, *writes]))},
    )
    return list({*listed_reads, *listed_writes} - {*op.reads, *op.writes})
