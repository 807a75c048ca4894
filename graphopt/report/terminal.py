"""The report as a summary that fits one screen."""

from collections.abc import Sequence
from pathlib import Path

from ..runtime.verdict import Verification
from . import phrases
from .model import Report, group_misses
from .screen import Screen
from .wording import counted, tally

_STYLES = {"passed": "bold green", "partial": "bold yellow", "skipped": "bold yellow", "failed": "bold red"}
_MOST_LINES = 2


def show_summary(screen: Screen, report: Report, verbose: bool = False) -> None:
    if warning := phrases.weights_warning(report):
        screen.paragraph(warning, "yellow")
    screen.line(phrases.title(report), "bold")
    screen.table(phrases.COMPARISON_HEADER, phrases.figure_rows(report.before, report.after), (1, 2, 3))
    screen.paragraph(phrases.memory_note(report.after.memory), "dim")
    screen.line()
    if verbose:
        _show_details(screen, report)
    elif rows := [phrases.pass_row(record) for record in report.stages if record.rewrites]:
        screen.table(phrases.PASS_HEADER, rows, (1, 2))
        if changes := phrases.op_changes(report.before, report.after):
            screen.paragraph(f"Ops: {changes}")
    else:
        screen.line("No pass changed the model.")
    for line in phrases.repair_lines(report):
        screen.paragraph(line)
    _show_misses(screen, report, verbose)
    screen.line()
    show_checks(screen, report, verbose)


def show_checks(screen: Screen, report: Report, verbose: bool = False) -> None:
    show_verdict(screen, report.verification, None if verbose else _MOST_LINES)
    for withdrawal in report.withdrawn:
        screen.paragraph(phrases.withdrawal_line(withdrawal), "yellow")
    for gate in report.gates:
        screen.paragraph(phrases.gate_line(gate), "green" if gate.passed else "bold red")


def show_verdict(screen: Screen, verification: Verification, most_reasons: int | None = None) -> None:
    screen.paragraph(phrases.verdict_line(verification), _STYLES[verification.status])
    for detail in phrases.verdict_details(verification, most_reasons):
        screen.paragraph(detail, indent=2)


def show_outcome(screen: Screen, report: Report, written: Sequence[Path], stale: Path | None, dry_run: bool) -> None:
    """What was written and what to do next. `stale` is a model that an earlier run left."""
    if dry_run or not report.ok:
        earlier = f" {stale} is from an earlier run." if stale else ""
        screen.paragraph(f"No model written: {'this is a dry run' if report.ok else 'a check failed'}.{earlier}")
    if written:
        screen.paths("Wrote", written)
    for step in report.advice:
        screen.paragraph(f"Next: {step}", "cyan")


def _show_misses(screen: Screen, report: Report, verbose: bool) -> None:
    groups = group_misses(report.stages)
    shown = groups if verbose else groups[:_MOST_LINES]
    for group in shown:
        screen.paragraph(f"Missed by {phrases.miss_line(group, 10 if verbose else 1)}")
    if len(groups) > len(shown):
        screen.line(f"Missed for {counted(len(groups) - len(shown), 'other reason')}: see --verbose", "dim")


def _show_details(screen: Screen, report: Report) -> None:
    screen.table(phrases.COMPARISON_HEADER, phrases.op_count_rows(report.before, report.after), (1, 2, 3))
    for record in report.stages:
        screen.line()
        screen.line(f"{record.name}: {counted(len(record.rewrites), 'rewrite')} in {record.seconds:.3f} s", "bold")
        for rewrite in record.rewrites:
            sides = {"removed": rewrite.removed, "added": rewrite.added}
            edits = [f"{verb} {tally(op.type for op in ops)}" for verb, ops in sides.items() if ops]
            where = rewrite.at + (f" ({rewrite.location})" if rewrite.location else "")
            screen.paragraph(
                f"{rewrite.rule} at {where}: {'; '.join(filter(None, [*edits, rewrite.detail]))}", indent=2
            )
    screen.line()
