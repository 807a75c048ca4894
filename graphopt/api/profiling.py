"""Shows where one model spends its time."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from ..formats.source import PathLike, PathOrBytes, Source
from ..options import Options
from ..report.profile import Profile
from ..runtime.paddle import Paddle
from ..runtime.profile import time_ops
from ..runtime.samples import Sampling
from ..runtime.trial import open_trial, require_measurable, typical_call
from .loading import load


def profile(
    model: PathOrBytes,
    params: PathOrBytes | None = None,
    *,
    python: PathLike | None = None,
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    batch_size: int | None = None,
    setting: str = "default",
    seconds: float = 2.0,
) -> Profile:
    """Time each op on real Paddle, over calls that take `seconds` in all."""
    source = Source(model, params)
    with Paddle(os.fspath(python) if python else None) as paddle:
        loaded = load(source, Options(batch_size=batch_size))
        require_measurable(paddle, source.name, loaded, setting)
        call = typical_call(loaded.graph, Sampling(batch_size, input_shapes or {}))
        with open_trial(paddle, source.name, loaded, setting, call) as trial:
            latency, ops = time_ops(trial, loaded.graph, seconds)
        return Profile(source.name, paddle.name, setting, trial.input_shapes, latency, tuple(ops))
