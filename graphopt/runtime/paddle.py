"""Real Paddle, in a subprocess."""

from __future__ import annotations

import importlib.util
import os
import pickle
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import GraphoptError
from ..formats.format import Format
from ..formats.pir import PIR
from ..formats.source import PathLike
from ..ir import Tensor
from .settings import SETTINGS

Call = Mapping[str, Tensor]

# Whether glibc hands freed memory back after each call is a matter of chance in each process, and costs up to half as
# much time again in page faults. With these, it keeps the memory, as it does in a lucky process.
_STEADY_HEAP = {"MALLOC_TRIM_THRESHOLD_": str(2**30), "MALLOC_MMAP_THRESHOLD_": str(2**25)}


class FailureKind(Enum):
    """Why Paddle gave no result. Each value is the verb to use in a message."""

    RAISED = "raises"
    CRASHED = "crashes"
    HUNG = "hangs"
    TOO_SLOW = "takes too long"


class PaddleFailure(Exception):
    """Paddle gave no result. The message is written to follow the model's name."""

    def __init__(self, kind: FailureKind, detail: str = "") -> None:
        super().__init__(f"{kind.value} {detail}" if detail else kind.value)
        self.kind = kind


class NoPaddleError(GraphoptError):
    """The interpreter cannot import Paddle."""


class Event(NamedTuple):
    """Paddle reports each tensor that an op wrote, just after the op."""

    type: str  # The op's, after fusion. The new IR adds a dialect and a position, as in "pd_op.add_:12".
    name: str  # The tensor's. The new IR makes up its own.
    shape: tuple[int, ...]
    kernels: Sequence[tuple[str, str]]  # Each oneDNN primitive that ran since the last event, with its implementation.
    seconds: float  # Since the last event


@dataclass(frozen=True)
class PaddleRun:
    outputs: list[dict[str, Tensor]]  # for each call
    load_seconds: float  # CPU time to create the predictor
    call_seconds: float  # CPU time of the fastest timed call
    peak_bytes: int  # the most that Paddle had allocated, weights excluded
    total_seconds: float  # CPU time of the whole job
    events: list[Event]  # of the last call, if the job logs kernels


@dataclass(frozen=True)
class RaceRun:
    """One model's part in a race. Times are CPU time on one thread, and wall time on more."""

    turns: list[list[float]]  # In each turn, the least time of each of the job's calls.
    load_seconds: float
    peak_bytes: int  # In the leanest call: the new executor frees on a thread of its own, which may lag.
    rss_bytes: int  # The most that the process had resident.
    events: list[list[Event]]  # For each call. Empty unless the race traces, and Paddle could.


class RaceFailure(Exception):
    def __init__(self, failures: Sequence[PaddleFailure | None]) -> None:
        self.failures = failures  # For each job.


class Job(NamedTuple):
    """Load a model once and make `calls` on it, then repeat the last for `time_for` seconds."""

    files: Sequence[Path]  # A program and its combined weights, or a folder that has a file per weight.
    setting: str
    calls: Sequence[Call]
    timeout: float = 600  # Seconds of CPU time, so that a busy machine does not look like a hang.
    time_for: float = 0
    logs_kernels: bool = False  # Give events that name their kernels, instead of outputs.
    threads: int = 1
    has_loops: bool = False  # Tracing those needs a predictor of its own.


def hang_limit(reference: PaddleRun) -> float:
    """The CPU seconds after which a model counts as hung, given its run under the reference setting."""
    return 3 + 15 * reference.total_seconds


def paddle_is_installed() -> bool:
    return importlib.util.find_spec("paddle") is not None


class Paddle:
    """A subprocess that runs Paddle. It starts the slow import at once, so create it well before its first use."""

    def __init__(self, python: PathLike | None = None) -> None:
        self._python = os.fspath(python or sys.executable)
        command = [self._python, str(Path(__file__).with_name("paddle_worker.py"))]
        try:
            pipe = subprocess.PIPE
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=_STEADY_HEAP | os.environ
            )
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

    def has(self, setting: str) -> bool:
        return not (SETTINGS[setting].needs_paddle_3 and self.version.startswith("2."))

    def reads(self, format: Format) -> bool:
        return format is not PIR or not self.version.startswith("2.")

    def run(
        self, files: Sequence[Path], setting: str, calls: Sequence[Call], timeout: float = 600, **options: Any
    ) -> PaddleRun:
        """Run one `Job`. Raises `PaddleFailure` if it gives no result."""
        (answer,) = self.run_all([Job(files, setting, calls, timeout, **options)])
        if isinstance(answer, PaddleFailure):
            raise answer
        return answer

    def run_all(self, jobs: Sequence[Job]) -> list[PaddleRun | PaddleFailure]:
        """Run jobs side by side, each in a process of its own."""
        return [_failure_in(answer) or _unpack_run(answer) for answer in self._ask(jobs)]

    def race(self, jobs: Sequence[Job], seconds: float, trace_seconds: float | None, limit: float) -> list[RaceRun]:
        """Time jobs in short turns, so that other load on the machine affects them alike. Raises `RaceFailure`.

        Each has a process of its own, and gets `seconds` in all. Then it is traced for `trace_seconds`, and at least
        once. `limit` is the wall time for everything, and stands in for the jobs' timeouts.
        """
        answers = self._ask(jobs, (seconds, trace_seconds, limit))
        if any(failures := list(map(_failure_in, answers))):
            raise RaceFailure(failures)
        return [RaceRun(**a | {"events": [list(map(Event._make, call)) for call in a["events"]]}) for a in answers]

    def _ask(self, jobs: Sequence[Job], race: object = None) -> Any:
        assert self.version and self._process.stdin
        pickle.dump((list(map(_pack_job, jobs)), race), self._process.stdin, protocol=4)
        self._process.stdin.flush()
        return self._receive()

    def _receive(self) -> Any:
        assert self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            raise NoPaddleError(
                f"{self._python} cannot import Paddle. Install paddlepaddle there, or name another with --python."
            ) from None


def _pack_job(job: Job) -> dict[str, Any]:
    calls = [{n: (t.data.dtype.name, t.data.shape, t.data.tobytes(), t.lod) for n, t in c.items()} for c in job.calls]
    setting = SETTINGS[job.setting]
    steps = setting.steps
    if steps is not None and job.files[0].suffix == PIR.suffix:
        steps += setting.json_steps
    return job._asdict() | {"files": list(map(str, job.files)), "setting": steps, "calls": calls}


def _failure_in(answer: dict[str, Any]) -> PaddleFailure | None:
    return PaddleFailure(FailureKind[answer["failure"]], answer.get("detail", "")) if "failure" in answer else None


def _unpack_run(answer: dict[str, Any]) -> PaddleRun:
    outputs = [{name: _unpack(*packed) for name, packed in call.items()} for call in answer.pop("outputs")]
    events = list(map(Event._make, answer.pop("events")))
    return PaddleRun(outputs, events=events, **answer)


def _unpack(dtype: str, shape: tuple[int, ...], raw: bytes, lod: list[list[int]]) -> Tensor:
    return Tensor(np.frombuffer(raw, dtype).reshape(shape), tuple(map(tuple, lod)))
