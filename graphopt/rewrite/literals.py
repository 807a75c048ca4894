"""Writes a known tensor into the program."""

from ..ir import DTYPE_CODES, Array, Value
from .rewriter import Rewriter

_FILLABLE = ("bool", "int32", "int64", "float32", "float64")
LARGEST_LITERAL = 64  # elements


def fits_in_op(data: Array) -> bool:
    """Whether an op's attributes can hold `data` exactly."""
    if data.dtype.name not in _FILLABLE or not data.size:
        return False
    return _is_uniform(data) or (data.size <= LARGEST_LITERAL and data.dtype.name in ("int32", "int64", "float32"))


def emit_literal(rewrite: Rewriter, data: Array) -> Value:
    """An op without inputs that makes `data`. Unlike a weight, it needs no weight file."""
    rewrite.require(fits_in_op(data), f"no op makes a {data.dtype} constant of this size")
    shape, dtype = list(data.shape), DTYPE_CODES[data.dtype.name]
    # oneDNN's fill_constant gives a scalar a layout that its add then refuses.
    if _is_uniform(data) and (data.ndim or data.dtype.name != "float32"):
        number = data.flat[0].item()
        return rewrite.emit("fill_constant", shape=shape, dtype=dtype, value=float(number), str_value=repr(number + 0))
    # Paddle 2 reads the list that is named after the dtype, and Paddle 3 reads `values`.
    values = dict.fromkeys((f"{data.dtype.name.replace('float', 'fp')}_values", "values"), data.ravel().tolist())
    return rewrite.emit("assign_value", shape=shape, dtype=dtype, **values)


def emit_constant(rewrite: Rewriter, data: Array, old: Value) -> Value:
    """`data` as a literal or as a weight, whichever suits a constant that stands in for `old`."""
    is_index = data.dtype.kind != "f" and data.size <= LARGEST_LITERAL
    if fits_in_op(data) and (is_index or old.is_output or not rewrite.graph.has_weight_file):
        return emit_literal(rewrite, data)
    return rewrite.weight(data, f"{old.name}.folded")


def _is_uniform(data: Array) -> bool:
    """Whether all elements are one number that a float32 holds, as some consumers read `value` and not its text."""
    first = data.flat[0]
    exact = abs(float(first)) < 1e38 and first.astype("float32").item() == first.item()
    return exact and bool((data == first).all())
