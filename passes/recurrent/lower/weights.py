"""Assembles a cell's terms into the weights of a fused op."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from graphopt.ir import Op, Value

from ..build import Builder
from ..cell import HIDDEN, Cell, Term

Gates = Sequence[str | None]  # The gate of each block of columns, left to right. None is a block of zeros.


def prepare_weights(build: Builder, cell: Cell, replaces: Collection[Op]) -> Weights:
    """Check a cell's weights, and reserve room to store them rearranged. Those that other ops read take new room."""
    originals = list(dict.fromkeys(term.weight for term in cell.terms if term.weight))
    dtypes = {each.type.dtype for each in originals}
    build.rewrite.require(dtypes == {"float32"}, "the cell has weights that are not float32")
    kept = [each for each in originals if not all(op in replaces or op.blocks for op in each.readers)]
    growth = sum(int(each.type.nbytes) for each in kept)
    are_stored = build.rewrite.graph.has_weights and build.claim_room(growth)
    namesake = next((term.weight for term in cell.terms if term.weight and term.source == HIDDEN), originals[0])
    return Weights(build, cell, are_stored, namesake.name)


@dataclass(frozen=True)
class Weights:
    """Plans each matrix and bias as ops on the original weights."""

    build: Builder
    cell: Cell
    are_stored: bool  # Whether `store` folds those ops into a new weight. If not, they run on every call.
    _name: str  # New weights are named after this.

    def store(self, value: Value, role: str) -> Value:
        return self.build.folded(value, f"{self._name}.{role}") if self.are_stored else value

    def input_matrix(self, gates: Gates) -> Value:
        return self.build.concat([self.matrix(source, gates) for source in range(len(self.cell.widths))], 0)

    def matrix(self, source: int, gates: Gates) -> Value:
        height = self.cell.size if source == HIDDEN else self.cell.widths[source]
        return self._blocks(gates, source, height)

    def bias(self, gates: Gates) -> Value:
        """The biases of these gates, as a matrix of one row."""
        return self._blocks(gates, None, 1)

    def gate_inputs(self, rows: Value, gates: Sequence[str]) -> Value:
        """The columns that belong to these gates, from an input that is already multiplied by the input weights."""
        size, build = self.cell.size, self.build
        terms = [[term for term in self.cell.gates[gate] if term.source == 0] for gate in gates]
        if terms == [[Term(0, None, index * size)] for index in range(len(gates))]:
            return build.part(rows, 1, 0, len(gates) * size)
        build.rewrite.require(all(terms), "a gate has no input")
        parts = [[build.scale(build.part(rows, 1, t.column, size), t.factor) for t in gate] for gate in terms]
        return build.concat([self._total(each) for each in parts], 1)

    def _blocks(self, gates: Gates, source: int | None, height: int) -> Value:
        blocks = []
        for gate in gates:
            terms = [term for term in self.cell.gates.get(gate or "", ()) if term.source == source]
            addends = [self.build.scale(self._block(term, height), term.factor) for term in terms]
            blocks.append(self._total(addends) if addends else self.build.fill([height, self.cell.size]))
        return self.build.concat(blocks, 1)

    def _block(self, term: Term, height: int) -> Value:
        build, size = self.build, self.cell.size
        if term.weight is None and term.source is None:
            return build.fill([1, size], 1)
        if term.weight is None:
            return build.rewrite.weight(np.eye(height, size, -term.column, "float32"), f"{self._name}.selection")
        if term.source is None:
            return build.part(build.reshape(term.weight, 1, -1), 1, term.column, size)
        matrix = build.emit("transpose2", X=term.weight, axis=[1, 0]) if term.transposed else term.weight
        return build.part(build.part(matrix, 0, term.row, height), 1, term.column, size)

    def _total(self, addends: Sequence[Value]) -> Value:
        return reduce(partial(self.build.arithmetic, "add"), addends)
