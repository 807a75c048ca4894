"""The `optimize` function: read a model, run the passes, verify the result and report on it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..errors import BrokenGraphError
from ..formats.format import Model
from ..formats.source import PathLike, PathOrBytes, Source
from ..ir import Array, Graph
from ..options import Options
from ..pipeline import Pass, PassManager, insert_passes, installed_passes, select_passes
from ..pipeline.blame import find_culprit
from ..report.gates import Gates
from ..report.model import Report, Snapshot
from ..runtime.samples import Sampling
from ..runtime.verdict import Verification
from ..runtime.verify import Verifier
from .loading import blaming_damage, load
from .result import Result
from .runtimes import paddle_for


def optimize(
    model: PathOrBytes | Source,
    params: PathOrBytes | None = None,
    *,
    target: str = "cpu",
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
    require: Sequence[str] = (),
    max_memory: int | None = None,
    max_size: int | None = None,
    require_verified: bool = False,
    after_pass: Callable[[str, Graph], None] | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Result:
    """Optimize a model in memory, and check the result. `Result.save` writes it.

    The keywords are the flags of `graphopt optimize`. Bad input raises `GraphoptError`; a failed check does not,
    and shows in `Result.ok`.
    """
    options = Options(target, batch_size, input_shapes or {}, outputs, max_growth)
    known = insert_passes(installed_passes(), plugins)
    chosen = select_passes(known, passes, skip)
    gates = Gates(require, max_memory, max_size, require_verified)
    gates.refuse_impossible([each.name for each in known], [each.name for each in chosen], verify)
    progress("Reading")
    source = model if isinstance(model, Source) else Source(model, params)
    reload = partial(load, source, options)
    optimized = reload()  # The passes change its graph in place.
    graph = optimized.graph
    with blaming_damage(source):
        manager = PassManager(graph, chosen, options, after_pass=after_pass)
        before = Snapshot.of(optimized, len(source.program), batch_size)
    sampling = Sampling(batch_size, check_shapes or {}, check_data or {})
    with paddle_for(runtime, python, verify and graph.has_weights) as paddle:
        verifier = Verifier(reload(), sampling, runtime != "paddle", paddle, related=True) if verify else None

        def run(manager: PassManager, on_verify: Callable[[], None] = lambda: None) -> Verification:
            try:
                with blaming_damage(source):
                    manager.run()
                source.reuse_weight_names(manager.graph)
            except BrokenGraphError as error:
                return Verification("failed", reasons=(str(error),))
            on_verify()
            if verifier is None:
                return Verification("skipped", reasons=("--no-verify",))
            return verifier.check(Model(manager.graph, source.format))

        def fails_after(count: int) -> bool:
            """Whether verification fails when only the first `count` rewrites are applied."""
            return run(PassManager(reload().graph, chosen, options, count)).status == "failed"

        progress("Optimizing")
        verification = run(manager, lambda: progress("Verifying"))
        if verification.status == "failed":
            progress("Tracing the fault")
            verification = replace(verification, culprit=find_culprit(manager.history, fails_after))
    progress("Reporting")
    program = optimized.encode()
    sought = None if graph.has_weights else source.weights_sought
    after = Snapshot.of(optimized, len(program), batch_size)
    report = Report(
        source.name, options, sought, before, after, tuple(manager.records.values()), manager.fitting, verification
    )
    return Result(source, graph, program, replace(report, gates=tuple(gates.evaluate(report))))
