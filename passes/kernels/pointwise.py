"""Functions of each element."""

from graphopt.ir import Op
from graphopt.ops import attr, has_overrides, result
from graphopt.rewrite import Rewriter, constant_of, rule

from ..common.fusions import is_in_layer_norm
from ..common.rounding import require_tolerant_readers
from ..common.sizes import FEWEST_ELEMENTS, is_large


@rule("pow", "elementwise_pow")
def power_as_product(op: Op, rewrite: Rewriter) -> None:
    """x ** 2 -> x * x, and likewise for 4. Paddle's `pow` is 40 times slower.

    A cube stays, since Paddle's cube of -inf is +inf.
    """
    x, exponent = op.input("X"), _exponent(op)
    if exponent not in (2, 4) or not is_large(x, rewrite, FEWEST_ELEMENTS) or is_in_layer_norm(op):
        return
    y = rewrite.emit("elementwise_mul", X=x, Y=x)
    if exponent == 4:
        require_tolerant_readers(result(op))
        y = rewrite.emit("elementwise_mul", X=y, Y=y)
    rewrite.replace(result(op), y)


@rule("silu")
def silu_as_swish(op: Op, rewrite: Rewriter) -> None:
    """They are one function, but oneDNN has a kernel and fusions only for `swish`."""
    if is_large(op.input("X"), rewrite, FEWEST_ELEMENTS):
        rewrite.replace(result(op), rewrite.emit("swish", X=op.input("X")))


def _exponent(op: Op) -> float | None:
    if op.type == "pow":
        return None if has_overrides(op) else float(attr(op, "factor"))
    y = op.input("Y")
    data = constant_of(y) if y.type.size == 1 and y.type.rank <= op.input("X").type.rank else None
    return None if data is None else float(data.item())
