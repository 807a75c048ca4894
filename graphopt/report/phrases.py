"""The sentences and table rows that the terminal, Markdown and HTML views share. All are plain text."""

from collections import Counter
from collections.abc import Sequence

from ..rewrite import Miss, PassRecord, Rewrite
from ..rewrite.run import Withdrawal
from ..runtime.verdict import NOT_ON_PADDLE, Verification
from ..targets.predictor.memory import MemoryEstimate
from .model import Gate, MissGroup, Report, Snapshot
from .wording import change, counted, shapes, short_list, size

Row = tuple[str, ...]
COMPARISON_HEADER = ("", "Before", "After", "Change")
NO_MODEL = "A check failed, so no model was written."
PASS_HEADER = ("Pass", "Rewrites", "Ops", "Rules")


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


def figure_rows(before: Snapshot, after: Snapshot) -> list[Row]:
    sizes = {
        "Program": (before.program_bytes, after.program_bytes),
        "Weights": (before.weight_bytes, after.weight_bytes),
        "Peak memory": (before.memory.peak_bytes, after.memory.peak_bytes),
    }
    ops = ("Ops", f"{before.ops:,}", f"{after.ops:,}", change(before.ops, after.ops))
    return [ops, *((name, size(old), size(new), change(old, new)) for name, (old, new) in sizes.items())]


def op_count_rows(before: Snapshot, after: Snapshot) -> list[Row]:
    """A row for each op type, largest change first. Among equal changes, new and removed types come first."""
    old, new = Counter(before.op_counts), Counter(after.op_counts)
    types = sorted(old | new, key=lambda type: (-abs(new[type] - old[type]), type in old, type in new))
    return [(t, f"{old[t]:,}", f"{new[t]:,}", f"{new[t] - old[t]:+,}" if new[t] != old[t] else "") for t in types]


def memory_note(memory: MemoryEstimate) -> str:
    inputs = f" for {shapes(memory.input_shapes)}" if memory.input_shapes else ""
    omitted = "; ".join(["weights", *memory.omissions])
    floor = "of the largest live set" if memory.held == memory.live else f"with a floor of {size(memory.floor_bytes)}"
    return f"Memory is an estimate{inputs}, {floor}. Not counted: {omitted}."


def op_changes(before: Snapshot, after: Snapshot) -> str:
    return short_list([f"{delta} {type}" for type, _, _, delta in op_count_rows(before, after) if delta])


def pass_row(record: PassRecord) -> Row:
    net = sum(len(rewrite.added) - len(rewrite.removed) for rewrite in record.rewrites)
    rules = [rule for rule, _ in Counter(rewrite.rule for rewrite in record.rewrites).most_common()]
    return record.name, f"{len(record.rewrites):,}", f"{net:+,}" if net else "", short_list(rules, 1)


def repair_lines(report: Report) -> list[str]:
    return [
        f"Repaired at {counted(count, 'place')}: {fault}" + (f" (since Paddle {major}.{minor})" if major else "")
        for (fault, (major, minor)), count in report.fitting.repairs.items()
    ]


def places(events: Sequence[Miss] | Sequence[Rewrite], most: int = 1) -> str:
    """Where these happened: the author's source lines if the model records them, and otherwise variable names."""
    return short_list(list(dict.fromkeys(filter(None, (event.location or event.at for event in events)))), most)


def miss_line(group: MissGroup, most_places: int = 1) -> str:
    where = places(group.misses, most_places)
    times = f" x{len(group.misses):,}" if len(group.misses) > len(group.passes) else ""
    return f"{short_list(group.passes, 2)}{times}: {group.reason}" + (f" (at {where})" if where else "")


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
    pass_name, rule, at, location, reason = withdrawal
    what = f"rewrite {rule} at {at}" if at is not None else f"every rewrite by {rule}" if rule else "every rewrite"
    return f"Withdrawn from pass {pass_name}, {what}{f' ({location})' if location else ''}: {reason}"


def gate_line(gate: Gate) -> str:
    return f"Gate {gate.name} {'passed' if gate.passed else 'failed'}: {gate.detail}"
