"""Gates: requirements that the user sets for a result, such as --require and --max-memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..errors import GraphoptError
from ..pipeline import known_name
from ..rewrite import PassRecord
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

    def refuse_impossible(self, known: Sequence[str], chosen: Sequence[str], verifies: bool) -> None:
        for name in self.passes:
            if known_name(name, known) not in chosen:
                raise GraphoptError(f"pass {name} is required, but --passes or --skip leaves it out. Let it run.")
        if self.verified and not verifies:
            raise GraphoptError("--require-verified cannot be met with --no-verify. Drop one of them.")

    def evaluate(self, report: Report) -> Iterator[Gate]:
        yield from (_pass_gate(record) for record in report.passes if record.name in self.passes)
        if self.max_memory is not None:
            memory = report.after.memory
            what = f"the estimate for {shapes(memory.input_shapes) or 'no input'}"
            yield _limit_gate("--max-memory", what, memory.peak_bytes, self.max_memory)
        if self.max_size is not None:
            yield _limit_gate("--max-size", "the model", report.after.total_bytes, self.max_size)
        if self.verified:
            status = report.verification.status
            yield Gate("--require-verified", status == "passed", f"the verdict is {status}")


def _pass_gate(record: PassRecord) -> Gate:
    name = f"--require {record.name}"
    if record.rewrites:
        return Gate(name, True, counted(len(record.rewrites), "rewrite"))
    reasons = "; ".join(map(miss_line, group_misses([record])[:_MOST_REASONS]))
    return Gate(name, False, f"it changed nothing. Missed by {reasons}" if reasons else "it found nothing to change")


def _limit_gate(name: str, what: str, actual: int, limit: int) -> Gate:
    margin = f"{size(actual - limit)} over" if actual > limit else "within"
    return Gate(name, actual <= limit, f"{what} is {size(actual)}, {margin} the limit of {size(limit)}")
