"""Keeps programs away from load-time passes that Paddle gets wrong, or that make it slow."""

import numpy as np

from ...ir import Op, Value
from ...ops import attr, info_of, result, transposes
from ...ops.traits import ARITHMETIC, MATMUL, PRODUCT
from ...rewrite import Rewriter, constant_of, emit_constant, rule
from ...rewrite.edit import PLACEHOLDER
from .fusions import POST_OPS, TAKES_BIAS, ends_linear_op, fc_bias_add, is_fused_activation

_SMALL_LAYER, _LARGE_LAYER = 100 * 100, 512 * 512  # weight elements


def misfuses(value: Value, reader: Op) -> bool:
    """Whether Paddle can go wrong, or slow, if `reader` reads `value` directly."""
    if reader.type in PRODUCT:
        return bool(_chained_layers(value, reader))
    if reader.type == "scale":  # matmul_scale_fuse_pass scales the weight, whoever else reads the product.
        product = value.made_by(MATMUL)
        return product is not None and product.input("Y").persistable
    if reader.type == "elementwise_add":
        # matmul_elementwise_add_onednn_fuse_pass adds ahead of what matmul_transpose_reshape_onednn_fuse_pass fused.
        transpose = (reshape := value.made_by("reshape2")) and reshape.input("X").made_by("transpose2")
        return bool(transpose and transpose.input("X").made_by(MATMUL))
    # The activation passes replace a post-op that is there already.
    return reader.type in POST_OPS and (is_fused_activation(value) or _takes_no_activation(value.made_by("concat")))


def accepts_scale_of(value: Value) -> bool:
    """Lite's conv_scale_fuse_pass crosses an activation, and Paddle's matmul_scale_fuse_pass changes any weight."""
    return not (is_fused_activation(value) or value.made_by(MATMUL))


@rule(POST_OPS, "scale", "elementwise_add")
def keep_apart(op: Op, rewrite: Rewriter) -> None:
    """op(x) -> op(assign(x)), where Paddle would fuse the op wrongly with what makes x"""
    for value in op.reads:
        # A `scale` is misfused where the value has other readers too. The rest are fused only as its sole reader.
        if misfuses(value, op) and (value.sole_reader is None) == (op.type == "scale"):
            copy = rewrite.emit("assign", X=value)
            rewrite.update(op, **{slot: copy for slot, values in op.inputs.items() if values == [value]})
            return


@rule(MATMUL, "mul")
def keep_layers_apart(op: Op, rewrite: Rewriter) -> None:
    """repeated_fc_relu_fuse_pass puts fc + relu layers on a plain kernel that is up to 20 times slower than oneDNN's.

    For one row of a small layer it is the faster, so those stay as they are unless a rewrite made them neighbours.
    """
    x = op.input("X")
    weights = [value for each in _chained_layers(x, op) for value in each.reads if value.is_weight]
    if x.sole_reader and any(weight.is_derived or int(weight.type.size) >= _LARGE_LAYER for weight in weights):
        rewrite.update(op, X=rewrite.emit("assign", X=x))


@rule(ARITHMETIC)
def broadcast_without_axis(op: Op, rewrite: Rewriter) -> None:
    """act(add(x, y, axis=1)) -> act(add(x, unsqueeze(y)))

    On Paddle 3, elementwise_act_onednn_fuse_pass and operator_scale_onednn_fuse_pass make an op that has no axis.
    """
    reader, axis = result(op).sole_reader, attr(op, "axis")
    if axis < 0 or reader is None or not reader.is_a(POST_OPS, "scale", "unsqueeze2"):
        return
    x, y = op.input("X"), op.input("Y")
    if op.type == "elementwise_add" and x.made_by(TAKES_BIAS) and x.sole_reader and y.is_weight:
        return
    slot, small = ("Y", y) if y.type.rank < x.type.rank else ("X", x)
    missing = abs(x.type.rank - y.type.rank) - axis
    if missing > 0 and small.type.size != 1 and (slot == "Y" or not x.type.lod):
        axes = list(range(small.type.rank, small.type.rank + missing))
        if (data := constant_of(small)) is None:
            aligned = rewrite.emit("unsqueeze2", X=small, axes=axes)
        else:
            aligned = emit_constant(rewrite, np.expand_dims(data, axes), small)
        rewrite.update(op, **{slot: aligned}, axis=-1)


def keep_a_weight(rewrite: Rewriter) -> None:
    """Paddle 2.6's load_combine cannot read an empty weight file, and the caller still names one."""

    def add_placeholder(op: Op, rewrite: Rewriter) -> None:
        rewrite.declare(rewrite.weight(np.zeros(1, "float32"), PLACEHOLDER))
        rewrite.describe("added a placeholder, so that the weight file is not empty")

    if rewrite.graph.has_weight_file and not any(value.weight for value in rewrite.graph.values()):
        rewrite.attempt("keep-a-weight", rewrite.graph.root.ops[0], add_placeholder)


def _chained_layers(value: Value, reader: Op) -> list[Op]:
    """The products and bias adds of the fc + relu layers that make and read `value`, unless both are tiny."""
    relu = value.made_by("relu")
    add = relu and relu.input("X").made_by("elementwise_add")
    first = add and add.input("X").made_by(MATMUL, "mul")
    if not (first and add and info_of(first) and info_of(reader)) or len(value.type.shape or ()) != 2:
        return []
    second_add = fc_bias_add(reader)
    if fc_bias_add(first) is not add or not second_add or transposes(first)[0] or transposes(reader)[0]:
        return []
    ends_in_relu = [op.type for op in result(second_add).readers] == ["relu"]
    is_tiny = all(int(op.input("Y").type.size) < _SMALL_LAYER for op in (first, reader))
    return [first, add, reader, second_add] if ends_in_relu and not is_tiny else []


def _takes_no_activation(concat: Op | None) -> bool:
    """conv_activation_onednn_fuse_pass moves an activation across a concat, whatever the convolutions have already."""
    parts = concat.reads if concat else []
    if not all(is_fused_activation(part) or (part.producer and ends_linear_op(part.producer)) for part in parts):
        return False
    return len(set(parts)) < len(parts) or any(is_fused_activation(part) or not part.sole_reader for part in parts)
