"""Decides whether real Paddle is used, and starts it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import GraphoptError
from ..formats.source import PathLike
from ..runtime.paddle import Paddle, paddle_is_installed


def verifies_on_paddle(runtime: str | None, python: PathLike | None) -> bool:
    """Whether the user asked for Paddle, or chose no runtime and has it installed."""
    if runtime not in (None, "builtin", "paddle"):
        raise GraphoptError(f"there is no runtime {runtime}. Choose builtin or paddle.")
    return runtime != "builtin" and bool(runtime or python or paddle_is_installed())


def require_paddle(option: str, python: PathLike | None) -> None:
    if not (python or paddle_is_installed()):
        raise GraphoptError(
            f"{option} times the model on Paddle, which is not installed. "
            "Install paddlepaddle, or name an interpreter that has it with --python."
        )


@contextmanager
def paddle_if(is_needed: bool, python: PathLike | None) -> Iterator[Paddle | None]:
    if is_needed:
        with Paddle(os.fspath(python) if python else None) as paddle:
            yield paddle
    else:
        yield None
