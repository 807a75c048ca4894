"""Compares two results, and tells a real difference from a rounding error."""

from typing import NamedTuple

import numpy as np

from ..ir import Graph, Tensor, Value

_TOLERANCE = 1e-3


class Comparison(NamedTuple):
    error: float = 0.0  # The largest absolute difference.
    fault: str | None = None  # What is wrong, in words that follow the value's name. None if they agree.
    exceeds_rounding: bool = False  # Whether the error is more than one op's rounding would explain.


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
        # The scale is capped, so that a few huge values, as in a mask, cannot hide errors in the rest.
        if error <= 1e-5 * min(largest, 100):
            return Comparison(error)
        sizes = np.abs(a[np.isfinite(a) & (a != 0)]).astype(np.float64)
        tolerance = _TOLERANCE * (20 if a.dtype == np.float16 else 1)
        slack = tolerance * np.median(sizes) + 1e-5 * min(sizes.max(), 100) if sizes.size else 1e-7
        close = np.isclose(b, a, rtol=tolerance, atol=slack, equal_nan=True)
        error = float(np.max(np.abs(a - b), where=np.isfinite(a) | ~close, initial=0))
    return Comparison(error, None if close.all() else f"is off by {error:.3g}", exceeds_rounding=True)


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
