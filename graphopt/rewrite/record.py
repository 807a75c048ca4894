"""What a pass did, and what it declined to do. The diff report is made of these."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ..ir import Op
from ..options import Release


class OpRecord(NamedTuple):
    type: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @staticmethod
    def of(op: Op) -> OpRecord:
        return OpRecord(op.type, tuple(value.name for value in op.reads), tuple(value.name for value in op.writes))


class Rewrite(NamedTuple):
    rule: str
    at: str  # The variable that the matched op writes.
    removed: tuple[OpRecord, ...]
    added: tuple[OpRecord, ...]
    detail: str  # What else changed, in words.
    location: str | None  # "file.py:line" in the author's code.


class Miss(NamedTuple):
    rule: str
    at: str
    reason: str  # Names no variable, so that like reasons can be grouped.
    location: str | None


@dataclass
class PassRecord:
    name: str
    summary: str = field(default="", kw_only=True)  # What the pass does.
    suits_target: bool = field(default=True, kw_only=True)  # If not, it did not run, and its one miss says why.
    rewrites: list[Rewrite] = field(default_factory=list)
    missed: list[Miss] = field(default_factory=list)
    advice: dict[str, None] = field(default_factory=dict)  # Next steps for the user, each once.
    # For fitting: each fault that was avoided, with the first release that has it, and at how many places.
    repairs: Counter[tuple[str, Release]] = field(default_factory=Counter)
    seconds: float = 0.0

    def __repr__(self) -> str:
        return f"<PassRecord {self.name}: {len(self.rewrites)} applied, {len(self.missed)} missed>"
