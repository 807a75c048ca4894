"""The `optimize` function: read a model, run the passes, verify the result and report on it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from ..errors import BrokenGraphError
from ..formats.format import Model
from ..formats.source import PathLike, PathOrBytes, Source
from ..ir import Array, Graph
from ..options import Options
from ..pipeline import Pass, PassManager, insert_passes, installed_passes, select_passes
from ..pipeline.blame import find_culprit, withdraw
from ..report.gates import Gates
from ..report.model import Report, Snapshot
from ..rewrite.run import Withdrawal
from ..runtime.samples import Sampling
from ..runtime.verdict import Verification
from ..runtime.verify import Verifier
from ..targets import target_for
from .loading import blaming_damage, load
from .result import Result
from .runtimes import paddle_for

_NO_PASS_AT_FAULT = "no pass: the model fails once it is only fitted to the target and written"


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
    require: Sequence[str] = (),
    max_memory: int | None = None,
    max_size: int | None = None,
    require_verified: bool = False,
    after_pass: Callable[[str, Graph], None] | None = None,
    progress: Callable[[str], None] = lambda stage: None,
) -> Result:
    """Optimize a model in memory, and check the result. `Result.save` writes it.

    The keywords are the flags of `graphopt optimize`. Bad input raises `GraphoptError`; a failed check does not.
    A rewrite that fails is withdrawn, and `Result.ok` says whether a right model was made.
    """
    options = Options(target, batch_size, input_shapes or {}, outputs, max_growth, paddle_version)
    known = insert_passes(installed_passes(), plugins)
    chosen = select_passes(known, passes, skip)
    gates = Gates(require, max_memory, max_size, require_verified)
    gates.refuse_impossible([each.name for each in known], [each.name for each in chosen], verify)
    progress("Reading")
    given = model if isinstance(model, Source) else Source(model, params, format)
    source = given.converted()
    reload = partial(load, source, options)
    sampling = Sampling(batch_size, check_shapes or {}, check_data or {})
    graph = reload().graph  # The passes change it in place.
    on_new_ir = target_for(graph, options).on_new_ir
    with paddle_for(runtime, python, verify and graph.has_weights) as paddle, ExitStack() as stack:
        with blaming_damage(source):
            original = Model(graph, source.format) if source is given else load(given, options)
            before = Snapshot.of(original, len(given.program), batch_size, on_new_ir)
        verifier = None
        if verify:
            # A conversion is checked too, unless it is for a Paddle that cannot run the model as it was given.
            standard = given if source is given or paddle is None or paddle.reads(given.format) else source
            checker = Verifier(standard, load(standard, options), sampling, runtime != "paddle", paddle)
            verifier = stack.enter_context(checker)
        program = b""

        def run(manager: PassManager, tracing: Verification | None = None) -> Verification:
            """Run the passes and check the result. While `tracing` a failure, look only for that one."""
            nonlocal program
            try:
                with blaming_damage(source):
                    manager.run()
                source.reuse_weight_names(manager.graph)
                written = source.format.encode(manager.graph)  # It fails if the format has no form for a new op.
                program = program if tracing else written
            except BrokenGraphError as error:
                return Verification("failed", reasons=(str(error),))
            if verifier is None:
                return Verification("skipped", reasons=("--no-verify",))
            if tracing:
                return verifier.check_for(tracing, Model(manager.graph, source.format))
            progress("Verifying")
            return verifier.check(Model(manager.graph, source.format))

        def trial(withdrawn: Sequence[Withdrawal], count: int) -> str | None:
            outcome = run(PassManager(reload().graph, chosen, options, count, withdrawn=withdrawn), verification)
            return outcome.reasons[0] if outcome.status == "failed" else None

        withdrawn: list[Withdrawal] = []
        while True:
            progress("Optimizing")
            with blaming_damage(source):
                manager = PassManager(graph, chosen, options, after_pass=after_pass, withdrawn=withdrawn)
            verification = run(manager)
            if verification.status != "failed":
                break
            progress("Tracing the fault")
            culprit = find_culprit(manager.history, list(manager.records), withdrawn, verification.reasons[0], trial)
            if culprit is None:
                verification = replace(verification, culprit=_NO_PASS_AT_FAULT)
                break
            withdrawn, graph = withdraw(withdrawn, culprit), reload().graph
    optimized = Model(graph, source.format)
    progress("Reporting")
    sought = None if graph.has_weights else source.weights_sought
    after = Snapshot.of(optimized, len(program), batch_size, on_new_ir)
    report = Report(
        source.name,
        options,
        sought,
        before,
        after,
        tuple(manager.records.values()),
        manager.fitting,
        verification,
        withdrawn=tuple(withdrawn),
    )
    return Result(given, graph, program, replace(report, gates=tuple(gates.evaluate(report))))
