"""The list of ops that is being written, and the id that holds each value of the graph at the current op."""

import itertools
from collections.abc import Iterable, Sequence

from ....errors import BrokenGraphError
from ....ir import Graph, TensorType, Value, declaration
from ..document import Json
from ..origins import Else
from ..types import NO_TYPE, list_type, write_type


class Writer:
    def __init__(self, graph: Graph, version: int, definitions: dict[Value, Json]) -> None:
        self.graph, self.version, self.definitions = graph, version, definitions
        self.ops: list[Json] = []  # Of the current block.
        self.parameters: list[Json] = []  # They open the top block.
        self.ids: dict[Value, int] = {}
        self.types: dict[int, Json] = {}
        self.first_branches = {op.origin.then for op in graph.ops() if isinstance(op.origin, Else)}
        self._result_ids, self._argument_ids = itertools.count(1), itertools.count(-1, -1)
        self._regions = itertools.count(1)

    def id_of(self, value: Value) -> int:
        if value not in self.ids:
            raise BrokenGraphError(f"{value.name} may be read before it is written, which JSON cannot express")
        return self.ids[value]

    def type_of(self, value: Value) -> Json:
        original: Json | None = value.block.values.get(value)
        if original is not None and value.declared is None:
            return original
        return write_type(declaration(value), original)

    def result(self, type: Json = NO_TYPE) -> Json:
        id = next(self._result_ids)
        self.types[id] = type
        return {"%": id, "TT": type}

    def argument(self, type: Json) -> Json:
        id = next(self._argument_ids)
        self.types[id] = type
        return {"#": id, "TT": type}

    def region(self, ops: list[Json], arguments: Sequence[Json] = ()) -> Json:
        number = next(self._regions)
        return {"#": f"region_{number}", "blocks": [{"#": f"block_{number}", "args": list(arguments), "ops": ops}]}

    def add(
        self,
        name: str,
        operands: Iterable[int],
        types: Iterable[Json],
        attributes: Iterable[Json] = (),
        original: Json | None = None,
    ) -> list[int]:
        """Write an op, and return the ids of its results. It keeps any other keys of its `original`."""
        results = [self.result(type) for type in types]
        op = {"#": name, "A": list(attributes), "I": [{"%": id} for id in operands], "O": results}
        self.ops.append({**original, **op} if original and len(original["O"]) == len(results) else op)
        return [result["%"] for result in results]

    def compute(self, name: str, operands: Iterable[int], type: TensorType, *attributes: Json) -> int:
        """Write an op that only the spelling needs."""
        return self.add(name, operands, [write_type(type)], attributes)[0]

    def combine(self, values: Sequence[Value]) -> int:
        ids = [self.id_of(value) for value in values]
        return self.add("0.combine", ids, [list_type([self.types[id] for id in ids])])[0]

    def bind(self, value: Value, id: int) -> None:
        """Let a result be what `value` holds from now on. A weight is overwritten, since it outlives the call."""
        if value.persistable:
            self.add("1.assign_out_", [id, self.ids[value]], [self.type_of(value)])
        else:
            self.ids[value] = id

    def bind_list(self, values: Sequence[Value], id: int) -> None:
        if any(value.readers for value in values):
            for value, element in zip(values, self.add("0.split", [id], self.types[id]["D"])):
                self.bind(value, element)
