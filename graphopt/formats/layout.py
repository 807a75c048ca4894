"""Finds the files of a model, from the path that a user gives."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..errors import GraphoptError
from .foreign import describe_foreign
from .format import HEAD_BYTES, Format
from .registry import FORMATS, PROGRAM_FILE_NAMES, recognize

PARAMS_SUFFIX = ".pdiparams"
_FOLDER_PROGRAMS = tuple(format.folder_program for format in FORMATS)
_FOLDER_PARAMS = ("__params__", "params")


@dataclass(frozen=True)
class Layout:
    """Where the files of a model are."""

    program: Path
    is_folder: bool  # Whether the model is the program's whole folder.
    params: Path | None  # The combined weights, if there are any.
    weight_folder: Path  # Where to look for a file per weight.
    searched: tuple[Path, ...]  # Where combined weights were looked for.


def locate(model: Path, params: Path | None = None, preferred: Format | None = None) -> Layout:
    """`preferred` is the format to take if the model is there in several."""
    program = _find_program(model, sorted(FORMATS, key=lambda format: format is not preferred))
    folder, is_folder = program.parent, model.is_dir() or program.name in _FOLDER_PROGRAMS
    if params is not None:
        if not (params.is_file() or params.is_dir()):
            raise GraphoptError(f"{params}: no such file. --params takes a weight file, or a folder of them.")
        return Layout(program, is_folder, None if params.is_dir() else params, params, ())
    searched = [folder / (stem_of(program) + PARAMS_SUFFIX)]
    if is_folder or not any((folder / name).exists() for name in _FOLDER_PROGRAMS):
        searched += [folder / name for name in _FOLDER_PARAMS]
    if is_folder and len(candidates := _visible(folder, f"*{PARAMS_SUFFIX}")) == 1:
        searched += candidates
    found = next((path for path in searched if path.is_file()), None)
    return Layout(program, is_folder, found, folder, tuple(dict.fromkeys(searched)))


def stem_of(program: Path) -> str:
    """A program's file name without its extension. In "model.opt", the ".opt" that graphopt added is not one."""
    return program.name if program.suffix == ".opt" else program.stem


def file_name(name: str) -> str:
    """The name of a weight's own file. Paddle encodes it in UTF-8, whatever the locale."""
    return os.fsdecode(name.encode())


def weight_file(folder: Path, name: str) -> Path | None:
    """The file of a weight that is stored on its own. None if its name would lead out of the folder."""
    parts = name.split("/")
    is_safe = all(part not in ("", ".", "..") and len(part.encode()) < 256 for part in parts)
    return folder / file_name(name) if is_safe and not set(name) & set("\\:\0") else None


def _find_program(model: Path, formats: list[Format]) -> Path:
    if model.is_dir():
        return _program_in(model, formats)
    for suffix in ("", *(format.suffix for format in formats)):
        if (path := model.with_name(model.name + suffix)).is_file():
            return path
    raise GraphoptError(f"{model}: no such file. Give a program file, its folder, or the prefix it was saved with.")


def _program_in(folder: Path, formats: list[Format]) -> Path:
    by_model: dict[str, Path] = {}
    for path in _named_like_programs(folder, formats):
        by_model.setdefault(stem_of(path), path)
    programs = list(by_model.values())
    programs = programs or [path for path in _visible(folder, "*") if recognize(head_of(path))]
    if len(programs) > 1:
        names = ", ".join(path.name for path in programs[:5])
        raise GraphoptError(f"{folder} holds several programs ({names}). Give the path of one.")
    if programs:
        return programs[0]
    for pattern in ("*.pdparams", "*.onnx"):
        for path in _visible(folder, pattern):
            if what := describe_foreign(head_of(path)):
                raise GraphoptError(f"{path} {what}")
    if below := _named_like_programs(folder, formats, "[!.]*/"):
        names = ", ".join(str(path) for path in below[:5])
        raise GraphoptError(f"{folder} holds no program itself, but there is {names}. Give the folder that has it.")
    raise GraphoptError(f"{folder} holds no program. Give the folder that has the {PROGRAM_FILE_NAMES} file.")


def _named_like_programs(folder: Path, formats: list[Format], below: str = "") -> list[Path]:
    patterns = [below + pattern for format in formats for pattern in (f"*{format.suffix}", format.folder_program)]
    paths = dict.fromkeys(path for pattern in patterns for path in _visible(folder, pattern))
    # Most JSON files are configs. One that has weights of its name is a program, even if it is damaged.
    return [
        path
        for path in paths
        if path.suffix != ".json" or path.with_suffix(PARAMS_SUFFIX).is_file() or recognize(head_of(path))
    ]


def twins_of(program: Path) -> list[Path]:
    """The paths at which a program of the same name, in any format, would load the weights of this one."""
    if program.name in _FOLDER_PROGRAMS:
        return [program.with_name(name) for name in _FOLDER_PROGRAMS if name != program.name]
    paths = (program.with_name(stem_of(program) + format.suffix) for format in FORMATS)
    return [path for path in paths if path != program]


def _visible(folder: Path, pattern: str) -> list[Path]:
    """The files that match, except hidden ones such as the `._` files that macOS adds to an archive."""
    return sorted(path for path in folder.glob(pattern) if path.is_file() and not path.name.startswith("."))


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)
