"""Prints lines and tables. Markup and escape codes in the text are shown, never interpreted."""

import textwrap
from collections.abc import Collection, Sequence
from itertools import takewhile

from rich.console import Console
from rich.text import Text

from .wording import printable

_GAP = 3


class Screen:
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console()

    def line(self, text: str = "", style: str = "") -> None:
        """Print one line as it is, so that a path in it can be copied."""
        self._print([printable(text)], style)

    def paragraph(self, text: str, style: str = "", indent: int = 0) -> None:
        self._print(self._wrap(" " * indent, printable(text), 2 * indent), style)

    def paths(self, label: str, paths: Sequence[object]) -> None:
        """Print paths on one line if they fit, and otherwise one to a line."""
        names = [printable(str(path)) for path in paths]
        line = f"{label} {', '.join(names)}"
        lines = [f"{'' if index else label:{len(label)}} {name}" for index, name in enumerate(names)]
        self._print([line] if len(line) <= self._console.width else lines)

    def table(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[str]],
        numeric: Collection[int] = (),
        notes: Sequence[str] = (),
    ) -> None:
        """Print a table whose last column wraps. Unlike rich's tables, it never cuts a name and is fast when long.

        `notes` has a text for each row, which goes beneath it from the first column that is not numeric.
        """
        cells = [list(map(printable, row)) for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*cells)]

        def lay_out(row: list[str]) -> list[str]:
            *first, last = (c.rjust(w) if i in numeric else c.ljust(w) for i, (c, w) in enumerate(zip(row, widths)))
            start = "".join(cell + " " * _GAP for cell in first)
            return self._wrap(start, last.rstrip(), len(start)) or [start.rstrip()]

        self._print(lay_out(cells[0]), "bold")
        if notes:
            indent = sum(widths[i] + _GAP for i in takewhile(numeric.__contains__, range(len(widths))))
            for row, note in zip(cells[1:], notes):
                self._print(lay_out(row))
                self._print(self._wrap(" " * indent, printable(note), indent), "dim")
        elif rows:
            self._print([line for row in cells[1:] for line in lay_out(row)])

    def _wrap(self, start: str, text: str, hanging_indent: int) -> list[str]:
        width = max(self._console.width, hanging_indent + 20)
        if text and len(start + text) <= width:
            return [start + text]
        return textwrap.wrap(
            text, width, initial_indent=start, subsequent_indent=" " * hanging_indent, break_long_words=False,
            break_on_hyphens=False,
        )  # fmt: skip

    def _print(self, lines: list[str], style: str = "") -> None:
        self._console.print(Text("\n".join(lines), style), soft_wrap=True)
