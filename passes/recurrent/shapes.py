"""Helpers for the reshaping that programs do freely around a cell."""

from graphopt.ir import Op, Shape
from graphopt.ops import traits


def without_units(shape: Shape) -> Shape:
    """A shape without its axes of size 1."""
    return tuple(dim for dim in shape if dim != 1)


def rearranges(op: Op) -> bool:
    """Whether an op only reshapes, reorders or cuts up its first input."""
    return op.is_a(traits.VIEW, traits.TRANSPOSE, traits.FLIP, traits.UNSTACK, "slice", "split")
