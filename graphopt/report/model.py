"""The data that every view of a report shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from ..formats.format import Model
from ..formats.weights import stored_size
from ..options import Options
from ..rewrite import Miss, PassRecord, Rewrite
from ..rewrite.run import Withdrawal
from ..runtime.verdict import Verification
from ..targets.predictor.memory import MemoryEstimate, estimate_memory


@dataclass(frozen=True)
class Snapshot:
    """The op counts, sizes and estimated memory of a model at one moment."""

    op_counts: dict[str, int]
    program_bytes: int
    weight_bytes: int
    memory: MemoryEstimate

    @property
    def ops(self) -> int:
        return sum(self.op_counts.values())

    @property
    def total_bytes(self) -> int:
        return self.program_bytes + self.weight_bytes

    @staticmethod
    def of(model: Model, program_bytes: int, batch_size: int | None = None, on_new_ir: bool = False) -> Snapshot:
        counts = dict(Counter(op.type for op in model.graph.ops()).most_common())
        weight_bytes = sum(map(stored_size, model.stored_values()))
        return Snapshot(counts, program_bytes, weight_bytes, estimate_memory(model.graph, batch_size, on_new_ir))


class Gate(NamedTuple):
    """The outcome of one requirement that the user set, such as a limit on memory."""

    name: str  # As on the command line: "--require lstm-fusion".
    passed: bool
    detail: str


class MissGroup(NamedTuple):
    passes: list[str]
    reason: str
    misses: list[Miss]


class RewriteGroup(NamedTuple):
    pass_name: str
    rule: str
    removed: tuple[str, ...]  # Op types.
    added: tuple[str, ...]
    rewrites: list[Rewrite]


@dataclass(frozen=True)
class Report:
    model: str
    options: Options
    weights_sought: tuple[str, ...] | None  # Where absent weights were looked for. None if they were found.
    before: Snapshot
    after: Snapshot
    passes: tuple[PassRecord, ...]
    fitting: PassRecord  # What was done to fit the program to its target.
    verification: Verification
    gates: tuple[Gate, ...] = ()
    withdrawn: tuple[Withdrawal, ...] = ()  # What failed a check, and was left out of the model.

    @property
    def ok(self) -> bool:
        """Whether no check failed, so that the model may be written."""
        return self.verification.status != "failed" and all(gate.passed for gate in self.gates)

    @property
    def stages(self) -> tuple[PassRecord, ...]:
        """The records of the passes, then that of fitting if it has something to say."""
        return (*self.passes, self.fitting) if self.fitting.rewrites or self.fitting.missed else self.passes

    @property
    def advice(self) -> list[str]:
        return list(dict.fromkeys(step for record in (*self.passes, self.fitting) for step in record.advice))


def group_misses(records: Iterable[PassRecord]) -> list[MissGroup]:
    """The misses, grouped by reason, commonest first."""
    groups: dict[str, MissGroup] = {}
    for record in records:
        for miss in record.missed:
            group = groups.setdefault(miss.reason, MissGroup([], miss.reason, []))
            group.misses.append(miss)
            if record.name not in group.passes:
                group.passes.append(record.name)
    return sorted(groups.values(), key=lambda group: -len(group.misses))


def group_rewrites(records: Iterable[PassRecord]) -> list[RewriteGroup]:
    """The rewrites of each pass, grouped by rule and by the types of the ops that they touch."""
    groups: dict[tuple[str, str, tuple[str, ...], tuple[str, ...]], list[Rewrite]] = {}
    for record in records:
        for rewrite in record.rewrites:
            removed, added = (tuple(op.type for op in ops) for ops in (rewrite.removed, rewrite.added))
            groups.setdefault((record.name, rewrite.rule, removed, added), []).append(rewrite)
    return [RewriteGroup(*key, rewrites) for key, rewrites in groups.items()]
