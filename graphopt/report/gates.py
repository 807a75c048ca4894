"""Gates: requirements that the user sets for a result, such as --require and --max-memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import GraphoptError
from ..pipeline import known_name
from ..rewrite import PassRecord
from ..runtime.bench import RESOLUTION
from .figures import peak_setting
from .model import Gate, Report, group_misses
from .phrases import miss_line
from .wording import counted, shapes, size

_MOST_REASONS = 5


@dataclass(frozen=True)
class Gates:
    passes: Sequence[str] = ()
    max_memory: int | None = None
    max_size: int | None = None
    verified: bool = False
    min_speedup: float | None = None

    def refuse_impossible(self, known: Sequence[str], chosen: Sequence[str], verifies: bool, times: bool) -> None:
        for name in self.passes:
            if known_name(name, known) not in chosen:
                raise GraphoptError(f"pass {name} is required, but --passes or --skip leaves it out. Let it run.")
        if self.verified and not verifies:
            raise GraphoptError("--require-verified cannot be met with --no-verify. Drop one of them.")
        if self.min_speedup is not None and not 0 < self.min_speedup < math.inf:
            raise GraphoptError(f"--min-speedup is {self.min_speedup}. Give a positive ratio, such as 1.2.")
        if self.min_speedup and not times:
            raise GraphoptError("--min-speedup cannot be met with --no-bench. Drop one of them.")

    def evaluate(self, report: Report) -> Iterator[Gate]:
        if self.min_speedup:
            yield _speed_gate(report, self.min_speedup)
        yield from (_pass_gate(record) for record in report.passes if record.name in self.passes)
        if self.max_memory is not None:
            memory = report.after.memory
            what = f"the estimate for {shapes(memory.input_shapes) or 'no input'} {peak_setting(memory)}"
            yield _limit_gate("--max-memory", what, memory.peak_bytes, self.max_memory)
        if self.max_size is not None:
            yield _limit_gate("--max-size", "the model", report.after.total_bytes, self.max_size)
        if self.verified:
            status = report.verification.status
            yield Gate("--require-verified", status == "passed", f"the verdict is {status}")


def _speed_gate(report: Report, wanted: float) -> Gate:
    name, measured = "--min-speedup", report.measured
    if measured is None:
        return Gate(name, False, f"the speed was not measured: {report.not_measured}")
    speedup, rounds = f"{measured.speedup:.2f}x", measured.round_speedups
    if measured.speedup >= wanted:
        return Gate(name, True, f"{speedup} is at least {wanted:g}x")
    if measured.reaches(wanted):
        best = max(measured.speedup, *rounds)
        return Gate(name, True, f"{speedup} is within the noise of {wanted:g}x, as the best round gave {best:.2f}x")
    spread = f"{min(rounds):.2f}x to {max(rounds):.2f}x"
    return Gate(name, False, f"all {len(rounds)} rounds ({spread}) were over {RESOLUTION:.0%} short of {wanted:g}x")


def _pass_gate(record: PassRecord) -> Gate:
    name = f"--require {record.name}"
    if record.rewrites:
        return Gate(name, True, counted(len(record.rewrites), "rewrite"))
    reasons = "; ".join(map(miss_line, group_misses([record])[:_MOST_REASONS]))
    return Gate(
        name, False, f"it changed nothing. Not applied by {reasons}" if reasons else "it found nothing to change"
    )


def _limit_gate(name: str, what: str, actual: int, limit: int) -> Gate:
    margin = f"{size(actual - limit)} over" if actual > limit else "within"
    return Gate(name, actual <= limit, f"{what} is {size(actual)}, {margin} the limit of {size(limit)}")
