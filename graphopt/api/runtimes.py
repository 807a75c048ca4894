"""Chooses the runtimes to verify on."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import GraphoptError
from ..formats.source import PathLike
from ..runtime.paddle import Paddle, paddle_is_installed


@contextmanager
def paddle_for(runtime: str | None, python: PathLike | None, can_run: bool) -> Iterator[Paddle | None]:
    """Start real Paddle if the user asked for it, or chose no runtime and has it installed. Otherwise give None."""
    if runtime not in (None, "builtin", "paddle"):
        raise GraphoptError(f"there is no runtime {runtime}. Choose builtin or paddle.")
    if can_run and runtime != "builtin" and (runtime or python or paddle_is_installed()):
        with Paddle(os.fspath(python) if python else None) as paddle:
            yield paddle
    else:
        yield None
