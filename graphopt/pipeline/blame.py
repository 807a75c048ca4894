"""Traces a fault to the rewrite that caused it, and decides how much to withdraw."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache

from ..rewrite import Rewrite
from ..rewrite.run import Withdrawal

# Runs the passes without what is withdrawn, and stops after so many rewrites. Returns what is wrong with the result.
Probe = Callable[[Sequence[Withdrawal], int], str | None]

# Each withdrawal costs a search, so these bound the time when many rewrites fail.
_MOST_OF_A_RULE = 2
_MOST_OF_A_PASS = 3
_MOST_IN_ALL = 8


def find_culprit(
    history: Sequence[tuple[str, Rewrite]],
    passes: Sequence[str],
    withdrawn: Sequence[Withdrawal],
    fault: str,
    probe: Probe,
) -> Withdrawal | None:
    """Bisect for the rewrite, or else the pass, that brings in `fault`. None if it is there without any pass."""
    fault_after = cache(lambda count: probe(withdrawn, count))
    count = bisect_left(range(len(history)), True, key=lambda count: fault_after(count) is not None)
    if count:
        pass_name, rewrite = history[count - 1]
        reason = fault_after(count) if count < len(history) else fault
        return Withdrawal(pass_name, rewrite.rule, rewrite.at, rewrite.location, reason or fault)
    # No rewrite is at fault, so a pass may have bypassed the rewriter.
    whole = [Withdrawal(name, None, None, None, fault) for name in passes]
    count = bisect_left(range(len(whole)), True, key=lambda count: probe([*withdrawn, *whole[count:]], 0) is not None)
    return whole[count - 1] if count and whole[count - 1][:3] not in [each[:3] for each in withdrawn] else None


def withdraw(withdrawn: Sequence[Withdrawal], culprit: Withdrawal) -> list[Withdrawal]:
    """Add `culprit`. If its rule or its pass keeps failing, all of that goes."""
    of_pass = [each for each in withdrawn if each.pass_name == culprit.pass_name]
    if len(of_pass) >= _MOST_OF_A_PASS or len(withdrawn) >= _MOST_IN_ALL:
        culprit = culprit._replace(rule=None, at=None, location=None)
    elif sum(each.rule == culprit.rule for each in of_pass) >= _MOST_OF_A_RULE:
        culprit = culprit._replace(at=None, location=None)
    return [*(each for each in withdrawn if not culprit.covers(each.pass_name, each.rule, each.at)), culprit]
