"""Compares two models' outputs on real Paddle, which applies its own fusions as it loads them."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from ..formats.format import Model
from ..formats.output import write_for_predictor
from .compare import Comparison, compare
from .paddle import Paddle, PaddleFailure
from .samples import Call
from .verdict import Verification
from .verify_builtin import RejectedInputsError

_SETTINGS = {"reference": "with ir_optim off", "default": "under the default predictor"}


def verify_on_paddle(
    paddle: Paddle, original: Model, optimized: Model, calls: Sequence[Call], settings: dict[str, str] = _SETTINGS
) -> Verification:
    with tempfile.TemporaryDirectory(prefix="graphopt-") as folder:
        before = write_for_predictor(original, Path(folder, "original"))
        after = write_for_predictor(optimized, Path(folder, "optimized"))
        assert paddle.version  # Waits for the import, which is no part of the time that a run needs.
        start = time.monotonic()
        try:
            expected = paddle.run(before, "reference", calls).outputs
        except PaddleFailure as failure:
            raise RejectedInputsError(f"it {failure}") from failure
        patience = 15 + 30 * (time.monotonic() - start)

        def outcome(files: Sequence[Path], setting: str) -> Comparison:
            try:
                return _compare_calls(expected, paddle.run(files, setting, calls, patience).outputs)
            except PaddleFailure as failure:
                return Comparison(fault=f"the model {failure}")

        runtimes, compared, max_error, notes = (paddle.name,), 0, 0.0, []
        for setting, description in settings.items():
            error, fault, _ = outcome(after, setting)
            if fault is None:
                compared, max_error = compared + sum(map(len, expected)), max(max_error, error)
            elif (inherited := outcome(before, setting).fault) and _gave_no_result(inherited) >= _gave_no_result(fault):
                notes.append(f"{paddle.name} {description} gets the original wrong too: {inherited}")
            else:
                return Verification("failed", runtimes, (f"on {paddle.name} {description}, {fault}",), compared, error)
    return Verification("partial" if notes else "passed", runtimes, tuple(notes), compared, max_error)


def _gave_no_result(fault: str) -> bool:
    return fault.startswith("the model ")


def _compare_calls(expected: Sequence[Call], actual: Sequence[Call]) -> Comparison:
    max_error = 0.0
    for index, (wanted, got) in enumerate(zip(expected, actual)):
        for name, want in wanted.items():
            if name not in got:
                return Comparison(fault=f"output {name} is missing")
            error, fault, _ = compare(want, got[name])
            if fault:
                return Comparison(error, f"output {name} {fault} on call {index + 1}")
            max_error = max(max_error, error)
    return Comparison(max_error)
