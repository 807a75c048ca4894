"""Reads a model, from files or from bytes."""

from __future__ import annotations

import copy
import os
from functools import cache
from pathlib import Path

from ..errors import GraphoptError
from ..ir import Graph, Value
from . import limits
from .conversion import to_program_desc
from .foreign import EXPORT_AGAIN, describe_foreign, looks_like_weights
from .format import HEAD_BYTES, MalformedError, TooNewError
from .layout import PARAMS_SUFFIX, Layout, locate, stem_of, twins_of, weight_file
from .os_errors import reporting_os_errors
from .pir import PIR
from .program_desc import PROGRAM_DESC
from .registry import PROGRAM_FILE_NAMES, format_named, likeliest_format, recognize
from .weight_info import info_path, needs_info, reuse_listed_names
from .weights import Buffer, WeightError, map_file, read_records

PathLike = str | os.PathLike[str]
PathOrBytes = PathLike | bytes
_RIGHT_WEIGHTS = "Give the weights that were exported with this program, with --params if they lie elsewhere."


class Source:
    """A model as the user gave it. Each `load` gives a new graph.

    `format` names the format to write it in. Unless it `keeps_layout`, it is written as NAME.pdmodel or NAME.json,
    with all its weights in NAME.pdiparams.
    """

    def __init__(
        self,
        model: PathOrBytes,
        params: PathOrBytes | None = None,
        format: str | None = None,
        keeps_layout: bool = True,
    ) -> None:
        self.keeps_layout = keeps_layout
        wanted = None if format is None else format_named(format)
        self.layout: Layout | None = None
        self.weight_files: list[Path] = []  # The files that hold one weight each.
        self.weight_names: list[str] = []
        self._map_once = cache(map_file)  # Each memory map holds a file descriptor, so every `load` shares it.
        self._params_name = "the weight data" if isinstance(params, bytes) else str(params)
        self._params: Buffer | None = params if isinstance(params, bytes) else None
        params_path = None if params is None or isinstance(params, bytes) else Path(params)
        with reporting_os_errors():
            if isinstance(model, bytes):
                self.name, self.program = "the program", model
            else:
                self.layout = locate(Path(model), params_path, wanted)
                self.name, self.program = str(self.layout.program), _read_program(self.layout.program)
                params_path = self.layout.params
            if self._params is None and params_path is not None:
                self._params_name, self._params = str(params_path), map_file(params_path)
        self.format = likeliest_format(self.program[:HEAD_BYTES], self.name)
        self.output_format = wanted or self.format
        if self.output_format not in (self.format, PROGRAM_DESC):
            raise GraphoptError(f"{self.name} is a ProgramDesc, which cannot be written as JSON. Leave out --format.")

    def converted(self) -> Source:
        """This model in its output format, with the same weights."""
        if self.output_format is self.format:
            return self
        other = copy.copy(self)
        other.program, other.format = to_program_desc(self._decode(), self.name), self.output_format
        return other

    @property
    def output_name(self) -> str:
        """The program's file name in the output format."""
        if self.layout is None:
            return f"model{self.output_format.suffix}"
        program = self.layout.program
        if not self.keeps_layout:
            return stem_of(program).strip("_") + self.output_format.suffix
        if self.output_format is self.format:
            return program.name
        is_unnamed = program.name == self.format.folder_program
        return self.output_format.folder_program if is_unnamed else stem_of(program) + self.output_format.suffix

    def _decode(self) -> Graph:
        try:
            return self.format.decode(self.program)
        except MalformedError as error:
            raise GraphoptError(f"{self.name} {_diagnosis(self.program[:HEAD_BYTES], str(error))}") from None
        except TooNewError as error:
            raise GraphoptError(f"{self.name} {error}. Upgrade graphopt, or export with an older Paddle.") from None

    def load(self) -> Graph:
        graph = self._decode()
        values = self.format.stored_values(graph)
        self.weight_names = [value.name for value in values]
        with reporting_os_errors():
            # A program without weights ignores a weight file that lies beside it, but not one that the user named.
            named_by_user = self.layout and self.layout.params not in self.layout.searched
            if self._params is not None and (values or named_by_user):
                _read_weights(self._params_name, self._params, values)
            elif self.layout is not None:
                self._read_weight_files(self.layout, values)
        graph.has_weights = all(value.weight for value in values)
        return graph

    @property
    def weights_sought(self) -> tuple[str, ...]:
        """Where weights were looked for, to show to the user. Only the first entry spells out the folder."""
        if self.layout is None or not self.layout.searched:
            return ()
        first, *others = self.layout.searched
        return (str(first), *(path.name for path in others), "a file for each")

    @property
    def info_file(self) -> Path | None:
        """The description of the weights for `paddle.jit.load`, if the model came with one. JSON needs none."""
        if self.layout is None or self.layout.program.suffix == PIR.suffix:
            return None
        params = (self.layout.params, self.layout.program.with_name(stem_of(self.layout.program) + PARAMS_SUFFIX))
        return next((info_path(path) for path in params if path and info_path(path).is_file()), None)

    def reuse_weight_names(self, optimized: Graph) -> None:
        """Name new weights so that the output can lie beside this model. See `reuse_listed_names`."""
        if self.info_file:
            reuse_listed_names(optimized, self.output_format.stored_values(optimized), self.weight_names)

    def wants_info(self, optimized: Graph) -> bool:
        """Whether the output gets a `.pdiparams.info`."""
        return self.output_format is PROGRAM_DESC and (self.info_file is not None or needs_info(optimized))

    def refuse_overwrite(self, *paths: Path) -> None:
        """Raise if writing or removing any of `paths` would change the input."""
        if self.layout is None:
            return
        programs = self.layout.program, *twins_of(self.layout.program)
        inputs = [*programs, self.layout.params, self.info_file, *self.weight_files]
        identities = {_identity(path) for path in inputs if path and path.exists()}
        for path in paths:
            if path.exists() and _identity(path) in identities:
                raise GraphoptError(f"{path} is part of the input, which is never changed. Choose another path.")

    def _read_weight_files(self, layout: Layout, values: list[Value]) -> None:
        files = {value: weight_file(layout.weight_folder, value.name) for value in values}
        found = {value: file for value, file in files.items() if file and file.is_file()}
        if not found and layout.searched:
            return  # The model has no weights with it, which is an error only if the user named a folder of them.
        for value, file in files.items():
            if file is None:
                raise GraphoptError(
                    f"{self.name}: the weight {value.name} would lie outside {layout.weight_folder}. "
                    "Export the model with combined weights."
                )
            if value not in found:
                missing = len(files) - len(found)
                raise GraphoptError(f"{file} is missing ({missing} of {len(files)} weights are). {_RIGHT_WEIGHTS}")
        for value, file in found.items():
            _read_weights(str(file), self._map_once(file), [value])
        self.weight_files = list(found.values())


def _identity(path: Path) -> tuple[int, int]:
    """Identifies a file, whichever path or link leads to it."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _read_program(path: Path) -> bytes:
    size = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        if not recognize(head) and (describe_foreign(head) or looks_like_weights(head)):
            raise GraphoptError(f"{path} {_diagnosis(head, '')}")
        if size > limits.PROGRAM_BYTES:
            raise GraphoptError(f"{path} is over 2 GiB, which no program can be. Give the {PROGRAM_FILE_NAMES} file.")
        file.seek(0)
        return file.read()


def _diagnosis(head: bytes, fault: str) -> str:
    if looks_like_weights(head):
        return f"holds weights, not a program. Give the {PROGRAM_FILE_NAMES} file beside it."
    foreign = None if recognize(head) else describe_foreign(head)
    return foreign or f"is not a valid program: {fault}. {EXPORT_AGAIN}"


def _read_weights(name: str, buffer: Buffer, values: list[Value]) -> None:
    try:
        read_records(buffer, values)
    except WeightError as error:
        foreign = describe_foreign(buffer[:HEAD_BYTES])
        raise GraphoptError(f"{name} {foreign or f'does not fit the program: {error}. {_RIGHT_WEIGHTS}'}") from None
