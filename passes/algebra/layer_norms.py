"""A layer norm that is spelt out in means, squares and a root becomes `layer_norm`."""

import numpy as np

from graphopt.ir import Op, Value
from graphopt.ops import attr, has_overrides, result
from graphopt.rewrite import Rewriter, rule

from ..common.affine_maps import Affine, Chain
from ..common.fusions import is_in_layer_norm
from ..common.rounding import require_tolerant_readers
from .formulas import as_power, made_by, scalar_of, without_scalars

_LARGEST_EPSILON = float(np.float32(1e-3))  # The op refuses a larger one.
_LARGEST_RANK = 5  # That oneDNN takes.


@rule("elementwise_div", "elementwise_mul")
def recognize_layer_norm(op: Op, rewrite: Rewriter) -> None:
    """(x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + epsilon) * gamma + beta -> layer_norm(x)

    oneDNN's kernel normalizes only the last axis, so another is transposed there and back.
    """
    found = _normalization(op, rewrite) if rewrite.target.has_onednn else None
    if found is None:
        return
    x, axis, epsilon = found
    size, rank = x.type.dims[axis], x.type.rank
    if x.type.dtype != "float32" or x.type.lod or axis == 0 or rank > _LARGEST_RANK or not isinstance(size, int):
        return
    order = [*range(axis), *range(axis + 1, rank), axis]
    is_last = axis == rank - 1
    if is_last and is_in_layer_norm(op):
        return  # Paddle fuses this spelling itself.
    rewrite.require(0 < epsilon <= _LARGEST_EPSILON, f"layer_norm takes an epsilon of at most {_LARGEST_EPSILON:g}")
    y, affine = result(op), Affine()
    chain = Chain.starting_at(y.sole_reader, axis)
    if chain and chain.ops[0].block is op.block:
        y, affine = chain.output, chain.affine(rewrite)
    require_tolerant_readers(y)
    scale, bias = (
        rewrite.weight(np.broadcast_to(data, size).astype("float32"), f"{y.name}.{role}")
        for data, role in zip(affine, ("scale", "bias"))
    )
    rows = x if is_last else rewrite.emit("transpose2", X=x, axis=order)
    normal = rewrite.emit("layer_norm", X=rows, Scale=scale, Bias=bias, epsilon=epsilon, begin_norm_axis=rank - 1)
    rewrite.replace(y, normal if is_last else rewrite.emit("transpose2", X=normal, axis=list(np.argsort(order))))
    rewrite.absorb(*(value.producer for value in op.reads if value.producer))


def _normalization(op: Op, rewrite: Rewriter) -> tuple[Value, int, float] | None:
    """The input, the axis and the epsilon of the norm that `op` completes."""
    divides = op.type == "elementwise_div"
    for first, second in [("X", "Y")] if divides else [("X", "Y"), ("Y", "X")]:
        centred = _centred(op.input(first))
        base, exponent = _root(op.input(second)) if centred else (None, 0)
        if not centred or not base or exponent != (0.5 if divides else -0.5):
            continue
        variance = without_scalars(base, rewrite)
        if (add := made_by(base, "elementwise_add")) and (epsilon := scalar_of(add.input("Y"))) is not None:
            variance = variance._replace(value=add.input("X"), scale=1, shift=epsilon)
        mean = _mean(variance.value) if variance.scale == 1 else None
        square = mean and as_power(mean[0])
        is_aligned = op.input(second).type.rank == result(op).type.rank == centred[0].type.rank
        if mean and square and is_aligned and (mean[1], square[1], _centred(square[0])) == (centred[1], 2, centred):
            return *centred, variance.shift
    return None


def _root(value: Value) -> tuple[Value, float]:
    """The base and the exponent of a root, or of its reciprocal."""
    base, exponent = as_power(value) or (value, 1)
    if (divide := made_by(value, "elementwise_div")) and scalar_of(divide.input("X")) == 1:
        base, exponent = divide.input("Y"), -1
    inner = as_power(base) if exponent == -1 else None
    return (inner[0], -inner[1]) if inner else (base, exponent)


def _centred(value: Value) -> tuple[Value, int] | None:
    """The x and the axis for which `value` is x - mean(x)."""
    subtract = made_by(value, "elementwise_sub")
    mean = _mean(subtract.input("Y")) if subtract else None
    return mean if subtract and mean and mean[0] is subtract.input("X") else None


def _mean(value: Value) -> tuple[Value, int] | None:
    op = made_by(value, "reduce_mean")
    if (
        op is None
        or has_overrides(op)
        or not attr(op, "keep_dim")
        or attr(op, "reduce_all")
        or len(attr(op, "dim")) != 1
    ):
        return None
    x = op.input("X")
    return (x, attr(op, "dim")[0] % x.type.rank) if x.type.shape else None
