"""Chooses among the forms of rewrites by timing the whole model with each."""

from __future__ import annotations

import time
from dataclasses import replace

from ..errors import GraphoptError
from ..report.model import Choice
from ..rewrite.run import Form
from ..runtime.bench import duel
from ..runtime.trial import TooSlowError, Trial
from .building import Build, Builder
from .measuring import Stopwatch


def tune_forms(builder: Builder, best: Build, stopwatch: Stopwatch, seconds: float) -> tuple[Build, tuple[Choice, ...]]:
    """Try each form once, on top of those chosen so far. One is kept if it is faster, and then passes verification."""
    deadline = time.monotonic() + seconds
    trial = stopwatch.trial_of(best, deadline)
    choices: dict[Form, Choice | None] = {}  # None for a form that changes nothing.
    while form := next((each for each in best.manager.alternatives() if each not in choices), None):
        if time.monotonic() >= deadline:
            choices[form] = Choice(form, "out of time")
            continue
        try:
            best, choices[form] = _try(builder, best, form, stopwatch, trial)
        except TooSlowError:
            choices[form] = Choice(form, "out of time")
        except GraphoptError as error:
            choices[form] = Choice(form, "failed", reason=str(error).partition(". ")[0])
    return best, tuple(filter(None, choices.values()))


def _try(builder: Builder, best: Build, form: Form, stopwatch: Stopwatch, trial: Trial) -> tuple[Build, Choice | None]:
    other = builder.with_form(best, form)
    if other.program == best.program:
        return best, None
    if other.has_failed:
        return best, Choice(form, "failed", reason=other.verification.reasons[0])
    with stopwatch.entrant(best) as first, stopwatch.entrant(other) as second:
        outcome = duel(replace(trial, entrants=[first, second]))
    times = outcome.first_seconds, outcome.second_seconds
    if not outcome.is_faster or outcome.is_slower_when_short:
        return best, Choice(form, "slower on short inputs" if outcome.is_faster else "not faster", *times)
    other = builder.checked(other)
    if other.verification.status not in ("passed", best.verification.status):
        return best, Choice(form, "failed", *times, reason=other.verification.reasons[0])
    return other, Choice(form, "chosen", *times)
