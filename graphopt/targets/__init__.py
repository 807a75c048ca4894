"""What each runtime accepts, what it does to a program as it loads it, and how it holds memory."""

from .audience import Audience, audience_of
from .catalog import TARGETS, source_for, target_for
from .target import Baseline, MemoryModel, PlannerModel, Target, is_from_paddle_2

__all__ = [
    "TARGETS",
    "Audience",
    "Baseline",
    "MemoryModel",
    "PlannerModel",
    "Target",
    "audience_of",
    "is_from_paddle_2",
    "source_for",
    "target_for",
]
