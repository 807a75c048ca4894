"""Compares two results, and tells a real difference from a rounding error."""

from typing import NamedTuple

import numpy as np

from ..ir import Array, Graph, Tensor, Value

_TOLERANCE = 1e-3
_LARGEST_SCALE = 100  # So that huge values, as in a mask, cannot hide errors in the rest.
_MEDIAN_SAMPLE = 1024


class Comparison(NamedTuple):
    error: float = 0.0  # The largest absolute difference.
    fault: str | None = None  # What is wrong, in words that follow the value's name. None if they agree.
    exceeds_rounding: bool = False  # Whether the error is more than one op's rounding would explain.


class Difference(NamedTuple):
    """Two tensors that differ by more than the tolerance."""

    want: Tensor
    got: Tensor
    fault: str


def compare(want: Tensor, got: Tensor, check_lod: bool = True) -> Comparison:
    a, b = want.data, got.data
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return Comparison(fault=f"was {a.dtype}{list(a.shape)} and is now {b.dtype}{list(b.shape)}")
    if check_lod and want.lod != got.lod:
        return Comparison(fault=f"had the LoD {want.lod} and now has {got.lod}")
    if a.dtype.kind not in "fc" or not a.size:
        differing = np.count_nonzero(a != b)
        return Comparison(fault=f"differs in {differing} of {a.size} elements" if differing else None)
    with np.errstate(all="ignore"):
        error, largest = float(np.abs(a - b).max()), float(np.abs(a).max())
        if error <= 1e-5 * min(largest, _LARGEST_SCALE):
            return Comparison(error)
        close = agreeing(a, b)
        if not np.isfinite(error):
            error = float(np.max(np.abs(a - b), where=np.isfinite(a) | ~close, initial=0))
    return Comparison(error, None if close.all() else f"is off by {error:.3g}", exceeds_rounding=True)


def agreeing(want: Array, got: Array, doubt: Array | float = 0) -> Array:
    """Which elements are within the tolerance of each other, once that is widened by `doubt`."""
    if want.dtype.kind not in "fc":
        return np.asarray(want == got)
    with np.errstate(all="ignore"):
        size, tolerance = np.abs(want), _TOLERANCE * (20 if want.dtype == np.float16 else 1)
        sizes = size[np.isfinite(size) & (size != 0)]
        slack = 1e-7
        if sizes.size:
            median = float(np.median(sizes[:: sizes.size // _MEDIAN_SAMPLE | 1]))
            slack = tolerance * min(median, _LARGEST_SCALE) + 1e-5 * min(float(sizes.max()), _LARGEST_SCALE)
        close = (np.abs(got - want) <= tolerance * size + (slack + doubt)) & np.isfinite(size)
        return np.asarray(close | (want == got) | (np.isnan(want) & np.isnan(got)))


def where_finite(want: Tensor, got: Tensor) -> Tensor:
    """`got`, made equal to `want` where that has overflowed. On extreme inputs no particular result is owed there."""
    a, b = want.data, got.data
    if a.dtype.kind != "f" or (a.dtype, a.shape) != (b.dtype, b.shape) or (finite := np.isfinite(a)).all():
        return got
    return got._replace(data=np.where(finite, b, a))


def interface_difference(original: Graph, optimized: Graph) -> str | None:
    def names(values: list[Value]) -> list[str]:
        return [value.name for value in values]

    for role, before, after in (
        ("inputs", names(original.feeds), names(optimized.feeds)),
        ("outputs", names(list(original.outputs)), names(list(optimized.outputs))),
    ):
        if before != after:
            return f"the {role} were {', '.join(before) or 'none'} and are now {', '.join(after) or 'none'}"
    return None
