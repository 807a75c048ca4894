"""Real Paddle, in a subprocess."""

from __future__ import annotations

import importlib.util
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import GraphoptError
from ..ir import Tensor

Call = Mapping[str, Tensor]
# Predictor settings, as calls on `paddle.inference.Config`.
SETTINGS: dict[str, list[tuple[Any, ...]]] = {
    "reference": [("disable_mkldnn",), ("switch_ir_optim", False)],  # Paddle's own passes are sometimes wrong.
    "default": [],
    "no-ir": [("switch_ir_optim", False)],
    "no-onednn": [("disable_mkldnn",)],
    "memory-optim": [("enable_memory_optim",)],
    "unbounded-cache": [("set_mkldnn_cache_capacity", 0)],
    "new-executor": [("enable_new_executor", True)],
    "new-ir": [("enable_new_ir", True), ("enable_new_executor", True)],  # Paddle 3 only.
}


class FailureKind(Enum):
    """Why Paddle gave no result. Each value is the verb to use in a message."""

    RAISED = "raises"
    CRASHED = "crashes"
    HUNG = "hangs"


class PaddleFailure(Exception):
    """Paddle gave no result. The message is written to follow the model's name."""

    def __init__(self, kind: FailureKind, detail: str = "") -> None:
        super().__init__(f"{kind.value} {detail}" if detail else kind.value)
        self.kind = kind


@dataclass(frozen=True)
class PaddleRun:
    outputs: list[dict[str, Tensor]]  # for each call
    load_seconds: float  # CPU time to create the predictor
    call_seconds: float  # CPU time of the fastest timed call
    peak_bytes: int  # the most that Paddle had allocated, weights excluded


def paddle_is_installed() -> bool:
    return importlib.util.find_spec("paddle") is not None


class Paddle:
    """A subprocess that runs Paddle. It starts the slow import at once, so create it well before its first use."""

    def __init__(self, python: str | Path | None = None) -> None:
        self._python = str(python or sys.executable)
        command = [self._python, str(Path(__file__).with_name("paddle_worker.py"))]
        try:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        except OSError as error:
            raise GraphoptError(f"cannot run {self._python}: {error.strerror}. Check --python.") from error

    def __enter__(self) -> Paddle:
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.__exit__(None, None, None)

    @cached_property
    def version(self) -> str:
        return str(self._receive())

    @property
    def name(self) -> str:
        return f"paddle {self.version}"

    def run(
        self, files: Sequence[Path], setting: str, calls: Sequence[Call], timeout: float = 600, time_for: float = 0
    ) -> PaddleRun:
        """Make `calls` on one predictor, then repeat the last for `time_for` seconds.

        `files` is a program and its combined weights, or a folder that has a file per weight.
        """
        assert self.version and self._process.stdin
        packed = [{n: (t.data.dtype.name, t.data.shape, t.data.tobytes(), t.lod) for n, t in c.items()} for c in calls]
        job = {"files": [str(file) for file in files], "setting": SETTINGS[setting], "calls": packed}
        pickle.dump({**job, "timeout": timeout, "time_for": time_for}, self._process.stdin, protocol=4)
        self._process.stdin.flush()
        answer = self._receive()
        if "failure" in answer:
            raise PaddleFailure(FailureKind[answer["failure"]], answer.get("detail", ""))
        outputs = [{name: _unpack(*packed) for name, packed in call.items()} for call in answer.pop("outputs")]
        return PaddleRun(outputs, **answer)

    def _receive(self) -> Any:
        assert self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise GraphoptError(
                f"{self._python} cannot import Paddle. Install paddlepaddle there, or name another with --python."
            ) from None


def _unpack(dtype: str, shape: tuple[int, ...], raw: bytes, lod: list[list[int]]) -> Tensor:
    return Tensor(np.frombuffer(raw, dtype).reshape(shape), tuple(map(tuple, lod)))
