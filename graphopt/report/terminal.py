"""The report as a summary that fits one screen."""

from collections.abc import Sequence
from pathlib import Path

from ..runtime.verdict import Verification
from . import figures, phrases
from .model import Choice, Report, group_misses
from .screen import Screen
from .wording import counted, tally

_STYLES = {"passed": "bold green", "partial": "bold yellow", "skipped": "bold yellow", "failed": "bold red"}
_MOST_LINES = 2
_MOST_CHOICES = 4


def show_summary(screen: Screen, report: Report, verbose: bool = False) -> None:
    if warning := phrases.weights_warning(report):
        screen.paragraph(warning, "yellow")
    screen.line(phrases.title(report), "bold")
    show_opening(screen, figures.opening(report), phrases.COMPARISON_HEADER)
    screen.line()
    if verbose:
        _show_details(screen, report)
    elif rows := phrases.pass_rows(report):
        screen.table(phrases.PASS_HEADER, rows, (1,))
    else:
        screen.line(phrases.NO_CHANGE)
    if report.tuning is not None:
        _show_tuning(screen, report.tuning, verbose)
    for line in phrases.repair_lines(report):
        screen.paragraph(line)
    _show_misses(screen, report, verbose)
    screen.line()
    show_checks(screen, report, verbose)


def show_opening(screen: Screen, opening: figures.Opening, header: figures.Row) -> None:
    screen.paragraph(opening.headline, _STYLES[opening.tone])
    screen.table(header, opening.rows, (1, 2, 3))
    screen.paragraph(" ".join(opening.notes), "dim")
    if opening.warning:
        screen.paragraph(opening.warning, "yellow")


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
    if report.ok:
        screen.paragraph(phrases.audience_line(report.audience), "yellow" if report.audience.lacks else "")
    for step in report.advice:
        screen.paragraph(f"Next: {step}", "cyan")


def _show_tuning(screen: Screen, choices: tuple[Choice, ...], verbose: bool) -> None:
    screen.line()
    screen.paragraph(figures.tuning_line(choices))
    tried = sorted((each for each in choices if each.outcome != "out of time"), key=lambda c: c.outcome != "chosen")
    count = len(tried) if verbose else max(_MOST_CHOICES, sum(each.outcome == "chosen" for each in tried))
    if tried:
        screen.table(figures.TUNING_HEADER, list(map(figures.tuning_row, tried[:count])), (2, 3))
    if len(tried) > count:
        screen.line(f"The report lists {counted(len(tried) - count, 'other form')}.", "dim")


def _show_misses(screen: Screen, report: Report, verbose: bool) -> None:
    groups = group_misses(each for each in report.stages if verbose or each.suits_target)
    shown = groups if verbose else groups[:_MOST_LINES]
    for group in shown:
        screen.paragraph(f"Not applied by {phrases.miss_line(group, 10 if verbose else 1)}")
    if len(groups) > len(shown):
        screen.line(f"Not applied for {counted(len(groups) - len(shown), 'other reason')}: see --verbose", "dim")


def _show_details(screen: Screen, report: Report) -> None:
    screen.table(phrases.COMPARISON_HEADER, figures.detail_rows(report), (1, 2, 3))
    screen.paragraph(figures.memory_note(report.after.memory), "dim")
    screen.line()
    screen.table(phrases.OP_COUNT_HEADER, phrases.op_count_rows(report.before, report.after), (1, 2, 3))
    for record in report.stages:
        screen.line()
        screen.line(f"{record.name}: {counted(len(record.rewrites), 'rewrite')} in {record.seconds:.3f} s", "bold")
        for rewrite in record.rewrites:
            sides = {"removed": rewrite.removed, "added": rewrite.added}
            edits = [f"{verb} {tally(op.type for op in ops)}" for verb, ops in sides.items() if ops]
            changes = "; ".join(filter(None, [*edits, rewrite.detail]))
            screen.paragraph(f"{rewrite.rule} at {phrases.place_of(rewrite)}: {changes}", indent=2)
    screen.line()
