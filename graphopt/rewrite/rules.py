"""Rules, and the ops that they may look at."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ..ir import Op, OpKind
from ..ops import info_of

if TYPE_CHECKING:
    from .rewriter import Rewriter

RuleFunction = Callable[[Op, "Rewriter"], None]


@dataclass(frozen=True)
class Rule:
    name: str
    kinds: tuple[OpKind, ...]  # Empty for a rule that looks at every op.
    function: RuleFunction


def rule(*kinds: OpKind) -> Callable[[RuleFunction], Rule]:
    """Make a rule of a function that is called on each op of these types or traits, unless the op is opaque.

    It returns when the op is not its pattern, calls `require` for what makes the pattern safe, and plans its
    change. Nothing changes until it has returned and the rewriter's own checks have passed.
    """
    return lambda function: Rule(function.__name__.replace("_", "-"), kinds, function)


def is_understood(op: Op) -> bool:
    """Whether neither the op nor any op around it is opaque."""
    while info_of(op):
        if op.block.owner is None:
            return op.block.parent is None
        op = op.block.owner
    return False
