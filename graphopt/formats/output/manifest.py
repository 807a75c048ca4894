"""The record of the files that graphopt wrote, which lets a later run replace those files and no others.

It is a comment that ends the Markdown report beside the model. It holds a digest of each file's name and one of its
contents. Release 0.1.0 recorded only the names.
"""

import hashlib
import os
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

_RECORD = re.compile(r"^<!-- graphopt files: ([0-9a-f: ]*)(?:; report: ([0-9a-f]+))? -->$\n?", re.MULTILINE)
_CHUNK = 1 << 20


class Manifest(NamedTuple):
    files: Mapping[str, str]  # From the digest of a name to that of the contents, which is "" if not recorded.
    appended: str = ""  # What the user added after the record. A new report keeps it.
    is_report_edited: bool = False  # Whether the text before the record has changed.

    def attach_to(self, report: str) -> bytes:
        entries = " ".join(f"{name}:{contents}".rstrip(":") for name, contents in sorted(self.files.items()))
        return f"{report}\n<!-- graphopt files: {entries}; report: {_text_digest(report)} -->\n{self.appended}".encode(
            errors="surrogateescape"
        )


def read_manifest(report: Path) -> Manifest | None:
    """None if there is no such file, or it has no record."""
    text = report.read_text("utf-8", "surrogateescape") if report.is_file() else ""
    match = _RECORD.search(text)
    if match is None:
        return None
    files = dict(entry.partition(":")[::2] for entry in match[1].split())
    return Manifest(files, text[match.end() :], match[2] not in (None, _text_digest(text[: match.start()])))


def name_digest(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:8]


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for chunk in iter(partial(file.read, _CHUNK), b""):
            digest.update(chunk)
    return digest.hexdigest()[:16]


def _text_digest(text: str) -> str:
    """Ignores white space, which Git and editors change unasked."""
    return hashlib.sha256("".join(text.split()).encode(errors="surrogateescape")).hexdigest()[:16]
