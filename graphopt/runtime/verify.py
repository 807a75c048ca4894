"""Checks that two models compute the same, on each available runtime."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

from ..formats.format import Model
from ..formats.pir import PIR
from ..formats.source import Source
from .compare import interface_difference
from .extremes import extreme_calls
from .files import Files, scratch_prefix
from .paddle import Paddle
from .samples import Call, Sampling, candidate_calls, check_sampling
from .settings import VERIFIED, VERIFIED_FOR_JSON
from .verdict import NOT_ON_PADDLE, RaisedFailure, RejectedInputsError, Verification
from .verify_builtin import verify_builtin
from .verify_paddle import PaddleCheck

_MOST_PADDLE_TRIES = 8


class Verifier:
    """Checks models against one original, which was loaded from `source`. Use it in a `with` statement."""

    def __init__(
        self, source: Source, original: Model, sampling: Sampling, builtin: bool, paddle: Paddle | None
    ) -> None:
        check_sampling(original.graph, sampling)
        self._source, self._original, self._sampling = source, original, sampling
        self._builtin, self._paddle = builtin, paddle
        self._accepted: list[list[Call]] = []  # Calls that the original is known to run.
        self._on_paddle: tuple[list[Call], PaddleCheck] | None = None
        self._scratch = ExitStack()

    def __enter__(self) -> "Verifier":
        return self

    def __exit__(self, *exception: object) -> None:
        self._scratch.close()

    def check(self, model: Model, source: Source | None = None) -> Verification:
        """A model without a `source` of its own was rewritten from the original in this process."""
        return self._check(model, source, self._paddle, VERIFIED_FOR_JSON if model.format is PIR else VERIFIED)

    def check_for(self, failure: Verification, model: Model) -> Verification:
        """A quicker check, with only the runtime and the setting that found `failure`."""
        if self._paddle and self._on_paddle and self._paddle.name in failure.runtimes:
            return self._check(model, None, self._paddle, [self._on_paddle[1].failed_setting or "reference"])
        return self._check(model, None, None if self._builtin else self._paddle, ())

    def _check(
        self, model: Model, source: Source | None, paddle: Paddle | None, settings: Sequence[str]
    ) -> Verification:
        original, other = self._original.graph, model.graph
        if difference := interface_difference(original, other):
            return Verification("failed", reasons=(difference,))
        if not (original.has_weights and other.has_weights):
            return Verification("skipped", reasons=("the weights are absent",))

        def on_executor(calls: list[Call]) -> Verification:
            return verify_builtin(original, other, calls[:-1], self._extremes(calls), related=source is None)

        parts = [self._check_on_accepted_calls("the executor", on_executor)] if self._builtin else []
        if any(part.status == "failed" for part in parts):
            return parts[0]
        if paddle and not (paddle.reads(model.format) and paddle.reads(self._original.format)):
            reason = f"{paddle.name} cannot load JSON programs; name an interpreter with Paddle 3 with --python"
            parts.append(Verification("skipped", reasons=(reason,)))
        elif paddle and original.fetches:
            builtin_passed = any(part.status == "passed" for part in parts)
            tries = 1 if builtin_passed else _MOST_PADDLE_TRIES  # The executor has already found calls that work.
            with scratch_prefix() as prefix:
                with_info = source.info_file is not None if source else self._source.wants_info(other)
                files = Files.write(model, prefix, with_info, source.program if source else None)

                def on_paddle(calls: list[Call]) -> Verification:
                    return self._paddle_check(paddle, calls).check(files, settings)

                parts.append(self._check_on_accepted_calls(paddle.name, on_paddle, tries))
        elif paddle:
            parts.append(Verification("skipped", reasons=("Paddle's predictor needs feed and fetch ops",)))
        verdict = Verification.combine(parts)
        return (
            replace(verdict, reasons=(*verdict.reasons, NOT_ON_PADDLE)) if verdict.runtimes == ("builtin",) else verdict
        )

    def _extremes(self, calls: list[Call]) -> list[Call]:
        return extreme_calls(self._original.graph, calls[-1], self._sampling.data)

    def _paddle_check(self, paddle: Paddle, calls: list[Call]) -> PaddleCheck:
        """Keeps the original's results, since tracing a fault checks many models on the same calls."""
        if self._on_paddle is None or self._on_paddle[0] is not calls:
            self._on_paddle = calls, PaddleCheck(paddle, self._original_files, calls, self._extremes(calls))
        return self._on_paddle[1]

    @cached_property
    def _original_files(self) -> Files:
        return Files.original(self._source, self._original, self._scratch.enter_context(scratch_prefix()))

    def _check_on_accepted_calls(
        self, runtime: str, check: Callable[[list[Call]], Verification], most_tries: int | None = None
    ) -> Verification:
        """Try candidate calls in turn, and give the verdict for the first that the original model accepts."""
        candidates: Iterable[list[Call]] = candidate_calls(self._original.graph, self._sampling)
        rejection, first_raised = None, None
        for calls in itertools.islice(itertools.chain(self._accepted, candidates), most_tries):
            try:
                verification = check(calls)
            except RejectedInputsError as error:
                rejection = rejection or str(error)
                if error.is_final:
                    break
                continue
            # A model that was optimized for one batch size may rightly raise here, because these calls may have
            # their batch on the wrong axis. That counts as a failure only if no other calls work.
            if self._sampling.batch_size and isinstance(verification, RaisedFailure):
                first_raised = first_raised or verification
                continue
            self._accepted = [calls]
            return verification
        reason = f"{runtime} cannot run the original at the sizes tried ({rejection}); --check-shape gives others"
        return first_raised or Verification("skipped", reasons=(reason,))
