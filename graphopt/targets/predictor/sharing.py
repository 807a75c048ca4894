"""Which values may share a variable under Paddle's predictor."""

from ...ir import Block, Graph, Op, Value
from ...ops import attr, get, is_identity, is_pure, may_alias
from ...ops.traits import CONVOLUTION, INTERPOLATION, PRODUCT, TRANSPOSED_CONVOLUTION
from .fusions import POST_OPS
from .layouts import has_channels_last, sets_own_layout

# Neither Paddle's passes nor its new IR need the declared dims of these ops' operands, beyond the rank.
_IGNORE_DECLARED_DIMS = (CONVOLUTION, TRANSPOSED_CONVOLUTION, INTERPOLATION, POST_OPS, frozenset({
    "batch_norm", "scale", "concat", "split", "elementwise_add", "elementwise_mul", "elementwise_sub", "silu",
    "im2sequence", "exp", "reciprocal", "pixel_shuffle", "shape",
}))  # fmt: skip


def obstacle(graph: Graph) -> str | None:
    return "oneDNN makes shared variables unsafe in NHWC" if has_channels_last(graph) else None


def shareable_values(block: Block) -> set[Value]:
    """The values whose name may be given to another."""
    constants: set[Value] = set()
    shareable: set[Value] = set()
    for op in block.ops:
        if is_pure(op) and all(value.is_weight or value in constants for value in op.reads):
            constants.update(op.writes)  # constant_folding_pass makes weights of these.
        elif sets_own_layout(op) and not _may_alias(op):
            main = (v for slot, values in op.outputs.items() if slot not in get(op.type).side_outputs for v in values)
            shareable.update(value for value in main if _is_plain(value) and all(map(_allows_sharing, value.readers)))
    return {value for value in shareable if all(reader.block is block for reader in value.readers)}


def trusts_declared_dims(op: Op) -> bool:
    if op.type == "transpose2":  # self_attention_fuse_pass matches by the dims around a transpose.
        return not any(reader.type == "im2sequence" for value in op.writes for reader in value.readers)
    if op.type == "pool2d":
        return bool(attr(op, "adaptive")) and attr(op, "ksize") != [1, 1]
    if op.type == "elementwise_add" and not any(value.persistable for value in op.reads):
        # conv_elementwise_add_onednn_fuse_pass would take a broadcast for a residual, were both declared alike.
        x, y = (value.type.shape or () for value in op.reads)
        return len(x) != len(y) or any(a != b and 1 in (a, b) for a, b in zip(x, y))
    return not op.is_a(*_IGNORE_DECLARED_DIMS)


def _is_plain(value: Value) -> bool:
    is_float = (value.type.dtype or "").startswith("float")
    return is_float and value.kind == "tensor" and value.type.shape is not None and not value.keeps_name


def _may_alias(op: Op) -> bool:
    """Whether the result may be the input's own memory: as a view, or because identity_op_clean_pass removes the op."""
    return may_alias(op) or (op.is_a("scale", "cast") and is_identity(op))


def _allows_sharing(reader: Op) -> bool:
    if _may_alias(reader) or reader.blocks:
        return False
    # oneDNN caches a kernel, with its bias and strides, under the names of its input and its weight.
    is_cached = reader.is_a(CONVOLUTION, TRANSPOSED_CONVOLUTION, PRODUCT) or reader.type.startswith("fusion_")
    return not (is_cached and any(value.is_weight and value.reader_count > 1 for value in reader.reads))
