"""The list of the files that graphopt wrote, which lets a later run replace those files and no others.

It is a comment at the end of the Markdown report that lies beside the model, and holds a digest of each file's name.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

_MANIFEST = re.compile(r"^<!-- graphopt files: ([0-9a-f ]*) -->\n\Z", re.MULTILINE)


def name_digest(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:8]


def format_manifest(digests: Iterable[str]) -> str:
    return f"\n<!-- graphopt files: {' '.join(sorted(digests))} -->\n"


def has_manifest(text: str) -> bool:
    return _MANIFEST.search(text) is not None


def read_manifest(report: Path) -> set[str] | None:
    """The digests that a report lists. None if there is no such file, or it has no manifest."""
    match = _MANIFEST.search(report.read_text("utf-8", "replace")) if report.is_file() else None
    return set(match[1].split()) if match else None
