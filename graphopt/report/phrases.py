"""The sentences and table rows that the terminal, Markdown and HTML views share. All are plain text."""

from collections import Counter
from collections.abc import Sequence

from ..rewrite import Miss, Rewrite
from ..rewrite.run import Withdrawal
from ..runtime.verdict import NOT_ON_PADDLE, Verification
from ..targets import Audience
from .figures import Row
from .model import Gate, MissGroup, Report, Snapshot
from .wording import counted, short_list

COMPARISON_HEADER = ("", "Before", "After", "Change")
OP_COUNT_HEADER = ("Op type", *COMPARISON_HEADER[1:])
NO_MODEL = "A check failed, so no model was written."
PASS_HEADER = ("Pass", "Changes", "What it does")
_MOST_LACKS = 3
NO_CHANGE = "No pass changed the model."
MISSES_NOTE = "These rewrites would have been unsafe, or were not allowed. That is no error."


def absent_weights(sought: Sequence[str]) -> str:
    where = f" Looked for {', '.join(sought)}." if sought else ""
    return f"No weights found.{where} Give them with --params."


def weights_warning(report: Report) -> str | None:
    if report.weights_sought is None:
        return None
    return f"{absent_weights(report.weights_sought)} Your weight file still fits the new program."


def title(report: Report) -> str:
    batch = f", batch size {report.options.batch_size}" if report.options.batch_size else ""
    version = f", Paddle {report.options.paddle_version}" if report.options.paddle_version else ""
    return f"{report.model}, target {report.options.target}{version}{batch}"


def op_count_rows(before: Snapshot, after: Snapshot) -> list[Row]:
    """A row for each op type, largest change first. Among equal changes, new and removed types come first."""
    old, new = Counter(before.op_counts), Counter(after.op_counts)
    types = sorted(old | new, key=lambda type: (-abs(new[type] - old[type]), type in old, type in new))
    return [(t, f"{old[t]:,}", f"{new[t]:,}", f"{new[t] - old[t]:+,}" if new[t] != old[t] else "") for t in types]


def pass_rows(report: Report) -> list[Row]:
    """A row for each pass that changed something."""
    return [(each.name, f"{len(each.rewrites):,}", each.summary) for each in report.stages if each.rewrites]


def repair_lines(report: Report) -> list[str]:
    return [
        f"Avoided a known fault at {counted(count, 'place')}: {fault}"
        + (f" (since Paddle {major}.{minor})" if major else "")
        for (fault, (major, minor)), count in report.fitting.repairs.items()
    ]


def place_of(rewrite: Rewrite | Withdrawal) -> str:
    """The variable, and the author's source line if the model records it."""
    return f"{rewrite.at} ({rewrite.location})" if rewrite.location else f"{rewrite.at}"


def places(events: Sequence[Miss] | Sequence[Rewrite], most: int = 1) -> str:
    """Where these happened: the author's source lines if the model records them, and otherwise variable names."""
    return short_list(
        list(dict.fromkeys(filter(None, (event.location or event.at for event in events)))), most, "place"
    )


def miss_line(group: MissGroup, most_places: int = 1) -> str:
    where = places(group.misses, most_places)
    times = f", {len(group.misses):,} times" if len(group.misses) > len(group.passes) else ""
    return f"{short_list(group.passes, 2, 'pass')}{times}: {group.reason}" + (f" (at {where})" if where else "")


def verdict_line(verification: Verification) -> str:
    line = f"Verification {verification.status}"
    if verification.runtimes:
        line += f" on {' and '.join(verification.runtimes)}"
    if verification.compared and verification.status != "failed":
        line += f": {counted(verification.compared, 'tensor')}, largest output error {verification.max_error:.2g}"
    return line


def verdict_details(verification: Verification, most: int | None = None) -> list[str]:
    reasons = [r for index, r in enumerate(verification.reasons) if most is None or index < most or r == NOT_ON_PADDLE]
    if rest := len(verification.reasons) - len(reasons):
        reasons.append(f"and {rest:,} more")
    return reasons + ([f"caused by {verification.culprit}"] if verification.culprit else [])


def withdrawal_line(withdrawal: Withdrawal) -> str:
    if withdrawal.at is not None:
        what = f"rewrite {withdrawal.rule} at {place_of(withdrawal)}"
    else:
        what = f"every rewrite by {withdrawal.rule}" if withdrawal.rule else "every rewrite"
    return f"Withdrawn from pass {withdrawal.pass_name}, {what}: {withdrawal.reason}"


def gate_line(gate: Gate) -> str:
    return f"Gate {gate.name} {'passed' if gate.passed else 'failed'}: {gate.detail}"


def audience_line(audience: Audience) -> str:
    """Who can run the output, and which target serves the others."""
    sentences = []
    if audience.runs_on:
        opening = "Runs on" if audience.is_for_cpu else "Going by its ops, it suits"
        sentences.append(f"{opening} {_listed(audience.runs_on)}.")
    for name, lacks in audience.lacks.items():
        named = (
            lacks
            if len(lacks) <= _MOST_LACKS
            else (*lacks[:_MOST_LACKS], counted(len(lacks) - _MOST_LACKS, "other op"))
        )
        sentences.append(f"Not for {name}, which refuses or misreads its {_listed(named)}.")
    return " ".join([*sentences, f"For others, use --target {_listed(audience.other_targets, 'or')}."])


def _listed(words: Sequence[str], conjunction: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last
