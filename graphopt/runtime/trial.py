"""Finds the sizes and the setting at which models can be timed on real Paddle, and words their failures."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..errors import GraphoptError
from ..formats.format import Model
from ..formats.pir import PIR
from ..ops import is_loop
from .files import Files
from .paddle import FailureKind, Job, Paddle, PaddleFailure, PaddleRun, RaceFailure, RaceRun
from .samples import Call
from .settings import JIT_LOAD, SETTINGS
from .workload import Workload, shapes_of

_LONGEST_SECONDS = 600.0
_SLOWEST = 8  # A model that takes so many times as long as without Paddle's passes counts as hung.
_REFERENCE = "reference"
_NO_WORKLOAD = Workload(())


class Entrant(NamedTuple):
    """A model to time."""

    name: str
    files: Files
    setting: str

    @property
    def has_loops(self) -> bool:
        return any(map(is_loop, self.files.graph.ops()))

    @property
    def may_hang(self) -> bool:
        """The new IR makes some loops endless."""
        is_on_new_ir = self.files.paths[0].suffix == PIR.suffix or SETTINGS[self.setting].needs_paddle_3
        return is_on_new_ir and self.has_loops


class Fault(NamedTuple):
    """Why the first model has another setting than the one asked for."""

    setting: str
    failure: str  # What the model does under it, such as "hangs".


class TooSlowError(GraphoptError):
    """The time limit came before any timed call."""


@dataclass(frozen=True)
class Trial:
    """Models that are timed side by side, on the same calls."""

    paddle: Paddle
    entrants: Sequence[Entrant]
    threads: int = 1
    workload: Workload = _NO_WORKLOAD
    deadline: float = math.inf  # By `time.monotonic`.
    all_may_fall_back: bool = False  # Otherwise only the first of two models may get a plainer setting.
    fault: Fault | None = None
    shape_option: str = "--input-shape"  # With which the user gives the sizes.

    def job(self, entrant: Entrant) -> Job:
        job = Job(entrant.files.paths, entrant.setting, self.workload.calls, self._limit())
        return job._replace(threads=self.threads, has_loops=entrant.has_loops)

    def race(self, seconds: float, trace_seconds: float | None = None) -> list[RaceRun]:
        """Time each model for `seconds`, in a new process. Raises `RaceFailure`."""
        trace_seconds = None if self.entrants[0].setting == JIT_LOAD else trace_seconds
        return self.paddle.race(list(map(self.job, self.entrants)), seconds, trace_seconds, self._limit(seconds))

    def _limit(self, seconds: float = 0) -> float:
        return max(min(_LONGEST_SECONDS + 3 * seconds, self.deadline - time.monotonic()), 0.01)

    def explain(self, race: RaceFailure) -> GraphoptError:
        """The error for the last model that failed."""
        entrant, failure = [(each, failure) for each, failure in zip(self.entrants, race.failures) if failure][-1]
        if failure.kind is FailureKind.TOO_SLOW:
            return self._too_slow(entrant)
        setting = SETTINGS[entrant.setting]
        plainer = " or ".join(_plainer_settings(entrant.setting))
        return GraphoptError(
            f"on {self.paddle.name} {setting.description}, {entrant.name} {failure}. "
            f"`graphopt optimize --target {setting.repairing_target}` repairs the known faults of this kind. "
            f"Choose another --setting, such as {plainer}, to time it as it is."
        )

    def first_race(
        self, workloads: Iterable[Workload], seconds: float, trace_seconds: float | None = None
    ) -> tuple[Trial, list[RaceRun]]:
        """Race on the first workload that the first model accepts. Returns the trial that worked, with its result."""
        refusal = None
        for workload in workloads:
            try:
                return replace(self, workload=workload)._race_with_fallbacks(seconds, trace_seconds)
            except _SizesRefused as error:
                refusal = refusal or str(error)
        raise GraphoptError(refusal)

    def _race_with_fallbacks(self, seconds: float, tracing: float | None) -> tuple[Trial, list[RaceRun]]:
        """If the first of two models fails under its setting, it gets the one that its users would fall back to."""
        reference = self._run_reference(self.entrants[0]) if any(each.may_hang for each in self.entrants) else None
        asked = self.entrants[0].setting
        plainer = _plainer_settings(asked) if len(self.entrants) > 1 else []
        trial = self
        while True:
            try:
                if reference:
                    trial._require_ending(reference)
                return trial, trial.race(seconds, tracing)
            except RaceFailure as race:
                error, first_failure = trial.explain(race), race.failures[0]
                if isinstance(error, TooSlowError):
                    raise error from None
                if race.failures[-1]:  # The sizes may be at fault, and not the setting.
                    self._run_reference(self.entrants[0 if first_failure else -1])
                if not (plainer and first_failure) or (race.failures[-1] and not self.all_may_fall_back):
                    raise error from None
                setting = plainer.pop(0)
                entrants = [e._replace(setting=setting) if bad else e for e, bad in zip(trial.entrants, race.failures)]
                trial = replace(trial, entrants=entrants, fault=trial.fault or Fault(asked, str(first_failure)))

    def _require_ending(self, reference: PaddleRun) -> None:
        """Find an endless loop in seconds, where a race would wait for the deadline. Raises `RaceFailure`."""
        timeout = min(1 + _SLOWEST * reference.total_seconds, self._limit())
        jobs = [self.job(each)._replace(timeout=timeout, threads=1) for each in self.entrants if each.may_hang]
        runs = iter(self.paddle.run_all(jobs))
        outcomes = [next(runs) if each.may_hang else None for each in self.entrants]
        if any(failures := [each if isinstance(each, PaddleFailure) else None for each in outcomes]):
            raise RaceFailure(failures)

    def _run_reference(self, entrant: Entrant) -> PaddleRun:
        """Run without Paddle's passes. If even that fails, the model refuses the sizes."""
        (run,) = self.paddle.run_all([Job(entrant.files.paths, _REFERENCE, self.workload.calls, self._limit())])
        if not isinstance(run, PaddleFailure):
            return run
        if run.kind is FailureKind.HUNG:
            raise self._too_slow(entrant)
        failure = str(run).removesuffix(".")
        raise _SizesRefused(f"at {self._sizes}, {entrant.name} {failure}. Give others with {self.shape_option}.")

    def _too_slow(self, entrant: Entrant) -> TooSlowError:
        return TooSlowError(
            f"{entrant.name} takes too long at {self._sizes}. Give smaller ones with {self.shape_option}."
        )

    @property
    def _sizes(self) -> str:
        return "the input sizes " + " and ".join(_sizes_text(call) for call in self.workload.calls)


class _SizesRefused(Exception):
    pass


def _plainer_settings(setting: str) -> list[str]:
    return [each for each in (SETTINGS[setting].fallback, _REFERENCE) if each != setting]


def _sizes_text(call: Call) -> str:
    shapes = [f"{name}:{','.join(map(str, shape))}" for name, shape in shapes_of(call).items()]
    return " ".join(shapes[:3]) + " ..." * (len(shapes) > 3)


def require_measurable(paddle: Paddle, name: str, model: Model, setting: str) -> None:
    if not (model.graph.has_weights and model.graph.fetches):
        raise GraphoptError(f"{name} has no weights or no fetch ops, so Paddle cannot run it. Give a whole model.")
    if not paddle.reads(model.format):
        raise GraphoptError(f"{paddle.name} cannot load {name}, which is JSON. Name a Paddle 3 with --python.")
    if not paddle.has(setting):
        raise GraphoptError(f"the setting {setting} needs Paddle 3. Name an interpreter that has it with --python.")
