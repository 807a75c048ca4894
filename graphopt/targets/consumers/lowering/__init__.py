"""Writes an op that a converter lacks with ops that it has. Each rule leaves alone what the target accepts."""

from ...remedy import Remedy
from . import arithmetic, functions, images, sizes

LOWERING = Remedy(
    "a converter lacks or misreads this op", (*arithmetic.RULES, *functions.RULES, *images.RULES, *sizes.RULES)
)
