"""Turns errors from the file system into messages for the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..errors import GraphoptError


@contextmanager
def reporting_os_errors(
    remedy: str = "Check the path and its permissions.", path: Path | None = None
) -> Iterator[None]:
    """Raise an `OSError` as a `GraphoptError` that names `path`, or by default the file that caused it."""
    try:
        yield
    except OSError as error:
        where = f"{path or error.filename}: " if path or error.filename else ""
        raise GraphoptError(f"{where}{error.strerror or error}. {remedy}") from error
