"""The outcome of comparing two models."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "partial", "failed", "skipped"]
NOT_ON_PADDLE = "Paddle's load-time passes were not exercised"


@dataclass(frozen=True)
class Verification:
    status: Status
    runtimes: tuple[str, ...] = ()  # What it ran on.
    reasons: tuple[str, ...] = ()  # The fault, or what was left unchecked.
    compared: int = 0  # Tensors, over all calls.
    max_error: float = 0.0  # The largest absolute difference in an output.
    culprit: str | None = None  # What caused a failure that withdrawing rewrites did not cure.

    def __repr__(self) -> str:
        where = f" on {' and '.join(self.runtimes)}" if self.runtimes else ""
        why = f": {self.reasons[0]!r}" if self.reasons and self.status != "passed" else ""
        return f"<Verification {self.status}{where}{why}>"

    @staticmethod
    def combine(parts: Sequence[Verification]) -> Verification:
        """Merge the verdicts of several runtimes. Any failure makes it fail; otherwise the best status counts."""
        order: list[Status] = ["failed", "passed", "partial", "skipped"]
        return Verification(
            min((part.status for part in parts), key=order.index),
            tuple(name for part in parts for name in part.runtimes),
            tuple(dict.fromkeys(r for p in sorted(parts, key=lambda p: p.status != "failed") for r in p.reasons)),
            sum(part.compared for part in parts),
            max(part.max_error for part in parts),
        )


class RaisedFailure(Verification):
    """A failure in which the second model raised an error, as opposed to giving wrong results."""


class RejectedInputsError(Exception):
    """The original model does not accept the calls. `is_final` says that trying others would take too long."""

    def __init__(self, message: str, is_final: bool = False) -> None:
        super().__init__(message)
        self.is_final = is_final
