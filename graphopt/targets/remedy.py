"""What is done about one fault of Paddle, and in which releases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ..options import Release
from ..rewrite import Rewriter, Rule

Step = Rule | Sequence[Rule] | Callable[[Rewriter], None]  # Applied to the whole program before the next step.


@dataclass(frozen=True)
class Remedy:
    fault: str  # What goes wrong without it, in words for the summary.
    step: Step
    since: Release = (0, 0)  # The first release that has the fault. No release has mended one yet.

    def apply(self, rewrite: Rewriter) -> None:
        release, record = rewrite.options.release, rewrite.record
        if release and release < self.since:
            return
        done = len(record.rewrites)
        if callable(self.step):
            self.step(rewrite)
        else:
            rewrite.apply_rules([self.step] if isinstance(self.step, Rule) else self.step)
        if count := len(record.rewrites) - done:
            record.repairs[self.fault, self.since] += count


def apply_remedies(remedies: Sequence[Remedy], rewrite: Rewriter) -> None:
    for remedy in remedies:
        remedy.apply(rewrite)
