"""The graph that is being built, and what each id of the document stands for at the current op."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ....ir import Block, Graph, Op, Slots, Value
from ....ops.build import sync_captures
from ....ops.state import find_state, mark_unwritten_outputs
from ...format import MalformedError
from ..document import ABSENT, RELEASES, Json, overwritten_ids, version_of
from ..types import KINDS, LIST, read_type


@dataclass(eq=False)
class Cell:
    """A JSON value. An op that overwrites it puts a new `Value` here, so the graph has single assignment."""

    value: Value


def is_variable(value: Value) -> bool:
    """Whether writes go to this very value, as they do for a weight or a tensor array."""
    return value.persistable or value.kind == "array"


class Reader:
    def __init__(self, document: Json) -> None:
        self.graph = graph = Graph()
        graph.has_names, graph.paddle_version = False, RELEASES[version_of(document)]
        self.block = graph.root
        self.cells: dict[int, Cell | list[Cell]] = {}
        self.named: dict[str, Value] = {}  # The inputs, outputs and weights.
        self.feed_columns = itertools.count()
        self._overwritten = set(overwritten_ids(document["program"]))
        self.definitions: dict[Value, Json] = {}
        self.producers: dict[Value, Op] = {}
        self.absorbed: set[Op] = set()  # Ops that became part of a reader. They go unless something else reads them.
        self._ops: list[Op] = []
        self._json_types: dict[Value, Json | None] = {}

    def cell(self, id: int) -> Cell:
        found = self.cells.get(id)
        if not isinstance(found, Cell):
            raise MalformedError(f"an op needs a tensor as value {id}, which is {'a list' if found else 'undefined'}")
        return found

    def value(self, id: int) -> Value:
        return self.cell(id).value

    def values(self, id: int) -> list[Value]:
        """The elements of a list, or a single value, or none. Paddle takes an undefined id as an absent operand."""
        found = self.cells.get(id, [])
        return [cell.value for cell in found] if isinstance(found, list) else [found.value]

    def is_list(self, id: int) -> bool:
        return isinstance(self.cells.get(id), list)

    def bind(self, id: int, meaning: Cell | list[Cell]) -> None:
        if id in self.cells:
            raise MalformedError(f"value {id} is defined twice")
        if id != ABSENT:
            self.cells[id] = meaning

    def new_value(self, name: str, type: Json | None) -> Value:
        value = Value(self.graph.unique_name(name), self.block)
        if type is not None:
            value.kind, value.declared = KINDS.get(type["#"], "other"), read_type(type)
        self._json_types[value] = type
        return value

    def new_value_like(self, name: str, other: Value) -> Value:
        return self.new_value(name, self._json_types[other])

    def define(self, result: Json, hint: str) -> list[Value]:
        """Make the value of a result, or one for each element if it is a list."""
        name, type = f"{hint}.{result['%']}", result["TT"]
        types = type["D"] if type["#"] == LIST else [type]
        cells = [Cell(self.new_value(name, each)) for each in types]
        self.bind(result["%"], cells if type["#"] == LIST else cells[0])
        return [cell.value for cell in cells]

    def overwrite(self, cell: Cell, result: Json, hint: str) -> Value:
        """The value of a result that is written over `cell`."""
        if not is_variable(cell.value):
            cell.value = self.new_value(f"{hint}.{result['%']}", result["TT"])
        self.bind(result["%"], cell)
        return cell.value

    def may_change(self, value: Value) -> bool:
        """Whether `value` is a weight that some op overwrites."""
        return value.persistable and self.definitions[value]["O"]["%"] in self._overwritten

    def add(self, op: Op) -> Op:
        mark_unwritten_outputs(op)
        self._ops.append(op)
        self.producers.update((value, op) for value in op.writes if not value.persistable)
        return op

    def emit(self, type: str, inputs: Slots, output: Value, attrs: Mapping[str, Any] | None = None) -> Op:
        return self.add(Op(type, inputs, {"Out": [output]}, attrs or {}, self.block))

    def assign(self, target: Value, source: Value) -> Op:
        return self.emit("assign", {"X": [source]}, target)

    def new_block(self, owner: Op) -> Block:
        block = Block(self.graph, self.block)
        block.owner, owner.blocks = owner, (block,)
        owner.attrs = {**owner.attrs, "sub_block": len(self.graph.blocks)}
        self.graph.blocks.append(block)
        return block

    def finish(self) -> Graph:
        graph = self.graph
        ops = self._remaining_ops()
        used = {value for op in ops for value in (*op.reads, *op.writes)}
        for value, type in self._json_types.items():
            if value in used or value.persistable:
                graph.declare(value, type)
        for op in ops:
            graph.add(op)
        for block in reversed(graph.blocks[1:]):
            sync_captures(block)
        find_state(graph)
        return graph

    def _remaining_ops(self) -> list[Op]:
        reads = Counter(value for op in self._ops for value in op.reads)
        gone = set()
        for op in reversed(self._ops):
            if op in self.absorbed and not any(reads[value] for value in op.writes):
                gone.add(op)
                reads.subtract(op.reads)
        return [op for op in self._ops if op not in gone]
