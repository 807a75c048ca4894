"""The report as one HTML file that needs no network. The page draws the rewrites itself, a few at a time."""

import json
from collections.abc import Iterator, Sequence

from ..rewrite import OpRecord
from . import figures, phrases
from .markup import asset, bullets, page, table, tag
from .model import Report, group_misses
from .plot import memory_plot, paired_bars
from .wording import counted, milliseconds, printable

_MOST_OPS_DRAWN = 12
_MOST_TYPES = 10
_TIME_NOTE = (
    "The time of one call in each type of op that Paddle ran, after its own fusions. Timing each op slows it a little, "
    "so the sum can be over the latency. `graphopt profile` shows single ops."
)
_BROWSER = """<h2>Rewrites</h2>
<nav><input id="filter" type="search" placeholder="Filter by pass, rule, op or variable" aria-label="Filter">
<button id="previous">Previous</button><button id="next">Next</button><span id="position" aria-live="polite"></span>
</nav><div id="rewrites"><noscript>The pictures need JavaScript.</noscript></div>"""


def render(report: Report) -> str:
    return page(report.model, _sections(report))


def _sections(report: Report) -> Iterator[str]:
    yield tag("h1", phrases.title(report))
    if warning := phrases.weights_warning(report):
        yield tag("p", warning, "verdict skipped")
    if not report.ok:
        yield tag("p", phrases.NO_MODEL, "verdict failed")
    opening = figures.opening(report)
    yield tag("p", opening.headline, f"verdict {opening.tone}")
    yield table(phrases.COMPARISON_HEADER, opening.rows, (1, 2, 3))
    yield tag("p", " ".join(opening.notes), "note")
    if opening.warning:
        yield tag("p", opening.warning)
    yield tag("p", phrases.verdict_line(report.verification), f"verdict {report.verification.status}")
    yield bullets(phrases.verdict_details(report.verification))
    yield from (tag("p", phrases.withdrawal_line(each), "verdict partial") for each in report.withdrawn)
    yield from (tag("p", phrases.gate_line(g), f"verdict {'passed' if g.passed else 'failed'}") for g in report.gates)
    if report.ok:
        yield tag("p", phrases.audience_line(report.audience), "verdict partial" if report.audience.lacks else "")
    yield bullets(f"Next: {step}" for step in report.advice)
    if report.measured and report.measured.op_seconds:
        yield from _time_by_type(*report.measured.op_seconds)
    yield tag("h2", "Passes")
    rows = phrases.pass_rows(report)
    yield table(phrases.PASS_HEADER, rows, (1,)) if rows else tag("p", phrases.NO_CHANGE)
    if report.tuning is not None:
        yield tag("h2", "Tuning")
        yield tag("p", figures.tuning_line(report.tuning))
        yield table(figures.TUNING_HEADER, list(map(figures.tuning_row, report.tuning)), (2, 3))
    if repairs := phrases.repair_lines(report):
        yield tag("h2", "Repairs")
        yield bullets(repairs)
    if misses := group_misses(report.stages):
        yield tag("h2", "Not applied")
        yield tag("p", phrases.MISSES_NOTE, "note")
        yield bullets(phrases.miss_line(group, 10) for group in misses)
    yield tag("h2", "Counts and estimates")
    yield table(phrases.COMPARISON_HEADER, figures.detail_rows(report), (1, 2, 3))
    yield tag("p", figures.memory_note(report.after.memory), "note")
    yield tag("h2", f"Estimated memory during a call, {figures.peak_setting(report.after.memory)}")
    yield memory_plot(report.before.memory, report.after.memory)
    yield tag("h2", "Ops by type")
    yield table(phrases.OP_COUNT_HEADER, phrases.op_count_rows(report.before, report.after), (1, 2, 3))
    if any(record.rewrites for record in report.stages):
        yield _BROWSER
        yield f'<script id="data" type="application/json">{_rewrite_data(report)}</script>'
        yield f"<script>{asset('page.js')}</script>"


def _time_by_type(before: dict[str, float], after: dict[str, float]) -> Iterator[str]:
    types = sorted(before | after, key=lambda type: -max(before.get(type, 0), after.get(type, 0)))
    groups = {type: [type] for type in types[:_MOST_TYPES]}
    if rest := types[_MOST_TYPES:]:
        groups[counted(len(rest), "other type")] = rest
    pairs = {name: [sum(side.get(t, 0) for t in group) for side in (before, after)] for name, group in groups.items()}
    yield tag("h2", "Where the time goes")
    yield paired_bars(pairs, lambda seconds: milliseconds(seconds, 3) if seconds else "none")
    yield tag("p", _TIME_NOTE, "note")


def _rewrite_data(report: Report) -> str:
    rewrites = [
        {
            "title": printable(f"{record.name}: {each.rule}"),
            "place": printable(phrases.place_of(each)),
            "detail": printable(each.detail),
            "before": _picture(each.removed),
            "after": _picture(each.added),
        }
        for record in report.stages
        for each in record.rewrites
    ]
    return json.dumps(rewrites, separators=(",", ":")).replace("<", "\\u003c")  # A name must not close the script tag.


def _picture(ops: Sequence[OpRecord]) -> dict[str, object]:
    drawn = [
        (printable(op.type), list(map(printable, op.inputs)), list(map(printable, op.outputs)))
        for op in ops[:_MOST_OPS_DRAWN]
    ]
    return {"ops": drawn, "more": len(ops) - len(drawn)}
