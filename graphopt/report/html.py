"""The report as one HTML file that needs no network. The page draws the rewrites itself, a few at a time."""

import html
import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from importlib.resources import files

from ..rewrite import OpRecord
from . import phrases
from .model import Report, group_misses
from .phrases import Row
from .plot import memory_plot
from .wording import printable

_MOST_OPS_DRAWN = 12
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_BROWSER = """<h2>Rewrites</h2>
<nav><input id="filter" type="search" placeholder="Filter by pass, rule, op or variable" aria-label="Filter">
<button id="previous">Previous</button><button id="next">Next</button><span id="position" aria-live="polite"></span>
</nav><div id="rewrites"><noscript>The pictures need JavaScript.</noscript></div>"""


def render(report: Report) -> str:
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{_tag('title', 'graphopt: ' + report.model)}<style>{_asset('page.css')}</style>"
    )
    body = "\n".join(_sections(report))
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n'


def _sections(report: Report) -> Iterator[str]:
    yield _tag("h1", phrases.title(report))
    if warning := phrases.weights_warning(report):
        yield _tag("p", warning, "verdict skipped")
    if not report.ok:
        yield _tag("p", phrases.NO_MODEL, "verdict failed")
    yield _tag("p", phrases.verdict_line(report.verification), f"verdict {report.verification.status}")
    yield _list(phrases.verdict_details(report.verification))
    yield from (_tag("p", phrases.withdrawal_line(each), "verdict partial") for each in report.withdrawn)
    yield from (_tag("p", phrases.gate_line(g), f"verdict {'passed' if g.passed else 'failed'}") for g in report.gates)
    yield _table(phrases.COMPARISON_HEADER, phrases.figure_rows(report.before, report.after), (1, 2, 3))
    yield _list(f"Next: {step}" for step in report.advice)
    yield _tag("h2", "Memory")
    yield memory_plot(report.before.memory, report.after.memory)
    yield _tag("p", phrases.memory_note(report.after.memory), "note")
    yield _tag("h2", "Passes")
    yield _table(phrases.PASS_HEADER, list(map(phrases.pass_row, report.stages)), (1, 2))
    if repairs := phrases.repair_lines(report):
        yield _tag("h2", "Repairs")
        yield _list(repairs)
    if misses := group_misses(report.stages):
        yield _tag("h2", "Missed")
        yield _list(phrases.miss_line(group, 10) for group in misses)
    yield _tag("h2", "Ops by type")
    yield _table(phrases.COMPARISON_HEADER, phrases.op_count_rows(report.before, report.after), (1, 2, 3))
    if any(record.rewrites for record in report.stages):
        yield _BROWSER
        yield f'<script id="data" type="application/json">{_rewrite_data(report)}</script>'
        yield f"<script>{_asset('page.js')}</script>"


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


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _tag(name: str, text: str, classes: str = "") -> str:
    attribute = f' class="{classes}"' if classes else ""
    return f"<{name}{attribute}>{html.escape(printable(text))}</{name}>"


def _list(items: Iterable[str]) -> str:
    elements = "".join(_tag("li", item) for item in items)
    return elements and f"<ul>{elements}</ul>"


def _table(header: Row, rows: Sequence[Row], numeric: Collection[int]) -> str:
    def line(name: str, row: Row) -> str:
        return f"<tr>{''.join(_tag(name, cell, 'number' * (i in numeric)) for i, cell in enumerate(row))}</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"
