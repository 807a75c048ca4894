"""What `graphopt diff` finds, and its views."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..analysis.diff import Change
from . import figures
from .json import SCHEMA, Data, snapshot_data
from .model import Snapshot

if TYPE_CHECKING:
    from .screen import Screen

_MOST_LINES = 15  # With more changes than this, similar ones share a line.


@dataclass(frozen=True, repr=False)
class Difference:
    first: Snapshot
    second: Snapshot
    changes: tuple[Change, ...]
    weights_compared: bool  # False if either model lacks its weights. Their types are still compared.

    def __repr__(self) -> str:
        return f"<Difference: {'none' if self.same else self._tally()}>"

    def _tally(self) -> str:
        return ", ".join(f"{count:,} {kind}" for kind, count in Counter(each.kind for each in self.changes).items())

    @property
    def same(self) -> bool:
        return not self.changes

    def data(self) -> Data:
        return {
            "schema": SCHEMA,
            "same": self.same,
            "weights_compared": self.weights_compared,
            "first": snapshot_data(self.first),
            "second": snapshot_data(self.second),
            "changes": [change._asdict() for change in self.changes],
        }

    def show(self, screen: Screen) -> None:
        memory = figures.memory_rows(self.first.memory, self.second.memory)
        screen.table(figures.PAIR_HEADER, [*figures.program_rows(self.first, self.second), *memory], (1, 2, 3))
        screen.paragraph(figures.memory_note(self.second.memory), "dim")
        screen.line()
        groups: dict[tuple[str, str], list[Change]] = {}
        for change in self.changes:
            groups.setdefault((change.kind, change.op_type), []).append(change)
        for group in groups.values():
            shown = group if len(self.changes) <= _MOST_LINES else group[:1]
            for kind, op_type, at, detail in shown:
                times = f" x{len(group):,}, first" if shown != group else ""
                screen.paragraph(f"{kind} {op_type}{times} at {at}" + (f": {detail}" if detail else ""))
        if self.same:
            screen.line(f"Same structure{' and weights' * self.weights_compared}.", "bold green")
        else:
            screen.line(f"Different: {self._tally()}.", "bold red")
        if not self.weights_compared:
            screen.line("The values of the weights were not compared, as a model lacks them.", "yellow")
