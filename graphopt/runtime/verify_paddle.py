"""Compares two models' outputs on real Paddle, which applies its own fusions as it loads them."""

from collections.abc import Sequence
from typing import NamedTuple

from ..targets import TARGETS
from .compare import Difference, compare, where_finite
from .files import Files
from .paddle import FailureKind, Job, Paddle, PaddleFailure, PaddleRun, hang_limit
from .rounding import Place, beyond_rounding
from .samples import Call
from .settings import JIT_LOAD, SETTINGS, VERIFIED
from .verdict import RaisedFailure, RejectedInputsError, Verification

_RETRIES = 16  # Of the original, when a fault comes and goes.
_JIT_LOAD_REFUSES = {type for target in TARGETS.values() for type in target.jit_load_refuses}


class _Outcome(NamedTuple):
    """How one model, under one setting, compares with the reference results."""

    error: float = 0.0  # The largest absolute difference.
    fault: str | None = None  # What is wrong, if anything.
    failure: FailureKind | None = None  # Set if Paddle gave no result at all.

    @property
    def raised(self) -> bool:
        return self.failure is FailureKind.RAISED


class PaddleCheck:
    """Checks models against the results that one original gives on `calls`. Raises if it gives none."""

    def __init__(self, paddle: Paddle, original: Files, calls: Sequence[Call], extremes: Sequence[Call] = ()) -> None:
        self._paddle, self._original = paddle, original
        self._ordinary = len(calls)
        self._calls = [*calls, *extremes]
        self._baselines: dict[str, _Outcome] = {}
        self._timeout = 15 + original.weight_bytes / 2**22
        self.failed_setting: str | None = None
        (run,) = paddle.run_all([self._job(original, "reference")])
        if extremes and isinstance(run, PaddleFailure) and run.kind is not FailureKind.HUNG:
            self._calls = list(calls)
            (run,) = paddle.run_all([self._job(original, "reference")])
        if isinstance(run, PaddleFailure):
            raise RejectedInputsError(f"it {run}", is_final=run.kind is FailureKind.HUNG) from run
        self._expected = run.outputs
        self._timeout = hang_limit(run)

    def check(self, model: Files, settings: Sequence[str] = VERIFIED) -> Verification:
        """Run `model` under the reference setting and `settings`."""
        name, compared, max_error = self._paddle.name, 0, 0.0
        chosen = [each for each in dict.fromkeys([*settings, "reference"]) if self._applies(each, model)]
        outcomes = self._outcomes(model, chosen)
        refused = sorted({op.type for op in model.graph.ops()} & _JIT_LOAD_REFUSES)
        notes = {}
        if refused and JIT_LOAD in outcomes and outcomes[JIT_LOAD].raised:
            del outcomes[JIT_LOAD]
            notes[JIT_LOAD] = f"on {name}, paddle.jit.load refuses {' and '.join(refused)}"
        unknown = [each for each, outcome in outcomes.items() if outcome.fault and each not in self._baselines]
        self._baselines |= self._outcomes(self._original, [each for each in unknown if each != "reference"])
        for setting in sorted(outcomes, key=list(SETTINGS).index):
            outcome, where = outcomes[setting], f"{name} {SETTINGS[setting].description}"
            if outcome.fault and not self._is_inherited(setting, outcome):
                outcome = self._confirm(model, setting, outcome)
            if outcome.fault and self._is_inherited(setting, outcome):
                notes[setting] = f"{where} gets the original wrong too: {self._baselines[setting].fault}"
                continue
            if outcome.fault:
                self.failed_setting = setting
                verdict = RaisedFailure if outcome.raised else Verification
                return verdict("failed", (name,), (f"on {where}, {outcome.fault}",), compared, outcome.error)
            compared += self._ordinary * len(model.graph.outputs)
            max_error = max(max_error, outcome.error)
        reasons = tuple(notes[each] for each in SETTINGS if each in notes)
        return Verification("partial" if "default" in notes else "passed", (name,), reasons, compared, max_error)

    def _confirm(self, model: Files, setting: str, outcome: _Outcome) -> _Outcome:
        """Run again before blaming `model`. It may only be slow to load, or Paddle may have a race."""
        again = self._outcomes(model, [setting], patience=3)[setting]
        if outcome.failure is FailureKind.HUNG:
            return again
        if again.fault != outcome.fault and setting != "reference" and self._baselines[setting].fault is None:
            retries = (self._outcomes(self._original, [setting])[setting] for _ in range(_RETRIES))
            self._baselines[setting] = next((each for each in retries if each.fault), _Outcome())
        return outcome

    def _applies(self, setting: str, model: Files) -> bool:
        if setting == JIT_LOAD and (len(model.paths) == 1 or any(t.lod for t in self._calls[0].values())):
            return False  # It needs a weight file, and takes no LoD.
        return self._paddle.has(setting)

    def _is_inherited(self, setting: str, outcome: _Outcome) -> bool:
        """Whether Paddle fails on the original in the same manner: both raise, or neither does."""
        baseline = self._baselines.get(setting)
        if baseline is None or baseline.fault is None:
            return False
        if baseline.raised == outcome.raised or (setting == JIT_LOAD and outcome.raised):
            return True
        # Paddle's recurrent fusions can corrupt memory, which shows now in one manner and now in another.
        others = self._outcomes(self._original, ["default", "no-rnn-passes"])
        return others["default"].fault is not None and others["no-rnn-passes"].fault is None

    def _job(self, model: Files, setting: str, patience: float = 1) -> Job:
        # Paddle's own fusions lose precision on extreme inputs, which would excuse any fault under that setting.
        calls = self._calls if setting == "reference" else self._calls[: self._ordinary]
        return Job(model.paths, setting, calls, patience * self._timeout)

    def _outcomes(self, model: Files, settings: Sequence[str], patience: float = 1) -> dict[str, _Outcome]:
        runs = self._paddle.run_all([self._job(model, setting, patience) for setting in settings])
        return {setting: self._judge(model, setting, run) for setting, run in zip(settings, runs)}

    def _judge(self, model: Files, setting: str, run: PaddleRun | PaddleFailure) -> _Outcome:
        if isinstance(run, PaddleFailure):
            return _Outcome(fault=f"the model {run}", failure=run.kind)
        max_error = 0.0
        for index, (wanted, actual) in enumerate(zip(self._expected, run.outputs)):
            is_extreme = index >= self._ordinary
            if setting == JIT_LOAD:  # It gives its results no names.
                names = list(wanted) if model is self._original else [value.name for value in model.graph.fetches]
                if len(actual) != len(names):
                    return _Outcome(fault=f"the model gives {len(actual)} of its {len(names)} outputs")
                actual = dict(zip(names, actual.values()))
            differences: dict[Place, Difference] = {}
            for name in (value.name for value in self._original.graph.outputs):
                if name not in actual:
                    return _Outcome(fault=f"output {name} is missing")
                want, got = wanted[name], where_finite(wanted[name], actual[name]) if is_extreme else actual[name]
                error, fault, _ = compare(want, got, check_lod=setting != JIT_LOAD)
                if fault:
                    differences[name] = Difference(want, got, f"output {name} {fault} on call {index + 1}")
                elif not is_extreme:
                    max_error = max(max_error, error)
            calls = self._calls[: index + 1]
            if places := beyond_rounding(self._original.graph, calls, differences, if_unknown=not is_extreme):
                want, got, fault = differences[places[0]]
                return _Outcome(compare(want, got).error, fault)
        return _Outcome(max_error)
