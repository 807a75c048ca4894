"""Compares any two models: their results, their structure, their cost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..analysis.diff import find_changes
from ..errors import GraphoptError
from ..formats.format import Model
from ..formats.source import PathLike, PathOrBytes, Source
from ..ir import Array, Graph
from ..options import Options
from ..report.difference import Difference
from ..report.model import Snapshot
from ..runtime.bench import Benchmark, benchmark
from ..runtime.compare import interface_difference
from ..runtime.files import Files, scratch_prefix
from ..runtime.paddle import Paddle
from ..runtime.samples import Sampling
from ..runtime.settings import check_seconds, check_setting
from ..runtime.trial import Entrant, Trial, require_measurable
from ..runtime.verdict import Verification
from ..runtime.verify import Verifier
from ..runtime.workload import ShapeSets, samplings_for, workloads
from .loading import load
from .runtimes import paddle_if, verifies_on_paddle

# A model's path or bytes, or a pair: its program and its weights.
ModelFiles = PathOrBytes | tuple[PathOrBytes, PathOrBytes | None]


def verify(
    first: ModelFiles,
    second: ModelFiles,
    *,
    runtime: str | None = None,
    python: PathLike | None = None,
    batch_size: int | None = None,
    check_shapes: Mapping[str, Sequence[int]] | None = None,
    check_data: Mapping[str, Array] | None = None,
) -> Verification:
    """Check that the second model computes what the first does."""
    (source, original), (other_source, other) = _load(first, batch_size), _load(second, batch_size)
    fixed = _sizes_fixed_by(other.graph, original.graph)
    if fixed:
        original = load(source, Options(batch_size=batch_size, input_shapes=fixed))
    sampling = Sampling(batch_size, check_shapes or {}, check_data or {})
    has_weights = original.graph.has_weights and other.graph.has_weights
    with (
        paddle_if(verifies_on_paddle(runtime, python) and has_weights, python) as paddle,
        Verifier(source, original, sampling, runtime != "paddle", paddle) as verifier,
    ):
        verdict = verifier.check(other, other_source)
    notes = (
        f"the second model fixes input {name} at {list(shape)}, so only that was checked"
        for name, shape in fixed.items()
    )
    return replace(verdict, reasons=(*verdict.reasons, *notes))


def diff(first: ModelFiles, second: ModelFiles) -> Difference:
    """Compare two models by structure and weights. The names of inner variables do not count."""
    loaded = _load(first), _load(second)
    before, after = (Snapshot.of(model, len(source.program)) for source, model in loaded)
    old, new = (model.graph for _, model in loaded)
    return Difference(before, after, tuple(find_changes(old, new)), old.has_weights and new.has_weights)


def bench(
    first: ModelFiles,
    second: ModelFiles,
    *,
    python: PathLike | None = None,
    input_shapes: ShapeSets | None = None,
    batch_size: int | None = None,
    setting: str = "default",
    threads: int = 1,
    seconds: float = 2.0,
) -> Benchmark:
    """Measure latency, memory and load time on real Paddle, timing each model for `seconds`.

    `input_shapes` is one set of sizes, or a list of sets to use in turn on one predictor.
    """
    check_setting(setting, threads)
    check_seconds("--seconds", seconds)
    (source, model), (other_source, other) = _load(first, batch_size), _load(second)
    if difference := interface_difference(model.graph, other.graph):
        raise GraphoptError(f"the models cannot take one input: {difference}. Give two forms of one model.")
    if not input_shapes and (fixed := _sizes_fixed_by(other.graph, model.graph)):
        input_shapes = fixed
    inputs = workloads(model.graph, samplings_for(model.graph, Sampling(batch_size), input_shapes))
    with Paddle(python) as paddle, scratch_prefix() as a, scratch_prefix() as b:
        entrants = []
        for each_source, each, prefix in ((source, model, a), (other_source, other, b)):
            require_measurable(paddle, each_source.name, each, setting)
            entrants.append(Entrant(each_source.name, Files.original(each_source, each, prefix), setting))
        return benchmark(Trial(paddle, entrants, threads), inputs, seconds)


def _sizes_fixed_by(second: Graph, first: Graph) -> dict[str, tuple[int, ...]]:
    """The inputs of which the second model fixes a size that the first leaves open, as --input-shape does."""
    originals = {value.name: value for value in first.inputs}
    fixed = {}
    for value in second.inputs:
        original = originals.get(value.name)
        if original and original.declared and value.declared and original.type.shape is not None:
            dims = zip(original.type.shape, original.declared.shape or (), value.declared.shape or ())
            shape = tuple(-1 if new == old or isinstance(proved, int) else int(new) for proved, old, new in dims)
            if len(shape) == original.type.rank and max(shape, default=-1) > 0:
                fixed[value.name] = shape
    return fixed


def _load(model: ModelFiles, batch_size: int | None = None) -> tuple[Source, Model]:
    source = Source(*model) if isinstance(model, tuple) else Source(model)
    return source, load(source, Options(batch_size=batch_size))
