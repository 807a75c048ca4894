"""Arithmetic with a repeated operand. oneDNN has fast kernels for a few patterns, and is 80 times slower on others."""

import math

from graphopt.ir import Op, Shape
from graphopt.ops import aligned_shapes, attr, result, traits
from graphopt.rewrite import Rewriter, rule

from ..common.sizes import FEWEST_ELEMENTS, is_large, require_batch


@rule(traits.ARITHMETIC)
def expand_operand(op: Op, rewrite: Rewriter) -> None:
    """x[N,C,H,W] * y[N,C,H,1] -> x * expand(y), along as few axes as give a fast pattern"""
    out = result(op)
    if not is_large(out, rewrite, 4 * FEWEST_ELEMENTS) or out.type.rank < 3:
        return
    dims = out.type.dims
    shapes = dict(zip("XY", aligned_shapes(op.input("X").type.dims, op.input("Y").type.dims, attr(op, "axis"))))
    whole, slot = "XY" if shapes["X"] == dims else "YX"
    image, small = op.input(whole), op.input(slot)
    if image.type.dims != dims or small.type.lod or shapes[slot][len(dims) - small.type.rank :] != small.type.dims:
        return
    varying = {axis for axis, dim in enumerate(shapes[slot]) if dim != 1}
    ones = {axis for axis, dim in enumerate(dims) if dim == 1}
    patterns = _fast_patterns(len(dims), rewrite.target.has_channels_innermost(image))
    # An open batch is often 1, so repeating along it alone would only add a copy.
    free = ones if isinstance(dims[0], int) else ones | {0} - varying
    missing = [pattern - varying - ones for pattern in patterns if varying <= pattern]
    if any(axes <= free for axes in missing):
        return
    require_batch(out)
    fixed = [axes for axes in missing if all(isinstance(dims[axis], int) for axis in axes)]
    if fixed:
        axes = min(fixed, key=lambda axes: math.prod(int(dims[axis]) for axis in axes))
        expanded = rewrite.emit("expand_v2", X=small, shape=_repeated(shapes[slot], dims, axes))
    else:
        expanded = rewrite.emit("expand_v2", X=small, Shape=rewrite.emit("shape", Input=image), shape=[-1] * len(dims))
    rewrite.update(op, **{slot: expanded}, axis=-1)


def _fast_patterns(rank: int, is_convolved: bool) -> list[set[int]]:
    """The sets of axes along which an operand may vary (oneDNN's `jit_uni_binary`)."""
    patterns = [set(), {1}, {0, 1}, set(range(rank))]
    for first in (2, rank - 1) if is_convolved else range(1, rank):
        patterns += [set(range(first, rank)), {0, *range(first, rank)}]
    return [*patterns, {0, 1, 3}] if rank == 4 and not is_convolved else patterns


def _repeated(shape: Shape, dims: Shape, axes: set[int]) -> list[int]:
    """The `shape` attribute that repeats along `axes`. There, -1 keeps a dim."""
    sizes = (dims[axis] if axis in axes else dim for axis, dim in enumerate(shape))
    return [size if isinstance(size, int) else -1 for size in sizes]
