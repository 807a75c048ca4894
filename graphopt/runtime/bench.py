"""Times two models side by side on real Paddle, and decides whether a difference is more than noise."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from statistics import fmean, median_low
from typing import NamedTuple

from .paddle import RaceFailure, RaceRun
from .profile import seconds_by_type
from .samples import Call
from .trial import Trial
from .workload import Workload, shapes_of

RESOLUTION = 0.02  # Two processes that run one model differ by about this much.
MOST_ROUNDS = 8  # If noise is as likely to help as to hurt, it hurts in all of these once in 256 times.
_ROUNDS = 3
_PARTS = 3  # Noise is how far the speed-up in a part of the turns lies from that in all of them.
_SHORT_SHARE = 0.4  # Short inputs get this much of the time that the long ones get.
_DUEL_ROUNDS = 5
_DUEL_SECONDS = 0.15  # For each model, in each round.

Round = Sequence[RaceRun]  # Both models, each in a new process.


class Measurement(NamedTuple):
    latency_seconds: float  # Of the fastest call. With several sets of sizes in turn, the mean over the sets.
    peak_memory_bytes: int  # In Paddle's allocator, weights excluded.
    load_seconds: float
    rss_bytes: int  # The peak of the whole process.


class Latency(NamedTuple):
    """One model's, at one set of sizes."""

    input_shapes: dict[str, tuple[int, ...]]
    seconds: float


class Timing(NamedTuple):
    """Both models' latency at one set of sizes."""

    input_shapes: dict[str, tuple[int, ...]]
    first_seconds: float
    second_seconds: float
    noise: float  # As a fraction of the speed-up.

    @property
    def speedup(self) -> float:
        return self.first_seconds / self.second_seconds


class Duel(NamedTuple):
    first_seconds: float
    second_seconds: float
    is_faster: bool  # Whether the second is, beyond the noise.
    is_slower_when_short: bool


@dataclass(frozen=True, repr=False)
class Benchmark:
    runtime: str
    setting: str  # The second model's.
    threads: int  # Times are CPU time on one thread, and wall time on more.
    first: Measurement
    second: Measurement
    noise: float
    sizes: tuple[Timing, ...]  # The sets of sizes that were used in turn.
    short: Timing | None  # For a sequence model, the same at a short length.
    first_setting: str
    asked_setting: str  # A model that does not run under it has a plainer one.
    first_fault: str | None  # What the first model does under the asked setting if it does not run, such as "hangs".
    op_seconds: tuple[dict[str, float], ...]  # For each model, the time in each type of op. Empty if not traced.
    round_speedups: tuple[float, ...]

    @property
    def speedup(self) -> float:
        return self.first.latency_seconds / self.second.latency_seconds

    @property
    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        return self.sizes[0].input_shapes

    def reaches(self, speedup: float) -> bool:
        """False only if every round fell short, and by more than can be resolved."""
        return _reaches([self.speedup, *self.round_speedups], speedup)

    def __repr__(self) -> str:
        before, after = (f"{1000 * each.latency_seconds:.3g} ms" for each in (self.first, self.second))
        return f"<Benchmark on {self.runtime}: {before} -> {after}, {self.speedup:.2f}x, noise {self.noise:.0%}>"


def benchmark(
    trial: Trial,
    workloads: Iterable[Workload],
    seconds: float,
    *,
    budget: float = float("inf"),
    traces: bool = False,
    wanted: float | None = None,
) -> Benchmark:
    """Time each model for `seconds`, over three rounds, or as many as fit into `budget` seconds.

    While no round reaches the speed-up that is `wanted`, more are added.
    """
    start, seconds = time.monotonic(), seconds / _ROUNDS
    trial, first_round = trial.first_race(workloads, seconds, 0.02 if traces else None)
    rounds: list[Round] = [first_round]
    round_seconds = time.monotonic() - start
    short = short_runs(trial, seconds * _SHORT_SHARE)

    def needs_more() -> bool:
        if wanted and len(rounds) < MOST_ROUNDS and not _reaches(map(_speedup, rounds), wanted):
            return True
        return len(rounds) < _ROUNDS and time.monotonic() - start + round_seconds <= budget

    while needs_more():
        round_start = time.monotonic()
        rounds.append(_round(trial, seconds))
        round_seconds = time.monotonic() - round_start
    first, second = (measurement(runs) for runs in zip(*rounds))
    return Benchmark(
        runtime=trial.paddle.name,
        setting=trial.entrants[1].setting,
        threads=trial.threads,
        first=first,
        second=second,
        noise=_noise(rounds),
        sizes=tuple(_timing(trial, rounds, index) for index in range(len(trial.workload.calls))),
        short=_timing(_shortened(trial), [short], 0) if short else None,
        first_setting=trial.entrants[0].setting,
        asked_setting=trial.fault.setting if trial.fault else trial.entrants[0].setting,
        first_fault=trial.fault.failure if trial.fault else None,
        op_seconds=tuple(map(seconds_by_type, first_round)) if all(run.events for run in first_round) else (),
        round_speedups=tuple(map(_speedup, rounds)),
    )


def duel(trial: Trial) -> Duel:
    """The second model wins if it is the faster in every round, and is not the slower on short inputs."""
    rounds = _rounds_while(trial, lambda speedup: speedup > 1 + RESOLUTION)
    is_faster = _speedup(rounds[-1]) > 1 + RESOLUTION
    is_slower_when_short = False
    if is_faster and trial.workload.short:
        short_rounds = _rounds_while(_shortened(trial), lambda speedup: not _reaches([speedup], 1))
        is_slower_when_short = not _reaches(map(_speedup, short_rounds), 1)
    first, second = (_latency(_turns(runs)) for runs in zip(*rounds))
    return Duel(first, second, is_faster, is_slower_when_short)


def short_runs(trial: Trial, seconds: float) -> Round:
    """Race on the short inputs. Empty if there are none, or a model needs longer ones."""
    with suppress(RaceFailure):
        return _shortened(trial).race(seconds) if trial.workload.short else []
    return []


def latencies(calls: Sequence[Call], run: RaceRun) -> tuple[Latency, ...]:
    return tuple(Latency(shapes_of(call), min(times)) for call, times in zip(calls, zip(*run.turns)))


def _rounds_while(trial: Trial, holds: Callable[[float], bool]) -> list[Round]:
    rounds = [_round(trial, _DUEL_SECONDS)]
    while holds(_speedup(rounds[-1])) and len(rounds) < _DUEL_ROUNDS:
        rounds.append(_round(trial, _DUEL_SECONDS))
    return rounds


def _shortened(trial: Trial) -> Trial:
    assert trial.workload.short
    return replace(trial, workload=Workload([trial.workload.short]))


def _round(trial: Trial, seconds: float) -> Round:
    try:
        return trial.race(seconds)
    except RaceFailure as failure:
        raise trial.explain(failure) from None


def _reaches(speedups: Iterable[float], wanted: float) -> bool:
    return max(speedups) * (1 + RESOLUTION) >= wanted


def _turns(runs: Iterable[RaceRun], call: int | None = None) -> list[list[float]]:
    return [turn if call is None else [turn[call]] for run in runs for turn in run.turns]


def _latency(turns: Sequence[Sequence[float]]) -> float:
    return fmean(map(min, zip(*turns)))


def _speedup(round: Round) -> float:
    return _latency(round[0].turns) / _latency(round[1].turns)


def _noise(rounds: Sequence[Round], call: int | None = None) -> float:
    first, second = (_turns(runs, call) for runs in zip(*rounds))
    whole, count = _latency(first) / _latency(second), min(_PARTS, len(first))
    parts = [slice(len(first) * index // count, len(first) * (index + 1) // count) for index in range(count)]
    return max(RESOLUTION, *(abs(_latency(first[part]) / _latency(second[part]) / whole - 1) for part in parts))


def _timing(trial: Trial, rounds: Sequence[Round], call: int) -> Timing:
    first, second = (_latency(_turns(runs, call)) for runs in zip(*rounds))
    return Timing(shapes_of(trial.workload.calls[call]), first, second, _noise(rounds, call))


def measurement(runs: Sequence[RaceRun]) -> Measurement:
    return Measurement(
        _latency(_turns(runs)),
        min(run.peak_bytes for run in runs),
        min(run.load_seconds for run in runs),
        median_low(run.rss_bytes for run in runs),
    )
