"""Measures two models on real Paddle, on the same input."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import GraphoptError
from ..formats.format import Model
from .compare import interface_difference
from .paddle import Paddle, PaddleRun
from .samples import Sampling
from .trial import open_trial, require_measurable, typical_call

_ROUNDS = 3


class Measurement(NamedTuple):
    latency_seconds: float  # CPU time of the fastest call, on one thread.
    peak_memory_bytes: int  # Weights excluded.
    load_seconds: float


@dataclass(frozen=True)
class Benchmark:
    runtime: str
    setting: str
    input_shapes: dict[str, tuple[int, ...]]
    first: Measurement
    second: Measurement


def benchmark(
    paddle: Paddle, models: list[tuple[str, Model]], sampling: Sampling, setting: str, seconds: float
) -> Benchmark:
    """Measure two named models. They take turns, so that other load on the machine affects both alike."""
    for name, model in models:
        require_measurable(paddle, name, model, setting)
    if difference := interface_difference(models[0][1].graph, models[1][1].graph):
        raise GraphoptError(f"the models cannot take one input: {difference}. Give two forms of one model.")
    call = typical_call(models[0][1].graph, sampling)
    with (
        open_trial(paddle, *models[0], setting, call) as first,
        open_trial(paddle, *models[1], setting, call) as second,
    ):
        rounds = [[trial.run(time_for=seconds / _ROUNDS) for trial in (first, second)] for _ in range(_ROUNDS)]
    return Benchmark(paddle.name, setting, first.input_shapes, *map(_best, zip(*rounds)))


def _best(runs: Sequence[PaddleRun]) -> Measurement:
    return Measurement(
        min(run.call_seconds for run in runs), min(run.peak_bytes for run in runs), min(r.load_seconds for r in runs)
    )
