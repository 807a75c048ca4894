"""Atomic writes: files are written to a temporary folder beside their destination, then renamed into place."""

import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from ...errors import GraphoptError

Writer = Callable[[BinaryIO], object]  # Writes the contents of one file.


def check_writable(folder: Path, flag: str) -> None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise GraphoptError(f"{nearest} is not a folder that you can write to. Choose another place with {flag}.")


def can_swap_folder(folder: Path, own_files: int) -> bool:
    """Whether a folder can be replaced whole: it holds only graphopt's `own_files`, and renaming it is safe."""
    if not folder.exists():
        return True
    must_stay = os.path.ismount(folder) or Path.cwd() == folder or not os.access(folder.parent, os.W_OK)
    return not must_stay and len(os.listdir(folder)) == own_files and all(path.is_file() for path in folder.iterdir())


def swap_folder(stage: Path, folder: Path) -> None:
    """Replace `folder` with the subfolder "new" of `stage`. If that fails, put the old folder back."""
    new, old = stage / "new", stage / "old"
    if not folder.exists():
        new.rename(folder)
        return
    shutil.copymode(folder, new)
    try:
        folder.rename(old)
        new.rename(folder)
    finally:
        if not folder.exists():
            old.rename(folder)


def staging_folder(folder: Path) -> tempfile.TemporaryDirectory[str]:
    folder.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(prefix=".graphopt-", dir=folder)


def write_file(path: Path, writer: Writer) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer(file)


def copy_file(source: Path, file: BinaryIO) -> None:
    with source.open("rb") as original:
        shutil.copyfileobj(original, file)
