"""Compares two models' outputs on real Paddle, which applies its own fusions as it loads them."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..formats.format import Model
from ..formats.output import write_for_predictor
from .compare import compare
from .paddle import FailureKind, Paddle, PaddleFailure
from .samples import Call
from .verdict import RaisedFailure, Verification
from .verify_builtin import RejectedInputsError

_SETTINGS = {"reference": "with ir_optim off", "default": "under the default predictor"}


class _Outcome(NamedTuple):
    """How one model, under one setting, compares with the reference results."""

    error: float = 0.0  # The largest absolute difference.
    fault: str | None = None  # What is wrong, if anything.
    failure: FailureKind | None = None  # Set if Paddle gave no result at all.

    def is_as_bad_as(self, other: "_Outcome") -> bool:
        """Compares with an outcome that has a fault. Giving no result is worse than giving a wrong one."""
        return self.fault is not None and (self.failure is not None or other.failure is None)


def verify_on_paddle(
    paddle: Paddle, original: Model, optimized: Model, calls: Sequence[Call], settings: dict[str, str] = _SETTINGS
) -> Verification:
    with tempfile.TemporaryDirectory(prefix="graphopt-") as folder:
        before = write_for_predictor(original, Path(folder, "original"))
        after = write_for_predictor(optimized, Path(folder, "optimized"))
        assert paddle.version  # Waits for the import, so that it does not count towards the timeout.
        start = time.monotonic()
        try:
            expected = paddle.run(before, "reference", calls).outputs
        except PaddleFailure as failure:
            raise RejectedInputsError(f"it {failure}") from failure
        timeout = 15 + 30 * (time.monotonic() - start)

        def run(files: Sequence[Path], setting: str) -> _Outcome:
            try:
                return _compare_calls(expected, paddle.run(files, setting, calls, timeout).outputs)
            except PaddleFailure as failure:
                return _Outcome(fault=f"the model {failure}", failure=failure.kind)

        runtimes, compared, max_error, notes = (paddle.name,), 0, 0.0, []
        for setting, description in settings.items():
            outcome = run(after, setting)
            if outcome.fault is None:
                compared, max_error = compared + sum(map(len, expected)), max(max_error, outcome.error)
            elif (baseline := run(before, setting)).is_as_bad_as(outcome):
                notes.append(f"{paddle.name} {description} gets the original wrong too: {baseline.fault}")
            else:
                verdict = RaisedFailure if outcome.failure is FailureKind.RAISED else Verification
                reason = f"on {paddle.name} {description}, {outcome.fault}"
                return verdict("failed", runtimes, (reason,), compared, outcome.error)
    return Verification("partial" if notes else "passed", runtimes, tuple(notes), compared, max_error)


def _compare_calls(expected: Sequence[Call], actual: Sequence[Call]) -> _Outcome:
    max_error = 0.0
    for index, (wanted, got) in enumerate(zip(expected, actual)):
        for name, want in wanted.items():
            if name not in got:
                return _Outcome(fault=f"output {name} is missing")
            error, fault, _ = compare(want, got[name])
            if fault:
                return _Outcome(error, f"output {name} {fault} on call {index + 1}")
            max_error = max(max_error, error)
    return _Outcome(max_error)
