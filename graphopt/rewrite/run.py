"""What all the passes of one run share."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from ..ir import Graph
from ..options import Options
from .record import Rewrite

if TYPE_CHECKING:
    from ..targets import Baseline, Target

WITHDRAWN = "it failed a check, and was withdrawn"
LEFT_ALONE = "left alone"  # The form that every rule of a pass has.


class Withdrawal(NamedTuple):
    """A rewrite that failed a check, and is left out. Without `at` it is a whole rule, and without `rule` a pass."""

    pass_name: str
    rule: str | None
    at: str | None
    location: str | None
    reason: str

    def covers(self, pass_name: str, rule: str | None = None, at: str | None = None) -> bool:
        return self.pass_name == pass_name and self.rule in (None, rule) and self.at in (None, at)


class Form(NamedTuple):
    """Another way for a rule to rewrite than its default. It holds wherever the rule offers it."""

    pass_name: str
    rule: str
    name: str


@dataclass
class Run:
    graph: Graph
    options: Options
    target: Target
    baseline: Baseline  # What the input program was like on the target.
    weight_limit: int  # The bytes that all weights together may take.
    most_rewrites: int | None = None  # Later rewrites are not applied, which is how a fault is traced.
    withdrawn: Sequence[Withdrawal] = ()
    forms: Sequence[Form] = ()  # Those to take in place of the defaults.
    offered: dict[Form, None] = field(default_factory=dict)  # Those that rules have offered so far.
    history: list[tuple[str, Rewrite]] = field(default_factory=list)  # Every rewrite in order, with its pass.

    def is_withdrawn(self, pass_name: str, rule: str | None = None, at: str | None = None) -> bool:
        return any(each.covers(pass_name, rule, at) for each in self.withdrawn)

    @property
    def is_spent(self) -> bool:
        return self.most_rewrites is not None and len(self.history) >= self.most_rewrites
