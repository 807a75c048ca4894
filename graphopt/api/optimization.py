"""The `optimize` function: read a model, run the passes, verify and time the result, and report on it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

from ..errors import GraphoptError
from ..formats.format import Model
from ..formats.source import PathLike, PathOrBytes, Source
from ..ir import Array, Graph
from ..options import Options
from ..pipeline import Pass, insert_passes, installed_passes, select_passes
from ..report.gates import Gates
from ..report.model import Report, Snapshot
from ..runtime.paddle import NoPaddleError
from ..runtime.samples import Sampling
from ..runtime.settings import check_seconds, check_setting
from ..runtime.verify import Verifier
from ..runtime.workload import ShapeSets, samplings_for
from ..targets import audience_of, source_for, target_for
from .building import Builder
from .loading import blaming_damage, load
from .measuring import Stopwatch
from .result import Result
from .runtimes import paddle_if, require_paddle, verifies_on_paddle
from .tuning import tune_forms


def optimize(
    model: PathOrBytes | Source,
    params: PathOrBytes | None = None,
    *,
    target: str = "cpu",
    format: str | None = None,
    paddle_version: str | None = None,
    passes: Sequence[str] | None = None,
    skip: Sequence[str] = (),
    plugins: Sequence[Pass] = (),
    input_shapes: Mapping[str, Sequence[int]] | None = None,
    batch_size: int | None = None,
    outputs: Sequence[str] = (),
    max_growth: float = 10.0,
    verify: bool = True,
    runtime: str | None = None,
    python: PathLike | None = None,
    check_shapes: Mapping[str, Sequence[int]] | None = None,
    check_data: Mapping[str, Array] | None = None,
    bench: bool = True,
    bench_shapes: ShapeSets | None = None,
    setting: str | None = None,
    threads: int = 1,
    tune: bool = False,
    tune_seconds: float = 60.0,
    min_speedup: float | None = None,
    require: Sequence[str] = (),
    max_memory: int | None = None,
    max_size: int | None = None,
    require_verified: bool = False,
    after_pass: Callable[[str, Graph], None] | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Result:
    """Optimize a model in memory, check the result and time it. `Result.save` writes it.

    The keywords are the flags of `graphopt optimize`. Bad input raises `GraphoptError`; a failed check does not.
    A rewrite that fails is withdrawn, and `Result.ok` says whether a right model was made.
    """
    options = Options(target, batch_size, input_shapes or {}, outputs, max_growth, paddle_version, require)
    known = insert_passes(installed_passes(), plugins)
    chosen = select_passes(known, passes, skip)
    gates = Gates(require, max_memory, max_size, require_verified, min_speedup)
    gates.refuse_impossible([each.name for each in known], [each.name for each in chosen], verify, bench)
    check_setting(setting, threads)
    check_seconds("--tune-seconds", tune_seconds)
    needs_times = "--min-speedup" if min_speedup else "--tune" if tune else None  # The option that cannot do without.
    if needs_times:
        require_paddle(needs_times, python)
    on_paddle = verifies_on_paddle(runtime, python)
    progress("Reading")
    given = model if isinstance(model, Source) else source_for(target, model, params, format)
    source = given.converted()
    sampling = Sampling(batch_size, check_shapes or {}, check_data or {})
    graph = load(source, options).graph  # The passes change it in place.
    fitted_to = target_for(graph, options)
    on_new_ir = fitted_to.on_new_ir
    samplings = samplings_for(graph, sampling, bench_shapes)
    obstacle = _obstacle_to_timing(graph, on_paddle or bool(python or needs_times), runtime)
    if obstacle and needs_times:
        raise GraphoptError(f"{needs_times} times the model on Paddle, but {obstacle}.")
    times = (bench or tune) and not obstacle
    with paddle_if(times or (on_paddle and verify and graph.has_weights), python) as paddle, ExitStack() as stack:
        with blaming_damage(source):
            original = Model(graph, source.format) if source is given else load(given, options)
            before = Snapshot.of(original, len(given.program), batch_size, on_new_ir)
        verifier = None
        if verify or times:
            # A conversion is checked too, unless it is for a Paddle that cannot run the model as it was given.
            standard = given if source is given or paddle is None or paddle.reads(given.format) else source
            original = load(standard, options)
        if verify:
            checker = Verifier(standard, original, sampling, runtime != "paddle", paddle if on_paddle else None)
            verifier = stack.enter_context(checker)
        builder = Builder(source, options, chosen, verifier)
        build = builder.build(graph, after_pass, progress)
        measured, choices = None, None
        not_measured = "--no-bench" if not bench else "verification failed" if build.has_failed else obstacle
        if paddle and times and not build.has_failed:
            stopwatch = Stopwatch(paddle, standard, original, samplings, setting, on_new_ir, threads)
            if tune:
                progress("Tuning")
                build, choices = tune_forms(builder, build, stopwatch, tune_seconds)
            if bench:
                progress("Measuring")
                try:
                    measured = stopwatch.compare(build, min_speedup)
                except GraphoptError as error:
                    if min_speedup and isinstance(error, NoPaddleError):
                        raise
                    not_measured = str(error).removesuffix(".")
    progress("Reporting")
    report = Report(
        source.name,
        options,
        None if graph.has_weights else source.weights_sought,
        before,
        Snapshot.of(build.model, len(build.program), batch_size, on_new_ir),
        tuple(build.manager.records.values()),
        build.manager.fitting,
        build.verification,
        audience_of(build.model.graph, fitted_to),
        withdrawn=tuple(build.withdrawn),
        measured=measured,
        not_measured=not_measured,
        tuning=choices,
    )
    return Result(given, build.model.graph, build.program, replace(report, gates=tuple(gates.evaluate(report))))


def _obstacle_to_timing(graph: Graph, may_use_paddle: bool, runtime: str | None) -> str | None:
    """Why the model cannot be timed, and what would allow it."""
    if not graph.has_weights:
        return "the weights are absent; give them with --params"
    if not graph.fetches:
        return "Paddle's predictor needs feed and fetch ops; export the model for inference"
    if may_use_paddle:
        return None
    if runtime:
        return "--runtime builtin leaves Paddle out; use `graphopt bench`"
    return "Paddle is not installed; install paddlepaddle, or name an interpreter that has it with --python"
