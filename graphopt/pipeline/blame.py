"""Traces a fault to the rewrite that caused it."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from ..rewrite import Rewrite


def find_culprit(history: Sequence[tuple[str, Rewrite]], fails_after: Callable[[int], bool]) -> str:
    """Bisect over the rewrites. `fails_after(n)` says whether the model is wrong when only the first n apply."""
    count = bisect_left(range(len(history)), True, key=fails_after)
    if count == 0:
        return "no rewrite of any pass: fitting to the target is at fault, or a pass bypassed the rewriter"
    pass_name, rewrite = history[count - 1]
    location = f" ({rewrite.location})" if rewrite.location else ""
    return f"pass {pass_name}, rewrite {rewrite.rule} at {rewrite.at}{location}"
