"""What all the passes of one run share."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..ir import Graph
from ..options import Options
from .record import Rewrite

if TYPE_CHECKING:
    from ..targets import PlannerModel, Target


@dataclass
class Run:
    graph: Graph
    options: Options
    target: Target
    input_planner: PlannerModel  # What the runtime's own memory planner makes of the program before any pass.
    weight_limit: int  # The bytes that all weights together may take.
    most_rewrites: int | None = None  # Later rewrites are not applied, which is how a fault is traced.
    history: list[tuple[str, Rewrite]] = field(default_factory=list)  # Every rewrite in order, with its pass.

    @property
    def is_spent(self) -> bool:
        return self.most_rewrites is not None and len(self.history) >= self.most_rewrites
