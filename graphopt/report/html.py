"""The report as one HTML file that needs no network. The page draws the rewrites itself, a few at a time."""

import json
from collections.abc import Iterator, Sequence

from ..rewrite import OpRecord
from . import phrases
from .markup import asset, bullets, page, table, tag
from .model import Report, group_misses
from .plot import memory_plot
from .wording import printable

_MOST_OPS_DRAWN = 12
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
    yield tag("p", phrases.verdict_line(report.verification), f"verdict {report.verification.status}")
    yield bullets(phrases.verdict_details(report.verification))
    yield from (tag("p", phrases.withdrawal_line(each), "verdict partial") for each in report.withdrawn)
    yield from (tag("p", phrases.gate_line(g), f"verdict {'passed' if g.passed else 'failed'}") for g in report.gates)
    yield table(phrases.COMPARISON_HEADER, phrases.figure_rows(report.before, report.after), (1, 2, 3))
    yield bullets(f"Next: {step}" for step in report.advice)
    yield tag("h2", "Memory")
    yield memory_plot(report.before.memory, report.after.memory)
    yield tag("p", phrases.memory_note(report.after.memory), "note")
    yield tag("h2", "Passes")
    yield table(phrases.PASS_HEADER, list(map(phrases.pass_row, report.stages)), (1, 2))
    if repairs := phrases.repair_lines(report):
        yield tag("h2", "Repairs")
        yield bullets(repairs)
    if misses := group_misses(report.stages):
        yield tag("h2", "Missed")
        yield bullets(phrases.miss_line(group, 10) for group in misses)
    yield tag("h2", "Ops by type")
    yield table(phrases.COMPARISON_HEADER, phrases.op_count_rows(report.before, report.after), (1, 2, 3))
    if any(record.rewrites for record in report.stages):
        yield _BROWSER
        yield f'<script id="data" type="application/json">{_rewrite_data(report)}</script>'
        yield f"<script>{asset('page.js')}</script>"


def _rewrite_data(report: Report) -> str:
    rewrites = [
        {
            "title": printable(f"{record.name}: {each.rule}"),
            "place": printable(each.at + (f" ({each.location})" if each.location else "")),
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
