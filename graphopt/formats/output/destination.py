"""Writes the optimized model in the same file layout as its input.

The output appears whole or not at all. Runs take turns, and replace only what an earlier one wrote.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

from ...errors import GraphoptError
from ..format import Model
from ..layout import PARAMS_SUFFIX, file_name, head_of, stem_of, twins_of
from ..os_errors import reporting_os_errors
from ..program_desc import PROGRAM_DESC
from ..registry import recognize
from ..source import Source
from ..weight_info import info_path, write_info
from ..weights import write_record, write_records
from .locks import sole_writer
from .manifest import file_digest, name_digest
from .ownership import EarlierOutput
from .reports import replace_file
from .staging import (
    Writer,
    can_swap_folder,
    check_writable,
    clear_abandoned_stages,
    copy_file,
    staging_folder,
    swap_folder,
    write_file,
)

FOLDER_REPORT = "graphopt-report.md"
_NO_SPACE = "Free some space, or choose another place with -o."


class Destination:
    """Where the optimized form of `source` goes. The constructor raises if writing there is not safe."""

    def __init__(self, source: Source, out: str | os.PathLike[str] | None) -> None:
        self._source = source
        self.written: list[Path] = []  # To show to the user. A model that is a folder is listed as one path.
        self.warning: str | None = None  # What the user must know about where the model was written.
        layout = source.layout
        self.is_folder = layout is not None and layout.is_folder
        with reporting_os_errors():
            if layout is not None and self.is_folder:
                home = Path(os.path.abspath(layout.program.parent))
                named = layout.program.parent if layout.program.parent.name not in ("", "..") else home
                self.folder = Path(out) if out is not None else named.with_name(named.name + ".opt")
                self.program, self.report = self.folder / source.output_name, self.folder / FOLDER_REPORT
                own_params = layout.params if source.keeps_layout else None
                self.params = self.folder / (own_params.name if own_params else stem_of(self.program) + PARAMS_SUFFIX)
            else:
                self.program = _program_path(source, out)
                self.folder = self.program.parent
                self.params = self.folder / (stem_of(self.program) + PARAMS_SUFFIX)
                self.report = self.folder / f"{stem_of(self.program)}.report.md"
            self.info = info_path(self.params)
            self._check_paths()

    def __repr__(self) -> str:
        return f"<Destination: wrote {', '.join(map(str, self.written)) or 'nothing yet'}>"

    def write_report_alone(self, report: str) -> None:
        """Write the report of a run that made no model. An earlier model stays."""
        with reporting_os_errors(_NO_SPACE, self.report), sole_writer(self.folder):
            replace_file(self.report, self._earlier().manifest.attach_to(report))
        self.written = [self.report]

    def write(self, model: Model, program: bytes, report: str) -> None:
        with reporting_os_errors(_NO_SPACE, self.program), sole_writer(self.folder):
            files = self._weight_writers(model)
            if self._source.info_file and self.info.name in files and program == self._source.program:
                files[self.info.name] = partial(copy_file, self._source.info_file)
            if self.is_folder:
                files = self._side_files(model) | files
            files[self.program.name] = lambda file: file.write(program)
            self._replace_earlier(files, report)
        paths = [self.folder] if self.is_folder else [self.folder / name for name in reversed(files)]
        self.written = [*paths, self.report]
        if self._hinders_original(model):
            self.warning = (
                f"paddle.jit.load takes {self.program.name} for a part of the original, which will not load while they "
                "share a folder. Move the output, or write it elsewhere with -o."
            )

    def _hinders_original(self, model: Model) -> bool:
        """Whether `paddle.jit.load` of the input would read this output too, and find weights that it does not list."""
        layout = self._source.layout
        if layout is None or self._source.info_file is None or not self.folder.samefile(layout.program.parent):
            return False
        is_method = re.fullmatch(rf"{re.escape(stem_of(layout.program))}[^.]*\.[^.]+", stem_of(self.program))
        return bool(is_method and {value.name for value in model.stored_values()} - set(self._source.weight_names))

    def _replace_earlier(self, files: Mapping[str, Writer], report: str) -> None:
        folder = self.folder.resolve()
        clear_abandoned_stages(folder)
        if self.is_folder:
            clear_abandoned_stages(folder.parent)
        earlier = self._earlier()
        stale = earlier.paths()
        self._source.refuse_overwrite(*stale)

        def can_swap() -> bool:
            return self.is_folder and can_swap_folder(folder, len(stale) + self.report.exists())

        with staging_folder(folder.parent if can_swap() else folder) as stage:
            new = stage / "new"
            for name, writer in files.items():
                write_file(new / name, writer)
            digests = {name: file_digest(new / name) for name in files}
            # Even where none is written, a description or a program for other weights must not stay beside these.
            misfits = [self.info, *(path for path in twins_of(self.program) if _is_program(path))]
            earlier.refuse_loss(
                dict.fromkeys(misfits, "") | {self.folder / name: digest for name, digest in digests.items()}
            )
            manifest = earlier.manifest._replace(files={name_digest(name): digest for name, digest in digests.items()})
            write_file(new / self.report.name, lambda file: file.write(manifest.attach_to(report)))
            if stage.parent != folder and can_swap():  # The user may have added a file meanwhile.
                swap_folder(stage, folder)
            else:
                self._move_into_place(new, [self.report.name, *files], stale)

    def _check_paths(self) -> None:
        layout = self._source.layout
        if layout is not None and self.is_folder:
            for input_path in (layout.program.parent, layout.params or layout.weight_folder):
                if input_path.resolve().is_relative_to(os.path.realpath(self.folder)):
                    raise GraphoptError(
                        f"{self.folder} holds the input, which is never changed. Choose another with -o."
                    )
        self._source.refuse_overwrite(self.program, self.params, self.info, self.report)
        if self.program == self.params:
            raise GraphoptError(f"{self.program} is the name that the weights would get. Choose another with -o.")
        check_writable(self.folder, "-o")
        self._earlier()

    def _earlier(self) -> EarlierOutput:
        layout = self._source.layout
        return EarlierOutput(self.report, layout.program.parent if layout and self.is_folder else None)

    def _weight_writers(self, model: Model) -> dict[str, Writer]:
        values, layout = model.stored_values(), self._source.layout
        if not model.graph.has_weights or not (values or self._source.weight_names or (layout and layout.params)):
            return {}
        if self.is_folder and self._source.weight_files and self._source.keeps_layout:
            return {file_name(value.name): partial(write_record, value=value) for value in values}
        files: dict[str, Writer] = {self.params.name: partial(write_records, values=values)}
        suits_jit_load = self.program.suffix == PROGRAM_DESC.suffix and self.params.suffix == PARAMS_SUFFIX
        if self._source.wants_info(model.graph) and (self._source.info_file or suits_jit_load):
            files = {self.info.name: partial(write_info, values=values)} | files
        return files

    def _side_files(self, model: Model) -> dict[str, Writer]:
        """The other files in the input's folder, such as a config, which are copied to the output."""
        layout = self._source.layout
        assert layout is not None
        stem = stem_of(layout.program)
        left_out = {FOLDER_REPORT, layout.program.name, *(file.name for file in self._source.weight_files)}
        if layout.params:
            left_out |= {layout.params.name}
        values = model.stored_values()
        has_new_weights = [v.name for v in values] != self._source.weight_names or any(v.is_derived for v in values)
        if has_new_weights:
            left_out |= {f"{stem}.pdiparams.info"}
        files = sorted(path for path in layout.program.parent.iterdir() if path.is_file() and path.name not in left_out)
        # A program without weights of its own would be loaded with the new ones.
        stale = [path for path in files if has_new_weights and _is_program(path) and not _has_weights(path, files)]
        if stale:
            names = ", ".join(path.name for path in stale)
            self.warning = f"{names} was left out, since it does not fit the new weights. --format chooses the program."
        return {path.name: partial(copy_file, path) for path in files if path not in stale}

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


def _is_program(path: Path) -> bool:
    return path.is_file() and recognize(head_of(path)) is not None


def _has_weights(program: Path, files: list[Path]) -> bool:
    return program.with_name(stem_of(program) + PARAMS_SUFFIX) in files


def _program_path(source: Source, out: str | os.PathLike[str] | None) -> Path:
    """Where a program that is not a folder goes. `out` may name a file, a folder or a prefix."""
    name, suffix = Path(source.output_name), source.output_format.suffix
    if out is None:
        if source.layout is None:
            raise GraphoptError("a model that was given as bytes has no default output. Give a path.")
        return source.layout.program.with_name(f"{name.stem}.opt{name.suffix}")
    path = Path(out)
    if path.is_dir() or os.fspath(out).endswith(("/", os.sep)):
        return path / name
    is_prefix = path.suffix in ("", ".opt") and name.suffix == suffix
    return path.with_name(path.name + suffix) if is_prefix else path
