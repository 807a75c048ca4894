"""Advisory locks. They hold between threads as between processes, and the system frees those of a killed run."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def lock(path: Path, flags: int = os.O_RDONLY, wait: bool = True) -> Iterator[bool]:
    """Lock a file or folder, opened with `flags`. Yields whether that worked: not every system has locks."""
    with ExitStack() as stack:
        is_held = False
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                descriptor = os.open(path, flags, 0o600)
                stack.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
                is_held = True
        yield is_held


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait until no other run writes to `folder`. Its parent is locked too, since a run may create or swap it."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        for each in dict.fromkeys((folder.parent, folder)):
            stack.enter_context(lock(each))
        yield
