"""Runs the passes until they give a model that passes its checks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ..errors import BrokenGraphError
from ..formats.format import Model
from ..formats.source import Source
from ..ir import Graph
from ..options import Options
from ..pipeline import Pass, PassManager
from ..pipeline.blame import find_culprit, withdraw
from ..rewrite.run import Form, Withdrawal
from ..runtime.verdict import Verification
from ..runtime.verify import Verifier
from .loading import blaming_damage, load

_NO_PASS_AT_FAULT = "no pass: the model fails once it is only fitted to the target and written"
_UNCHECKED = Verification("skipped", reasons=("--no-verify",))


@dataclass(frozen=True)
class Build:
    manager: PassManager
    model: Model
    program: bytes
    verification: Verification
    withdrawn: Sequence[Withdrawal]
    forms: Sequence[Form]

    @property
    def has_failed(self) -> bool:
        return self.verification.status == "failed"


@dataclass(frozen=True)
class Builder:
    source: Source
    options: Options
    passes: Sequence[Pass]
    verifier: Verifier | None

    def build(
        self, graph: Graph, after_pass: Callable[[str, Graph], None] | None, progress: Callable[[str], None]
    ) -> Build:
        """Optimize `graph` in place. While the result fails, withdraw the rewrite at fault and start over."""
        withdrawn: Sequence[Withdrawal] = ()
        while True:
            progress("Optimizing")
            build = self._run(graph, withdrawn, after_pass=after_pass)
            if self.verifier and not build.has_failed:
                progress("Verifying")
                build = self.checked(build)
            if not build.has_failed:
                return build
            progress("Tracing the fault")
            history, names, failure = build.manager.history, list(build.manager.records), build.verification
            culprit = find_culprit(history, names, withdrawn, failure.reasons[0], partial(self._fault, failure))
            if culprit is None:
                return replace(build, verification=replace(failure, culprit=_NO_PASS_AT_FAULT))
            withdrawn, graph = withdraw(withdrawn, culprit), self._reload()

    def with_form(self, build: Build, form: Form) -> Build:
        """Optimize again with one more form in place of its default. The result is not yet verified."""
        return self._run(self._reload(), build.withdrawn, [*build.forms, form])

    def checked(self, build: Build) -> Build:
        return replace(build, verification=self.verifier.check(build.model)) if self.verifier else build

    def _fault(self, failure: Verification, withdrawn: Sequence[Withdrawal], count: int) -> str | None:
        """What is wrong after so many rewrites. It looks only for the `failure` that is being traced."""
        build = self._run(self._reload(), withdrawn, most_rewrites=count)
        outcome = (
            self.verifier.check_for(failure, build.model)
            if self.verifier and not build.has_failed
            else build.verification
        )
        return outcome.reasons[0] if outcome.status == "failed" else None

    def _run(
        self,
        graph: Graph,
        withdrawn: Sequence[Withdrawal],
        forms: Sequence[Form] = (),
        most_rewrites: int | None = None,
        after_pass: Callable[[str, Graph], None] | None = None,
    ) -> Build:
        with blaming_damage(self.source):
            manager = PassManager(graph, self.passes, self.options, most_rewrites, after_pass, withdrawn, forms)
        model = Model(graph, self.source.format)
        try:
            with blaming_damage(self.source):
                manager.run()
            self.source.reuse_weight_names(graph)
            program, verification = model.encode(), _UNCHECKED  # It fails if the format has no form for a new op.
        except BrokenGraphError as error:
            program, verification = b"", Verification("failed", reasons=(str(error),))
        return Build(manager, model, program, verification, withdrawn, forms)

    def _reload(self) -> Graph:
        return load(self.source, self.options).graph
