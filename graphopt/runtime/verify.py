"""Checks that two models compute the same, on each available runtime."""

import itertools
from collections.abc import Callable, Iterable
from functools import partial

from ..formats.format import Model
from .compare import interface_difference
from .paddle import Paddle
from .samples import Call, Sampling, candidate_calls, check_sampling
from .verdict import RaisedFailure, Verification
from .verify_builtin import RejectedInputsError, verify_builtin
from .verify_paddle import verify_on_paddle

_MOST_PADDLE_TRIES = 8


class Verifier:
    """Checks models against one original. `related` says that they were rewritten from it in this process."""

    def __init__(
        self, original: Model, sampling: Sampling, builtin: bool, paddle: Paddle | None, related: bool
    ) -> None:
        check_sampling(original.graph, sampling)
        self._original = original
        self._sampling = sampling
        self._builtin = builtin
        self._paddle = paddle
        self._related = related
        self._accepted: list[list[Call]] = []  # Calls that the original is known to run.

    def check(self, model: Model) -> Verification:
        original, other = self._original.graph, model.graph
        if difference := interface_difference(original, other):
            return Verification("failed", reasons=(difference,))
        if not (original.has_weights and other.has_weights):
            return Verification("skipped", reasons=("the weights are absent",))
        parts = []
        if self._builtin:
            check = partial(verify_builtin, original, other, related=self._related)
            parts.append(self._check_on_accepted_calls("the executor", check))
        if self._paddle and not any(part.status == "failed" for part in parts):
            if original.fetches:
                check = partial(verify_on_paddle, self._paddle, self._original, model)
                builtin_passed = any(part.status == "passed" for part in parts)
                tries = 1 if builtin_passed else _MOST_PADDLE_TRIES  # The executor has already found calls that work.
                parts.append(self._check_on_accepted_calls(self._paddle.name, check, tries))
            else:
                parts.append(Verification("skipped", reasons=("Paddle's predictor needs feed and fetch ops",)))
        return Verification.combine(parts)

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
