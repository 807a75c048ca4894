"""Writes a report on its own, apart from a model."""

import os
from pathlib import Path

from ...errors import GraphoptError
from ..os_errors import reporting_os_errors
from ..source import Source
from .locks import sole_writer
from .manifest import read_manifest
from .staging import check_writable, clear_abandoned_stages, staging_folder, write_file


def check_report_path(source: Source, path: Path, output_program: Path | None = None) -> None:
    """Raise if a report cannot be written to `path`, or would replace the input or the optimized program."""
    with reporting_os_errors():
        source.refuse_overwrite(path)
        is_program = output_program and os.path.realpath(path) == os.path.realpath(output_program)
        if is_program or (path.exists() and not path.is_file()):
            raise GraphoptError(f"{path} is taken by something other than a report. Choose another with --report.")
        check_writable(path.parent, "--report")


def write_report(path: Path, text: str) -> None:
    """Write a report atomically. If it replaces one that has a manifest, keep that: the listed files still exist."""
    with reporting_os_errors("Free some space, or choose another place.", path), sole_writer(path.resolve().parent):
        earlier = read_manifest(path)
        replace_file(path, earlier.attach_to(text) if earlier else text.encode())


def replace_file(path: Path, data: bytes) -> None:
    path = path.resolve()
    clear_abandoned_stages(path.parent)
    with staging_folder(path.parent) as stage:
        write_file(stage / "report", lambda file: file.write(data))
        os.replace(stage / "report", path)
