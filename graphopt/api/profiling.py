"""Shows where one model spends its time."""

from __future__ import annotations

from ..errors import GraphoptError
from ..formats.source import PathLike, PathOrBytes, Source
from ..options import Options
from ..report.profile import Profile
from ..runtime.bench import latencies, measurement, short_runs
from ..runtime.files import Files, scratch_prefix
from ..runtime.paddle import Paddle
from ..runtime.profile import time_ops
from ..runtime.samples import Sampling
from ..runtime.settings import JIT_LOAD, check_seconds, check_setting
from ..runtime.trial import Entrant, Trial, require_measurable
from ..runtime.workload import ShapeSets, samplings_for, workloads
from .loading import load

_UNTRACED_SHARE = 0.25  # Of the time for measuring, this much goes to whole calls.


def profile(
    model: PathOrBytes,
    params: PathOrBytes | None = None,
    *,
    python: PathLike | None = None,
    input_shapes: ShapeSets | None = None,
    batch_size: int | None = None,
    setting: str = "default",
    threads: int = 1,
    seconds: float = 2.0,
) -> Profile:
    """Time each op on real Paddle, over calls that take `seconds` in all."""
    check_setting(setting, threads)
    check_seconds("--seconds", seconds)
    if setting == JIT_LOAD:
        raise GraphoptError(f"the setting {JIT_LOAD} uses no predictor, so its ops cannot be timed. Choose another.")
    source = Source(model, params)
    with Paddle(python) as paddle, scratch_prefix() as prefix:
        loaded = load(source, Options(batch_size=batch_size))
        inputs = workloads(loaded.graph, samplings_for(loaded.graph, Sampling(batch_size), input_shapes))
        require_measurable(paddle, source.name, loaded, setting)
        trial = Trial(paddle, [Entrant(source.name, Files.original(source, loaded, prefix), setting)], threads)
        trial, (run,) = trial.first_race(inputs, seconds * _UNTRACED_SHARE, seconds * (1 - _UNTRACED_SHARE))
        whole, short = measurement([run]), short_runs(trial, seconds * _UNTRACED_SHARE)
        sizes = latencies(trial.workload.calls, run)
        return Profile(
            model=source.name,
            runtime=paddle.name,
            setting=setting,
            threads=threads,
            input_shapes=sizes[0].input_shapes,
            latency_seconds=whole.latency_seconds,
            peak_memory_bytes=whole.peak_memory_bytes,
            rss_bytes=whole.rss_bytes,
            sizes=sizes,
            short=latencies([trial.workload.short], short[0])[0] if short and trial.workload.short else None,
            ops=tuple(time_ops(trial, run)),
        )
