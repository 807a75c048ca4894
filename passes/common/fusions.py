"""Patterns that Paddle fuses at load, and that a rewrite must neither break nor create."""

from graphopt.ir import Op, Value
from graphopt.ops import is_pure, result, traits
from graphopt.rewrite import require

# layer_norm_fuse_pass: (x - mean(x)) / sqrt(mean((x - mean(x)) ** 2) + epsilon) * gamma + beta
_LAYER_NORM = (
    "elementwise_pow", "reduce_mean", "elementwise_add", "sqrt", "elementwise_div", "elementwise_mul",
    "elementwise_add",
)  # fmt: skip
_MOST_OPS_BETWEEN = 4


def is_in_layer_norm(op: Op) -> bool:
    """Whether an op adds the epsilon, or applies gamma or beta, of a layer norm that is spelt out."""
    first: Op | None = op
    for _ in _LAYER_NORM:
        if first is None or first.type == _LAYER_NORM[0]:
            break
        operand = first.optional_input("Y" if first.type == "elementwise_div" else "X")
        first = operand.made_by(*_LAYER_NORM) if operand else None
    for type in _LAYER_NORM:
        if first is None or first.type != type or not is_pure(first):
            return False
        last, first = first, result(first).sole_reader
    return op.position <= last.position


def require_no_faulty_fusion(value: Value, *, transposed: bool = False) -> None:
    """Refuse if a transpose and a matmul read `value`, or will once the copies and scales between them have gone.

    reshape_transpose_matmul_onednn_fuse_pass takes in a static reshape that makes such a value, and ignores the
    layout that oneDNN gave the reshape's input.
    """
    for _ in range(_MOST_OPS_BETWEEN):
        reader = value.sole_reader
        if reader is None or not reader.is_a(traits.TRANSPOSE, "scale", "assign", "dropout") or not is_pure(reader):
            break
        transposed, value = transposed or reader.type in traits.TRANSPOSE, result(reader)
    is_fused = transposed and any(reader.type in traits.MATMUL for reader in value.readers)
    require(not is_fused, "Paddle would fuse the reshape, the transpose and the matmul wrongly")
