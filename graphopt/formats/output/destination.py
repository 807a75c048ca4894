"""Writes the optimized model in the same file layout as its input.

The output appears whole or not at all. It replaces only files that an earlier run of graphopt wrote.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from ...errors import GraphoptError
from ..format import Model
from ..layout import PARAMS_SUFFIX, file_name, stem_of
from ..os_errors import reporting_os_errors
from ..source import Source
from ..weights import write_record, write_records
from .manifest import format_manifest, name_digest, read_manifest
from .reports import write_report
from .staging import Writer, can_swap_folder, check_writable, copy_file, staging_folder, swap_folder, write_file

FOLDER_REPORT = "graphopt-report.md"


class Destination:
    """Where the optimized form of `source` goes. The constructor raises if writing there is not safe."""

    def __init__(self, source: Source, out: str | os.PathLike[str] | None) -> None:
        self._source = source
        self.written: list[Path] = []  # To show to the user. A model that is a folder is listed as one path.
        layout = source.layout
        self.is_folder = layout is not None and layout.is_folder
        with reporting_os_errors():
            if layout is not None and self.is_folder:
                home = Path(os.path.abspath(layout.program.parent))
                named = layout.program.parent if layout.program.parent.name not in ("", "..") else home
                self.folder = Path(out) if out is not None else named.with_name(named.name + ".opt")
                self.program, self.report = self.folder / layout.program.name, self.folder / FOLDER_REPORT
                params_name = layout.params.name if layout.params else stem_of(layout.program) + PARAMS_SUFFIX
                self.params = self.folder / params_name
            else:
                self.program = _program_path(layout.program if layout else None, out, source.format.suffix)
                self.folder = self.program.parent
                self.params = self.folder / (stem_of(self.program) + PARAMS_SUFFIX)
                self.report = self.folder / f"{stem_of(self.program)}.report.md"
            self._earlier_digests = read_manifest(self.report) or set()
            self._check_paths()

    def write_report_alone(self, report: str) -> None:
        """Write the report of a run that made no model. An earlier model stays."""
        write_report(self.report, report + format_manifest(self._earlier_digests))
        self.written = [self.report]

    def write(self, model: Model, program: bytes, report: str) -> None:
        with reporting_os_errors("Free some space, or choose another place with -o.", self.program):
            files = self._weight_writers(model)
            if self.is_folder:
                files = self._side_files(model) | files
            files[self.program.name] = lambda file: file.write(program)
            self._refuse_unless_ours(*(self.folder / name for name in files))
            stale = self._earlier_paths()
            self._source.refuse_overwrite(*stale)
            report += format_manifest(map(name_digest, files))
            files = {self.report.name: lambda file: file.write(report.encode())} | files
            folder = self.folder.resolve()
            swaps = self.is_folder and can_swap_folder(folder, len(stale) + self.report.exists())
            with staging_folder(folder.parent if swaps else folder) as stage:
                for name, writer in files.items():
                    write_file(Path(stage, "new", name), writer)
                if swaps:
                    swap_folder(Path(stage), folder)
                else:
                    self._move_into_place(Path(stage, "new"), files, stale)
        self.written = [self.folder, self.report] if self.is_folder else [self.folder / name for name in files][::-1]

    def _check_paths(self) -> None:
        layout = self._source.layout
        if layout is not None and self.is_folder:
            for input_path in (layout.program.parent, layout.params or layout.weight_folder):
                if input_path.resolve().is_relative_to(os.path.realpath(self.folder)):
                    raise GraphoptError(
                        f"{self.folder} holds the input, which is never changed. Choose another with -o."
                    )
        self._source.refuse_overwrite(self.program, self.params, self.report)
        if self.program == self.params:
            raise GraphoptError(f"{self.program} is the name that the weights would get. Choose another with -o.")
        check_writable(self.folder, "-o")
        self._refuse_unless_ours(self.program, *([self.params] if layout and layout.params else []))
        if read_manifest(self.report) is None:
            self._refuse_unless_ours(self.report)

    def _is_ours(self, path: Path) -> bool:
        return name_digest(path.relative_to(self.folder).as_posix()) in self._earlier_digests

    def _earlier_paths(self) -> list[Path]:
        """The files that an earlier run wrote here, except its report."""
        candidates = self.folder.rglob("*") if self.is_folder and self._earlier_digests else (self.program, self.params)
        return [path for path in candidates if self._is_ours(path) and path.is_file()]

    def _refuse_unless_ours(self, *paths: Path) -> None:
        for path in paths:
            if path.exists() and not (path.is_file() and (self._is_ours(path) or not path.stat().st_size)):
                raise GraphoptError(
                    f"{path} exists, and graphopt has no record of writing it. Remove it, or choose another with -o."
                )

    def _weight_writers(self, model: Model) -> dict[str, Writer]:
        values, layout = model.stored_values(), self._source.layout
        if not model.graph.has_weights or not (values or self._source.weight_names or (layout and layout.params)):
            return {}
        if self.is_folder and self._source.weight_files:
            return {file_name(value.name): partial(write_record, value=value) for value in values}
        return {self.params.name: partial(write_records, values=values)}

    def _side_files(self, model: Model) -> dict[str, Writer]:
        """The other files in the input's folder, such as a config, which are copied to the output."""
        layout = self._source.layout
        assert layout is not None
        stem = stem_of(layout.program)
        left_out = {FOLDER_REPORT, layout.program.name, *(file.name for file in self._source.weight_files)}
        if layout.params:
            left_out |= {layout.params.name}
        if [value.name for value in model.stored_values()] != self._source.weight_names:
            left_out |= {f"{stem}.pdiparams.info", f"{stem}.json"}  # These describe the old weights.
        files = sorted(path for path in layout.program.parent.iterdir() if path.is_file() and path.name not in left_out)
        return {path.name: partial(copy_file, path) for path in files}

    def _move_into_place(self, stage: Path, names: Iterable[str], stale: list[Path]) -> None:
        """Move the staged files into place one by one.

        The old program is removed first and the new one is moved last. So even if this is interrupted, no program
        lies beside the wrong weights.
        """
        for path in (self.program, *stale):
            path.unlink(missing_ok=True)
        for name in names:
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            os.replace(stage / name, self.folder / name)


def _program_path(source: Path | None, out: str | os.PathLike[str] | None, suffix: str) -> Path:
    """Where a program that is not a folder goes. `out` may name a file, a folder or a prefix."""
    if out is None:
        if source is None:
            raise GraphoptError("a model that was given as bytes has no default output. Give a path.")
        return source.with_name(f"{source.stem}.opt{source.suffix}")
    path = Path(out)
    if path.is_dir() or os.fspath(out).endswith(("/", os.sep)):
        return path / (source.name if source else f"model{suffix}")
    is_prefix = path.suffix in ("", ".opt") and (source is None or source.suffix == suffix)
    return path.with_name(path.name + suffix) if is_prefix else path
