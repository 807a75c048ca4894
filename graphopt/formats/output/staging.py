"""Atomic writes: files are written to a temporary folder beside their destination, then renamed into place."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ...errors import GraphoptError
from .locks import lock

Writer = Callable[[BinaryIO], object]  # Writes the contents of one file.
_STAGE_PREFIX = ".graphopt-"
_LOCK = "lock"
_SILENT_SECONDS = 3600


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


@contextmanager
def staging_folder(folder: Path) -> Iterator[Path]:
    """A temporary folder in `folder`. It holds a locked file for as long as its run lives."""
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=_STAGE_PREFIX, dir=folder) as stage,
        lock(Path(stage, _LOCK), os.O_RDWR | os.O_CREAT) as is_held,
    ):
        if is_held:
            Path(stage, _LOCK).write_text(str(os.getpid()))  # An empty file may be one that is about to be locked.
        yield Path(stage)


def clear_abandoned_stages(folder: Path) -> None:
    """Remove the staging folders that killed runs left in `folder`."""
    for stage in folder.glob(_STAGE_PREFIX + "?" * 8):
        with suppress(OSError):
            if set(os.listdir(stage)) <= {_LOCK, "new", "old", "report"} and _is_abandoned(stage):
                shutil.rmtree(stage)


def _is_abandoned(stage: Path) -> bool:
    mark = stage / _LOCK
    if mark.is_file() and mark.stat().st_size:
        with lock(mark, os.O_RDWR, wait=False) as is_free:
            return is_free
    # Its run took no lock, as in release 0.1.0, so only a long silence shows that it has ended.
    return all(time.time() - path.lstat().st_mtime > _SILENT_SECONDS for path in (stage, *stage.rglob("*")))


def write_file(path: Path, writer: Writer) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer(file)


def copy_file(source: Path, file: BinaryIO) -> None:
    with source.open("rb") as original:
        shutil.copyfileobj(original, file)
