"""Bounds the rounding error that a fold adds.

Regrouping float arithmetic keeps the relative error of a product, but not that of a sum: where x is near c, (x - c) * s
is accurate to its last bit, and x * s - c * s only to the last bit of c * s. So a fold may move only a small shift, and
must be exact where the next op would turn a last bit into a jump or a NaN.
"""

import numpy as np

from graphopt.ir import Array, Op, Value
from graphopt.ops import attr, axis_of, info_of, traits
from graphopt.rewrite import require

_LARGEST_SHIFT = 2.0**10  # Its last bit in float32 is 1e-4, and rounding costs half of that.
_RANGE = 1e30  # Leaves a factor of 1e8 to float32's limits.
_SINGULAR = ("log", "sqrt", "rsqrt", "reciprocal", "pow", "elementwise_pow")
# They hand on an exact 0, or a whole number, as such.
_TRANSPARENT = (
    traits.ARITHMETIC, traits.VIEW, traits.TRANSPOSE, traits.REPEAT, traits.GATHER, "scale", "assign", "cast",
    "dropout", "abs", "square", "relu", "clip", "elementwise_max", "elementwise_min", "where", "slice", "concat",
    "stack", "split", "reduce_sum", "reduce_mean", "reduce_max", "reduce_min",
)  # fmt: skip
_MOST_OPS_SEARCHED = 12


def peak(data: Array) -> float:
    """The largest magnitude, or NaN if there is one."""
    return float(np.maximum(data.max(initial=0), -data.min(initial=0)))


def require_small_shift(shift: Array) -> None:
    require(peak(shift) <= _LARGEST_SHIFT, "a large shift would be moved, and cancel the digits of the result")


def require_kept(later: Array, earlier: Array) -> None:
    """Where `earlier` cancels the input, `later` is the whole result, as in 1 - p + 1e-8.

    That is how a formula is written. A learned bias, which differs by channel, cancels no input exactly.
    """
    is_lost = earlier.min() == earlier.max() and 0 < peak(later) * _LARGEST_SHIFT < peak(earlier)
    require(not is_lost, "a small constant would be lost in a larger one")


def require_in_range(magnitude: float) -> None:
    require(magnitude == 0 or 1 / _RANGE < magnitude < _RANGE, "a folded constant would overflow or underflow")


def require_tolerant_readers(value: Value) -> None:
    """Refuse if a change in the last bit of `value` could soon become a jump, an infinity or a NaN."""
    pending = [(value, op) for op in value.readers]
    for index, (read, op) in enumerate(pending):
        if index >= _MOST_OPS_SEARCHED + value.reader_count:
            return
        if info_of(op):
            require(not _is_fragile(op, read), f"the {op.type} that follows would magnify a rounding error")
            if op.is_a(*_TRANSPARENT) and not _is_centred(op):
                pending += [(written, reader) for written in op.writes for reader in written.readers]


def _is_centred(op: Op) -> bool:
    """Whether an op takes a mean away, as a norm does. Its result is never exact, with or without a fold."""
    return op.type == "elementwise_sub" and op.input("Y").made_by("reduce_mean") is not None


def _is_fragile(op: Op, read: Value) -> bool:
    if op.type == "cast":
        return not (op.writes[0].type.dtype or "").startswith(("float", "bfloat"))
    if op.type == "elementwise_div":
        return op.input("Y") is read
    if op.type == "pow":
        return attr(op, "factor") not in (1, 2, 3)
    return op.is_a(*_SINGULAR, traits.COMPARISON) or (op.type in traits.DISCONTINUOUS and axis_of(op) is None)
