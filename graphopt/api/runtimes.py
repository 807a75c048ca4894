"""Decides whether real Paddle is used, and starts it."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext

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


def paddle_if(is_needed: bool, python: PathLike | None) -> AbstractContextManager[Paddle | None]:
    return Paddle(python) if is_needed else nullcontext()
