"""Runs passes in order until none finds more to do, then fits the program to its target."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ..analysis.shapes import infer_types
from ..analysis.sizes import Sizes
from ..errors import BrokenGraphError, GraphoptError
from ..ir import Graph, check_structure, split_state
from ..ops.build import sync_captures
from ..options import Options
from ..rewrite import Miss, PassRecord, Rewrite, Rewriter
from ..rewrite.edit import forget_unused, weight_bytes
from ..rewrite.run import LEFT_ALONE, WITHDRAWN, Form, Run, Withdrawal
from ..targets import target_for
from ..targets.remedy import apply_remedies
from .registry import Pass

FITTING = "fit-to-target"
_MOST_ROUNDS = 30
_FREE_GROWTH = 2**20 - 2**15  # 1 MiB, less room for the program itself to grow.
_ALL_WANTED = "the program has no fetch ops, so any variable may be wanted; name the results with --outputs"
_NO_NAMES = "a JSON program has no names to share, and Paddle frees each value after its last read"
_NAMES_SAVE_NOTHING = "the new executor frees each value after its last read, and shared names would cost fusions"
_NO_JIT_LOAD = "paddle.jit.load may refuse the new {} op without its .pdiparams.info; --target portable avoids it"


class PassManager:
    """`most_rewrites` stops the passes early, which is how a fault is traced. `after_pass` sees each pass's result."""

    def __init__(
        self,
        graph: Graph,
        passes: Sequence[Pass],
        options: Options,
        most_rewrites: int | None = None,
        after_pass: Callable[[str, Graph], None] | None = None,
        withdrawn: Sequence[Withdrawal] = (),
        forms: Sequence[Form] = (),
    ) -> None:
        self.graph = graph
        self.records = {each.name: PassRecord(each.name, summary=each.summary) for each in passes}
        self.fitting = PassRecord(FITTING, summary="Avoid known faults of the runtime")
        self._passes = passes
        self._after_pass = after_pass
        target = target_for(graph, options)
        baseline = target.survey(graph, Sizes(graph, options.batch_size))
        weight_limit = int(weight_bytes(graph.values()) * (1 + options.max_growth / 100)) + _FREE_GROWTH
        self._run = Run(graph, options, target, baseline, weight_limit, most_rewrites, withdrawn, forms)
        self._input_op_types = {op.type for op in graph.ops()}

    @property
    def history(self) -> list[tuple[str, Rewrite]]:
        """Every rewrite of a pass, in order, with the pass's name."""
        return self._run.history

    def alternatives(self) -> list[Form]:
        """After `run`: the forms that rules offered, then leaving each rule alone, the busiest first.

        Repairs, guards and required passes are never left out. Nor are rules that change no op, as those that save
        memory do.
        """
        counts = Counter(
            Form(name, rewrite.rule, LEFT_ALONE)
            for name, rewrite in self.history
            if name not in self._run.options.required and (rewrite.added or rewrite.removed)
        )
        return [*self._run.offered, *(form for form, _ in counts.most_common())]

    def run(self) -> None:
        """Raises `BrokenGraphError` if a pass leaves an invalid program."""
        passes = [each for each in self._passes if self._may_run(each)]
        rewriting = [each for each in passes if not each.chooses_names]
        self._run_to_fixed_point(rewriting)
        if self._passes:  # With no pass at all, the user has asked for the program as it is.
            self._fit(rewriting, [each for each in passes if each.chooses_names])

    def _fit(self, rewriting_passes: Sequence[Pass], naming_passes: Sequence[Pass]) -> None:
        """Repairs, then guards, then names."""
        graph, target = self.graph, self._run.target
        if self.history:  # All must follow from what the written program proves, and not from how it came about.
            infer_types(graph)
        if graph.outputs:
            # Fitting is exempt from `most_rewrites`. Without it, Paddle's faults would be blamed on a rewrite.
            unlimited = replace(self._run, most_rewrites=None, history=[])
            if self._apply(Pass(FITTING, "", run=partial(apply_remedies, target.repairs)), unlimited, self.fitting):
                infer_types(graph)
                self._run_to_fixed_point(rewriting_passes)  # They tidy up around the repairs.
                infer_types(graph)
            self._apply(Pass(FITTING, "", run=partial(apply_remedies, target.guards)), unlimited, self.fitting)
            if target.on_new_ir or naming_passes or self.history or unlimited.history:
                target.separate_names(graph)
        for each in naming_passes:
            self._run_pass(each)
        target.check_names(graph)
        if graph.has_names:  # Only a ProgramDesc has a .pdiparams.info.
            for type in sorted({op.type for op in graph.ops()} & target.jit_load_refuses - self._input_op_types):
                self.fitting.advice[_NO_JIT_LOAD.format(type)] = None

    def _may_run(self, each: Pass) -> bool:
        record = self.records[each.name]
        if reason := self._why_unsuited(each):
            record.suits_target = False
        elif self._run.is_withdrawn(each.name):
            reason = WITHDRAWN
        elif each.needs_outputs and not self.graph.outputs:
            reason = _ALL_WANTED
            record.advice["--outputs would allow the passes to run"] = None
        else:
            return True
        record.missed.append(Miss(each.name, "", reason, None))
        return False

    def _why_unsuited(self, each: Pass) -> str | None:
        target = self._run.target
        if each.chooses_names and target.on_new_ir:
            return _NAMES_SAVE_NOTHING if self.graph.has_names else _NO_NAMES
        return None if target.name in each.targets else f"needs --target {each.targets[0]}"

    def _run_to_fixed_point(self, passes: Sequence[Pass]) -> None:
        unchanged = 0  # Passes in a row that found nothing to do.
        for each in [*passes] * _MOST_ROUNDS:
            unchanged = 0 if self._run_pass(each) else unchanged + 1
            if unchanged == len(passes):
                return
        if passes:
            raise BrokenGraphError(f"pass {self.history[-1][0]} never finishes changing the program")

    def _run_pass(self, each: Pass) -> bool:
        self.records[each.name].missed.clear()  # Only what is still missed on the last round counts.
        changed = self._apply(each, self._run, self.records[each.name])
        if self._after_pass:
            self._after_pass(each.name, self.graph)
        return changed

    def _apply(self, each: Pass, run: Run, record: PassRecord) -> bool:
        start, done = time.perf_counter(), len(record.rewrites)
        rewriter = Rewriter(run, record)
        try:
            if each.rules:
                rewriter.apply_rules(each.rules)
            if each.run:
                each.run(rewriter)
        except (BrokenGraphError, GraphoptError):
            raise
        except Exception as error:
            remedy = "Report this as a bug" if record is self.fitting else f"Run again with --skip {each.name}"
            raise GraphoptError(f"pass {each.name} failed with {type(error).__name__}: {error}. {remedy}.") from error
        changed = len(record.rewrites) > done
        if changed and not each.chooses_names:
            self._update_control_flow()
            check_structure(self.graph)
        record.seconds += time.perf_counter() - start
        return changed

    def _update_control_flow(self) -> None:
        """Bring control-flow ops in line with their blocks, and free variables that are no longer state."""
        for op in reversed(list(self.graph.root.walk())) if len(self.graph.blocks) > 1 else ():
            for block in op.blocks:
                forget_unused(sync_captures(block))
        if split_state(self.graph):
            infer_types(self.graph)
