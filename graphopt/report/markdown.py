"""The report as Markdown, short enough for a pull request comment however large the model is."""

import html
import re
from collections.abc import Collection, Iterator, Sequence

from . import figures, phrases
from .figures import Row
from .model import Report, group_misses, group_rewrites
from .wording import printable, tally

_MOST_ROWS = 30
_LONGEST_TEXT = 600
# Punctuation that starts markup or a bare link. An underscore inside a word starts none.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def render(report: Report) -> str:
    return "\n\n".join(filter(None, _blocks(report))) + "\n"


def _blocks(report: Report) -> Iterator[str]:
    yield f"## graphopt: {_text(phrases.title(report))}"
    if warning := phrases.weights_warning(report):
        yield f"> {_text(warning)}"
    if not report.ok:
        yield f"**{phrases.NO_MODEL}**"
    opening = figures.opening(report)
    yield f"**{_text(opening.headline)}**"
    yield _table(phrases.COMPARISON_HEADER, opening.rows, (1, 2, 3))
    yield _text(" ".join(opening.notes))
    yield _text(opening.warning or "")
    yield f"**{_text(phrases.verdict_line(report.verification))}**"
    yield _list([*phrases.verdict_details(report.verification), *map(phrases.gate_line, report.gates)])
    yield _list(list(map(phrases.withdrawal_line, report.withdrawn)))
    yield _text(phrases.audience_line(report.audience)) if report.ok else ""
    yield _table(phrases.PASS_HEADER, phrases.pass_rows(report), (1,)) or phrases.NO_CHANGE
    if report.tuning is not None:
        yield "### Tuning"
        yield _text(figures.tuning_line(report.tuning))
        yield _table(figures.TUNING_HEADER, list(map(figures.tuning_row, report.tuning)), (2, 3))
    if repairs := phrases.repair_lines(report):
        yield "### Repairs"
        yield _list(repairs)
    if misses := group_misses(report.stages):
        yield "### Not applied"
        yield phrases.MISSES_NOTE
        yield _list([phrases.miss_line(group, 3) for group in misses])
    if report.advice:
        yield "### Next steps"
        yield _list(report.advice)
    yield _folded("Rewrites", _rewrite_table(report))
    details = _table(phrases.COMPARISON_HEADER, figures.detail_rows(report), (1, 2, 3))
    yield _folded("Counts and estimates", f"{details}\n\n{_text(figures.memory_note(report.after.memory))}")
    counts = phrases.op_count_rows(report.before, report.after)
    yield _folded("Ops by type", _table(phrases.OP_COUNT_HEADER, counts, (1, 2, 3)))


def _rewrite_table(report: Report) -> str:
    rows = [
        (name, rule, f"{len(rewrites):,}", tally(removed), tally(added), phrases.places(rewrites))
        for name, rule, removed, added, rewrites in group_rewrites(report.stages)
    ]
    return _table(("Pass", "Rule", "Times", "Removed", "Added", "At"), rows, (2,))


def _text(text: str) -> str:
    text = printable(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "...")
    return html.escape(_MARKUP.sub(r"\\\g<0>", text), quote=False)


def _list(items: Sequence[str]) -> str:
    return "\n".join(f"- {_text(item)}" for item in items[:_MOST_ROWS]) + _rest(items)


def _table(header: Row, rows: Sequence[Row], numeric: Collection[int]) -> str:
    rule = tuple("--:" if column in numeric else "---" for column in range(len(header)))
    lines = [f"| {' | '.join(map(_text, row))} |" for row in (header, rule, *rows[:_MOST_ROWS])]
    return "\n".join(lines) + _rest(rows) if rows else ""


def _rest(rows: Sequence[object]) -> str:
    return f"\n\nThe HTML and JSON reports have {len(rows) - _MOST_ROWS:,} more." if len(rows) > _MOST_ROWS else ""


def _folded(summary: str, body: str) -> str:
    return body and f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
