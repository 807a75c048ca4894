"""Times what `optimize` makes: against the original, and against its other forms."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ..formats.format import Model
from ..formats.source import Source
from ..runtime.bench import Benchmark, benchmark, short_runs
from ..runtime.files import Files, scratch_prefix
from ..runtime.paddle import Paddle
from ..runtime.samples import Sampling
from ..runtime.trial import Entrant, Trial, require_measurable
from ..runtime.workload import workloads
from .building import Build

_SECONDS = 0.6  # For each model.
_BUDGET_SECONDS = 2.2  # No further round starts that would end later than this.
_LONGEST_SECONDS = 30  # Without a gate, a model that needs longer is not measured.


@dataclass(frozen=True)
class Stopwatch:
    """The conditions to time under, and the original to compare with."""

    paddle: Paddle
    source: Source
    original: Model
    samplings: Sequence[Sampling]
    chosen_setting: str | None
    on_new_ir: bool
    threads: int

    @property
    def setting(self) -> str:
        """Unless the user chose one, a model for the new IR is timed as PaddleOCR 3 runs it."""
        return self.chosen_setting or ("paddleocr" if self.on_new_ir and self.paddle.has("paddleocr") else "default")

    def compare(self, build: Build, min_speedup: float | None) -> Benchmark:
        """Raises `GraphoptError` if the models cannot be timed."""
        deadline = math.inf if min_speedup else time.monotonic() + _LONGEST_SECONDS
        with self.entrant(build) as optimized, scratch_prefix() as prefix:
            original = Entrant("the original", Files.original(self.source, self.original, prefix), self.setting)
            trial = replace(self._trial(original, optimized), deadline=deadline, all_may_fall_back=not min_speedup)
            inputs = workloads(self.original.graph, self.samplings)
            return benchmark(trial, inputs, _SECONDS, budget=_BUDGET_SECONDS, traces=True, wanted=min_speedup)

    def trial_of(self, build: Build, deadline: float) -> Trial:
        """A trial with inputs that the model accepts. Its entrant's files are gone, so give it others."""
        with self.entrant(build) as entrant:
            trial, _ = self._trial(entrant).first_race(workloads(self.original.graph, self.samplings), 0)
            workload = trial.workload if short_runs(trial, 0) else trial.workload._replace(short=None)
        return replace(trial, workload=workload, deadline=deadline)

    def _trial(self, *entrants: Entrant) -> Trial:
        return Trial(self.paddle, entrants, self.threads, shape_option="--bench-shape")

    @contextmanager
    def entrant(self, build: Build) -> Iterator[Entrant]:
        name = "the optimized model"
        require_measurable(self.paddle, name, build.model, self.setting)
        with scratch_prefix() as prefix:
            yield Entrant(
                name, Files.write(build.model, prefix, self.source.wants_info(build.model.graph)), self.setting
            )
