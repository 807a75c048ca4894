"""Measures two models on real Paddle, on the same input."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ..analysis.sizes import Sizes
from ..errors import GraphoptError
from ..formats.format import Model
from ..formats.output import write_for_predictor
from ..formats.pir import PIR
from ..ir import Graph
from .compare import interface_difference
from .paddle import Paddle, PaddleFailure, PaddleRun, hang_limit
from .samples import Call, CallSizes, Sampling, check_sampling, make_call
from .settings import SETTINGS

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
    _check(models, setting)
    if not paddle.has(setting):
        raise GraphoptError(f"the setting {setting} needs Paddle 3. Name an interpreter that has it with --python.")
    for name, model in models:
        if not paddle.reads(model.format):
            raise GraphoptError(f"{paddle.name} cannot load {name}, which is JSON. Name a Paddle 3 with --python.")
    call = typical_call(models[0][1].graph, sampling)
    shapes = {name: tensor.data.shape for name, tensor in call.items()}
    runs: list[list[PaddleRun]] = [[], []]
    with tempfile.TemporaryDirectory(prefix="graphopt-") as folder:
        files = [write_for_predictor(model, Path(folder, str(index))) for index, (_, model) in enumerate(models)]
        for index in (0, 1) * _ROUNDS:
            try:
                if models[index][1].format is PIR and not runs[index]:
                    _require_runnable(paddle, models[index][0], files[index], setting, call)
                runs[index].append(paddle.run(files[index], setting, [call], time_for=seconds / _ROUNDS))
            except PaddleFailure as failure:
                raise GraphoptError(
                    f"at the input sizes {shapes}, {models[index][0]} {failure}. "
                    "Give others with --input-shape or --batch-size."
                ) from None
    return Benchmark(paddle.name, setting, shapes, *map(_best, runs))


def _require_runnable(paddle: Paddle, name: str, files: list[Path], setting: str, call: Call) -> None:
    """Paddle 3 raises or hangs on many of its own exports. A run without its passes tells how long to wait."""
    reference = paddle.run(files, "reference", [call])
    try:
        paddle.run(files, setting, [call], timeout=hang_limit(reference))
    except PaddleFailure as failure:
        plainer = "reference" if setting == "no-onednn" else "no-onednn or reference"
        raise GraphoptError(
            f"on {paddle.name} {SETTINGS[setting].description}, {name} {failure}. "
            f"Choose another --setting, such as {plainer}."
        ) from None


def _check(models: list[tuple[str, Model]], setting: str) -> None:
    if setting not in SETTINGS:
        raise GraphoptError(f"there is no setting {setting}. Choose from {', '.join(SETTINGS)}.")
    for name, (graph, _) in models:
        if not (graph.has_weights and graph.fetches):
            raise GraphoptError(f"{name} has no weights or no fetch ops, so Paddle cannot run it. Give a whole model.")
    if difference := interface_difference(models[0][1].graph, models[1][1].graph):
        raise GraphoptError(f"the models cannot take one input: {difference}. Give two forms of one model.")


def typical_call(graph: Graph, sampling: Sampling) -> Call:
    """A call at the sizes that the memory estimate assumes, except where the user gives others."""
    check_sampling(graph, sampling)
    typical: Mapping[str, tuple[int, ...]] = Sizes(graph, sampling.batch_size).input_shapes
    shapes = {
        name: [given if given > 0 else size for size, given in zip(shape, sampling.shapes.get(name, shape))]
        for name, shape in typical.items()
    }
    # For a LoD input, sequences of length 1 do not add up to the given rows, so `make_call` splits the rows evenly.
    return make_call(graph, CallSizes(sampling.batch_size or 1, (1, 1)), replace(sampling, shapes=shapes))


def _best(runs: list[PaddleRun]) -> Measurement:
    return Measurement(
        min(run.call_seconds for run in runs), min(run.peak_bytes for run in runs), min(r.load_seconds for r in runs)
    )
