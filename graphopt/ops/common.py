"""Pieces that the inferences and kernels of several families are made of."""

from collections.abc import Callable, Sequence

import numpy as np

from ..ir import DTYPES, Dim, Op, Shape, TensorType, UndecidableError
from ..ir.dims import symbols, unknown_dim
from ..ir.types import CARRIED_AS
from .context import OpContext, ShapeContext, UnsupportedError

ShapeRule = Callable[[OpContext], Shape]  # Gives the main result's shape, from types or from data.
Inference = Callable[[ShapeContext], TensorType]


def rows_of(slot: str) -> Callable[[Op], int | None]:
    """As `index_limit`: the number of rows of the table in an input slot."""

    def rows(op: Op) -> int | None:
        table = op.optional_input(slot)
        shape = table.type.shape if table else None
        return shape[0] if shape and isinstance(shape[0], int) else None

    return rows


def like(slot: str = "X") -> Inference:
    """Inference: the result has an input's dtype and shape, but other values."""

    def infer(ctx: ShapeContext) -> TensorType:
        source = ctx.input(slot)
        return TensorType(source.dtype, source.shape)

    return infer


def shaped(rule: ShapeRule, slot: str = "X") -> Inference:
    """Inference: the result has an input's dtype, and the shape that `rule` gives."""
    return lambda ctx: TensorType(ctx.input(slot).dtype, decide(rule, ctx))


def decide(rule: ShapeRule, ctx: OpContext) -> Shape | None:
    """The shape that `rule` gives, or None if not even its rank is known."""
    try:
        return rule(ctx)
    except UndecidableError:
        return None


def shape_of_rank(ctx: OpContext, slot: str, rank: int) -> Shape:
    """The shape of an input that the op accepts at one rank only, so that an unknown rank does not spread."""
    try:
        shape = ctx.shape(slot)
    except UndecidableError:
        return tuple(unknown_dim() for _ in range(rank))
    if len(shape) != rank:
        raise ValueError(f"{slot} has rank {len(shape)}, not {rank}")
    return shape


def as_size(target: Dim) -> Dim:
    """The size that an element of a target shape gives. One of unknown origin may be -1, which is no size."""
    return unknown_dim() if any(symbol.signed for symbol in symbols(target)) else target


def positive_axis(axis: Dim, rank: int) -> int:
    """An axis counted from the front. A scalar has the axes 0 and -1."""
    if not -max(rank, 1) <= int(axis) < max(rank, 1):
        raise ValueError(f"rank {rank} has no axis {axis}")
    return int(axis) % max(rank, 1)


def replace_axis(shape: Shape, axis: int, *dims: Dim) -> Shape:
    """`shape` with any number of dims in the place of one."""
    return (*shape[:axis], *dims, *shape[axis + 1 :])


def without_axes(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(dim for axis, dim in enumerate(shape) if axis not in axes)


def computable_dtype(code: int) -> str:
    """The NumPy dtype for a `dtype` attribute."""
    if DTYPES[code] in CARRIED_AS:
        raise UnsupportedError(f"no kernels for {DTYPES[code]}")
    return DTYPES[code]


def float32(number: float) -> float:
    """`number` as a float attribute reads back from a file."""
    return float(np.float32(number))


def has_one_tensor(op: Op) -> bool:
    """Whether an op that joins or adds its inputs has only one, and so is an identity."""
    return len(op.reads) == 1 and op.reads[0].kind == "tensor"
