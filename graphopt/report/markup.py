"""The pieces of an HTML page that needs no network. Any text given to them stays text."""

import html
from collections.abc import Collection, Iterable, Sequence
from importlib.resources import files

from .wording import printable

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"


def page(subject: str, sections: Iterable[str]) -> str:
    head = (
        f'<meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{tag('title', 'graphopt: ' + subject)}<style>{asset('page.css')}</style>"
    )
    body = "\n".join(sections)
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}</head>\n<body>\n{body}\n</body></html>\n'


def asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def tag(name: str, text: str, classes: str = "") -> str:
    attribute = f' class="{classes}"' if classes else ""
    return f"<{name}{attribute}>{html.escape(printable(text))}</{name}>"


def bullets(items: Iterable[str]) -> str:
    elements = "".join(tag("li", item) for item in items)
    return elements and f"<ul>{elements}</ul>"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], numeric: Collection[int]) -> str:
    def line(name: str, row: Sequence[str]) -> str:
        return f"<tr>{''.join(tag(name, cell, 'number' * (i in numeric)) for i, cell in enumerate(row))}</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"
