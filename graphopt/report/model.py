"""The data that every view of a report shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..analysis.sizes import Sizes
from ..analysis.work import Work, count_work
from ..formats.format import Model
from ..formats.weights import stored_size
from ..options import Options
from ..rewrite import Miss, PassRecord, Rewrite
from ..rewrite.run import Form, Withdrawal
from ..runtime.bench import Benchmark
from ..runtime.verdict import Verification
from ..targets import Audience
from ..targets.predictor.memory import MemoryEstimate, estimate_memory
from .wording import printable, size


@dataclass(frozen=True, repr=False)
class Snapshot:
    """The op counts, sizes, estimated memory and work of a model at one moment."""

    op_counts: dict[str, int]
    program_bytes: int
    weight_bytes: int
    memory: MemoryEstimate
    work: Work

    def __repr__(self) -> str:
        return f"<Snapshot: {self.ops:,} ops, {size(self.total_bytes)}, estimated peak {size(self.memory.peak_bytes)}>"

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
        memory = estimate_memory(model.graph, batch_size, on_new_ir)
        work = count_work(model.graph, Sizes(model.graph, batch_size))
        return Snapshot(counts, program_bytes, weight_bytes, memory, work)


class Gate(NamedTuple):
    """The outcome of one requirement that the user set, such as a limit on memory."""

    name: str  # As on the command line: "--require lstm-fusion".
    passed: bool
    detail: str


class Choice(NamedTuple):
    """What --tune found for one form. The times are the whole model's latency."""

    form: Form
    outcome: Literal["chosen", "not faster", "slower on short inputs", "failed", "out of time"]
    seconds_without: float | None = None
    seconds_with: float | None = None
    reason: str | None = None  # Why it failed.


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


@dataclass(frozen=True, repr=False)
class Report:
    model: str
    options: Options
    weights_sought: tuple[str, ...] | None  # Where absent weights were looked for. None if they were found.
    before: Snapshot
    after: Snapshot
    passes: tuple[PassRecord, ...]
    fitting: PassRecord  # What was done to fit the program to its target.
    verification: Verification
    audience: Audience
    gates: tuple[Gate, ...] = ()
    withdrawn: tuple[Withdrawal, ...] = ()  # What failed a check, and was left out of the model.
    measured: Benchmark | None = None  # `first` is the original, and `second` the optimized model.
    not_measured: str | None = None  # Why `measured` is None.
    tuning: tuple[Choice, ...] | None = None  # None without --tune.

    def __repr__(self) -> str:
        return f"<Report: {self.gist}>"

    @property
    def gist(self) -> str:
        speed = f"speed-up {self.measured.speedup:.2f}x" if self.measured else "speed not measured"
        failed = "".join(f", gate {gate.name} failed" for gate in self.gates if not gate.passed)
        return printable(f"{self.model}, {speed}, verification {self.verification.status}{failed}")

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
