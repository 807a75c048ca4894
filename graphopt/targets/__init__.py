"""What each runtime accepts, what it does to a program as it loads it, and how it holds memory."""

from .catalog import TARGETS, target_for
from .target import Baseline, MemoryModel, PlannerModel, Target

__all__ = ["TARGETS", "Baseline", "MemoryModel", "PlannerModel", "Target", "target_for"]
