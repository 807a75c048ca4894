"""What `graphopt inspect` says of a model, and its views."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..formats.text import format_graph
from ..formats.weights import stored_size
from ..ir import Graph, TensorType, Value
from ..ops import info_of
from . import phrases
from .figures import at_least, memory_estimates, memory_note
from .json import SCHEMA, Data, snapshot_data
from .model import Snapshot
from .wording import counted, magnitude, printable, short_list, size

if TYPE_CHECKING:
    from .screen import Screen

_LARGEST_WEIGHTS = 5


@dataclass(frozen=True, repr=False)
class Inspection:
    model: str
    graph: Graph
    weights: list[Value]  # In the order of the weight file.
    figures: Snapshot
    weights_sought: tuple[str, ...] | None  # Where absent weights were looked for. None if they were found.

    def __repr__(self) -> str:
        inputs, outputs = ([value.name for value in each] for each in (self.graph.inputs, self.graph.fetches))
        sizes = f"{counted(self.figures.ops, 'op')}, {size(self.figures.total_bytes)}"
        return printable(f"<Inspection of {self.model}: {short_list(inputs)} -> {short_list(outputs)}; {sizes}>")

    @property
    def unknown_ops(self) -> dict[str, int]:
        """The ops that graphopt leaves as they are and cannot run, counted by type."""
        return dict(Counter(op.type for op in self.graph.ops() if info_of(op) is None).most_common())

    @property
    def text(self) -> str:
        return format_graph(self.graph)

    def data(self) -> Data:
        return {
            "schema": SCHEMA,
            "model": self.model,
            "feeds": list(map(_variable, self.graph.inputs)),
            "fetches": list(map(_variable, self.graph.fetches)),
            "blocks": len(self.graph.blocks),
            **snapshot_data(self.figures),
            "unknown_ops": self.unknown_ops,
            "has_weights": self.graph.has_weights,
            "weights": [_variable(value) | {"bytes": stored_size(value)} for value in self.weights],
        }

    def show(self, screen: Screen) -> None:
        graph, figures = self.graph, self.figures
        if self.weights_sought is not None:
            screen.paragraph(phrases.absent_weights(self.weights_sought), "yellow")
        screen.line(self.model, "bold")
        for heading, values in (("Inputs", graph.inputs), ("Outputs", graph.fetches)):
            screen.line()
            screen.table((heading, "Type" if values else "none"), [(v.name, str(v.declared or "?")) for v in values])
        screen.line()
        screen.line(
            f"{counted(figures.ops, 'op')} in {counted(len(graph.blocks), 'block')}, {size(figures.program_bytes)}",
            "bold",
        )
        screen.paragraph(_counts(figures.op_counts))
        if unknown := self.unknown_ops:
            screen.paragraph(f"Unknown to graphopt, so left as they are: {_counts(unknown)}", "yellow")
        weights = sorted(self.weights, key=stored_size, reverse=True)
        rows = [(value.name, str(value.declared), size(stored_size(value))) for value in weights[:_LARGEST_WEIGHTS]]
        screen.line()
        screen.table((counted(len(weights), "weight"), "", size(figures.weight_bytes)), rows, (2,))
        screen.line()
        estimates = [(name, size(count)) for name, count in memory_estimates(figures.memory).items()]
        work = at_least(magnitude(figures.work.multiply_adds), figures.work.is_complete)
        screen.table(("In one call", ""), [("Multiply-adds", work), *estimates], (1,))
        screen.paragraph(memory_note(figures.memory), "dim")


def _variable(value: Value) -> Data:
    declared = value.declared or TensorType()
    return {"name": value.name, "dtype": declared.dtype, "shape": declared.shape, "lod_level": len(declared.lod)}


def _counts(by_type: dict[str, int]) -> str:
    return ", ".join(f"{type} x{count:,}" if count > 1 else type for type, count in by_type.items())
