"""Which values may share a variable under Paddle's predictor."""

from ...ir import Block, Graph, Op, Value, remembered
from ...ops import attr, get, may_alias
from ...ops.traits import CONVOLUTION, INTERPOLATION, TRANSPOSED_CONVOLUTION
from .forms import form_of, may_share_result
from .fusions import POST_OPS
from .layouts import has_channels_last

# Neither Paddle's passes nor its new IR need the declared dims of these ops' operands, beyond the rank.
_IGNORE_DECLARED_DIMS = (CONVOLUTION, TRANSPOSED_CONVOLUTION, INTERPOLATION, POST_OPS, frozenset({
    "batch_norm", "scale", "concat", "split", "elementwise_add", "elementwise_mul", "elementwise_sub", "silu",
    "exp", "reciprocal", "pixel_shuffle", "shape",
}))  # fmt: skip


def obstacle(graph: Graph) -> str | None:
    if has_channels_last(graph):
        return "oneDNN makes shared variables unsafe in NHWC"
    if any("quantize" in op.type or "out_threshold" in op.attrs for op in graph.ops()):
        return "the model is quantized, and enable_mkldnn_int8() keeps one scale for each name"  # cpu_quantize_pass
    return None


@remembered
def shareable_values(block: Block) -> set[Value]:
    """The values whose writer and readers all have a form that may share a variable."""
    constants: set[Value] = set()
    shareable: set[Value] = set()
    for op in block.ops:
        if op.type != "feed" and all(value.persistable or value in constants for value in op.reads):
            constants.update(op.writes)  # constant_folding_pass makes weights of these, if their names are their own.
        elif may_share_result(op) and not may_alias(op):
            main = (v for slot, values in op.outputs.items() if slot not in get(op.type).side_outputs for v in values)
            shareable.update(value for value in main if _is_inner_float(value) and all(map(_may_read, value.readers)))
    return {value for value in shareable if all(reader.block is block for reader in value.readers)}


def trusts_declared_dims(op: Op) -> bool:
    if op.type == "pool2d":
        return bool(attr(op, "adaptive")) and attr(op, "ksize") != [1, 1]
    if op.type == "elementwise_add" and not any(value.persistable for value in op.reads):
        # conv_elementwise_add_onednn_fuse_pass would take a broadcast for a residual, were both declared alike.
        x, y = (value.type.shape or () for value in op.reads)
        return len(x) != len(y) or any(a != b and 1 in (a, b) for a, b in zip(x, y))
    return not op.is_a(*_IGNORE_DECLARED_DIMS)


def _is_inner_float(value: Value) -> bool:
    is_float = (value.type.dtype or "").startswith("float")
    return is_float and value.kind == "tensor" and value.type.shape is not None and not value.keeps_name


def _may_read(reader: Op) -> bool:
    return form_of(reader) is not None and not (may_alias(reader) or reader.blocks)
