"""Keeps programs away from load-time passes that Paddle gets wrong.

These are the faults of the old IR, which 2.6 and 3.x use for a ProgramDesc by default. Some are the new IR's too.
"""

import numpy as np

from ...ir import Op, Value, declaration
from ...ops import (
    aligned_shapes,
    attr,
    has_overrides,
    is_channels_last,
    is_identity,
    marks_output,
    result,
    scale_and_shift,
)
from ...ops.traits import ARITHMETIC, BINARY, CONVOLUTION, MATMUL, PRODUCT, TRANSPOSED_CONVOLUTION
from ...rewrite import Rewriter, constant_of, emit_constant, rule
from ...rewrite.edit import PLACEHOLDER
from .barriers import keeps_apart, on_any_ir
from .fusions import (
    POST_OPS,
    TAKES_BIAS,
    ends_convolution,
    ends_linear_op,
    fc_layer_of,
    is_fused_activation,
)
from .layouts import is_plain_unless_fused, may_have_onednn_layout
from .loop_state import feed_before_loop


@keeps_apart(on_any_ir, POST_OPS)
def second_activation(value: Value, op: Op) -> object:
    """conv_, fc_ and matmul_activation_onednn_fuse_pass replace an activation that is fused already."""
    return value.sole_reader and is_fused_activation(value)


@keeps_apart(on_any_ir, POST_OPS)
def activation_across_concat(value: Value, op: Op) -> object:
    """conv_activation_onednn_fuse_pass moves it into convolutions that have one already, or have another reader."""
    concat = value.made_by("concat") if value.sole_reader else None
    parts = concat.reads if concat else []
    if not all(is_fused_activation(part) or (part.producer and ends_linear_op(part.producer)) for part in parts):
        return False
    return len(set(parts)) < len(parts) or any(is_fused_activation(part) or not part.sole_reader for part in parts)


@keeps_apart(on_any_ir, "relu")
def relu_of_shared_norm(value: Value, op: Op) -> object:
    """batch_norm_act_fuse_pass takes the relu in, whoever else reads the norm's result."""
    return value.made_by("batch_norm") and not value.sole_reader


@keeps_apart(on_any_ir, "clip")
def clip_by_tensors(value: Value, op: Op) -> object:
    """Every activation pass takes the bounds of a `clip` from its attributes."""
    producer = value.producer if value.sole_reader and value is op.input("X") and has_overrides(op) else None
    return producer and (ends_linear_op(producer) or producer.is_a(ARITHMETIC, "softplus", "concat"))


@keeps_apart(on_any_ir, "scale", "dropout")
def scale_of_shared_product(value: Value, op: Op) -> object:
    """matmul_scale_fuse_pass and matmul_v2_scale_fuse_pass scale a product, or its weight, whoever else reads it."""
    product = value.made_by(MATMUL)
    is_plain_scale = not is_identity(op) if op.type == "dropout" else not scale_and_shift(op)[1]
    if product is None or not is_plain_scale:
        return False
    weight = product.input("Y")
    return not value.sole_reader or (weight.persistable and weight.reader_count > 1 and not is_identity(op))


@keeps_apart(on_any_ir, "elementwise_add")
def add_after_reshaped_product(value: Value, op: Op) -> object:
    """matmul_elementwise_add_onednn_fuse_pass adds ahead of what matmul_transpose_reshape_onednn_fuse_pass fused."""
    reshape = value.made_by("reshape2") if value.sole_reader else None
    transpose = reshape and reshape.input("X").made_by("transpose2")
    return transpose and transpose.input("X").made_by(MATMUL)


@keeps_apart(on_any_ir, "elementwise_add")
def broadcast_product(value: Value, op: Op) -> object:
    """matmul_elementwise_add_onednn_fuse_pass gives the sum the product's shape, and ignores the add's axis."""
    if not (value.made_by(MATMUL) and value.sole_reader) or fc_layer_of(op):
        return False
    x, y = (each.type.dims for each in op.reads)
    return _is_broadcast(value, op) or aligned_shapes(x, y, attr(op, "axis")) != aligned_shapes(x, y)


@keeps_apart(on_any_ir, "elementwise_add")
def broadcast_residual(value: Value, op: Op) -> object:
    """conv_elementwise_add_onednn_fuse_pass takes -1 to equal -1, and compares no shapes between two convolutions."""
    other = next((each for each in op.reads if each is not value), None)
    if other is None or other.persistable or not (value.sole_reader and ends_convolution(value)):
        return False
    is_fused = ends_convolution(other) or declaration(value).shape == declaration(other).shape
    return is_fused and (_is_broadcast(value, op) or _is_broadcast(other, op))


@keeps_apart(on_any_ir, "elementwise_add")
def bias_off_the_channels(value: Value, op: Op) -> object:
    """conv_bias_onednn_fuse_pass takes any weight that is added at axis 1 or 3 for a bias."""
    return attr(op, "axis") in (1, 3) and adds_false_bias(value, op)


@keeps_apart(on_any_ir, "elementwise_add")
def layer_of_high_rank(value: Value, op: Op) -> object:
    """2.6's fc_fuse_pass takes an input of any rank, and oneDNN's `fc` raises on one above 4."""
    product = value.made_by(MATMUL, "mul") if value.sole_reader and value is op.input("X") else None
    if product is None or not op.block.graph.has_names:
        return False
    weight, bias = product.input("Y"), op.input("Y")
    is_layer = weight.persistable and bias.persistable and declaration(weight).rank == 2 >= declaration(bias).rank
    return is_layer and declaration(product.input("X")).rank > 4


@keeps_apart(on_any_ir, "reshape2")
def reshape_of_onednn_image(value: Value, op: Op) -> object:
    """reshape_transpose_matmul_onednn_fuse_pass makes a kernel that reads its input as plain, whatever its layout."""
    transpose = result(op).sole_reader if value is op.input("X") and not has_overrides(op) else None
    product = result(transpose).sole_reader if transpose and transpose.type == "transpose2" else None
    return product and product.type in MATMUL and may_have_onednn_layout(value)


@keeps_apart(on_any_ir, MATMUL)
def product_of_onednn_image(value: Value, op: Op) -> object:
    """oneDNN's matmul reads its operands as plain, whatever their layout."""
    return may_have_onednn_layout(value)


@keeps_apart(on_any_ir, "reshape2")
def reshape_by_tensor(value: Value, op: Op) -> object:
    """operator_reshape2_onednn_fuse_pass overlooks the input Shape."""
    producer = value.producer if value.sole_reader and value is op.input("X") else None
    is_fused = producer and (producer.type == "transpose2" or fc_layer_of(producer))
    return is_fused and op.optional_input("Shape") and 0 not in attr(op, "shape")


@keeps_apart(on_any_ir, MATMUL)
def product_with_itself(value: Value, op: Op) -> object:
    """scale_matmul_fuse_pass and reshape_transpose_matmul_onednn_fuse_pass take in one operand, and lose the other."""
    return op.input("X") is op.input("Y") and value.made_by("scale", "transpose2")


@keeps_apart(on_any_ir, CONVOLUTION, TRANSPOSED_CONVOLUTION, PRODUCT, BINARY, "concat", "sum", "where")
def read_before_overwrite(value: Value, op: Op) -> object:
    """Paddle runs the ops that its passes make as late as data flow allows (graph_to_program_pass), even after a loop
    has overwritten their input. A copy is never fused, so it keeps its place."""
    if not value.is_state or value.escapes or value.kind != "tensor" or value.type.dtype != "float32":
        return False
    if not op.block.graph.has_names and not value.persistable:  # A JSON loop overwrites nothing.
        return False
    later = [each for each in value.writers if each.block is op.block and each.position > op.position]
    return later and value not in op.writes and not _depends_on(min(later, key=lambda each: each.position), op)


@rule(ARITHMETIC)
def broadcast_without_axis(op: Op, rewrite: Rewriter) -> None:
    """act(add(x, y, axis=1)) -> act(add(x, unsqueeze(y)))

    On Paddle 3, elementwise_act_onednn_fuse_pass and operator_scale_onednn_fuse_pass make an op that has no axis.
    """
    reader, axis = result(op).sole_reader, attr(op, "axis")
    if axis < 0 or reader is None or not reader.is_a(POST_OPS, "scale", "dropout", "unsqueeze2"):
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


@rule()
def keep_output_plain(op: Op, rewrite: Rewriter) -> None:
    """Paddle 3's `predictor.run(tensors)` returns an output in whatever layout it has. One that was plain stays so."""
    output = next((value for value in op.writes if value.is_output and not value.is_state), None)
    was_plain = output and (output.name in rewrite.run.baseline.plain_outputs or is_plain_unless_fused(output))
    if output and was_plain and may_have_onednn_layout(output):
        if marks_output(op):
            rewrite.update(op, X=on_any_ir(rewrite, op.input("X")))
        else:
            rewrite.replace(output, on_any_ir(rewrite, rewrite.clone(op).writes[op.writes.index(output)]))


def keep_a_weight(rewrite: Rewriter) -> None:
    """Paddle 2.6's load_combine cannot read an empty weight file, and the caller still names one."""

    def add_placeholder(op: Op, rewrite: Rewriter) -> None:
        rewrite.declare(rewrite.weight(np.zeros(1, "float32"), PLACEHOLDER))
        rewrite.describe("added a placeholder, so that the weight file is not empty")

    if rewrite.graph.has_weight_file and not any(value.weight for value in rewrite.graph.values()):
        rewrite.attempt("keep-a-weight", rewrite.graph.root.ops[0], add_placeholder)


def accepts_scale_of(value: Value) -> bool:
    """Whether a new `scale` may read `value`. Lite's conv_scale_fuse_pass would move it ahead of an activation."""
    return predictor_accepts_scale_of(value) and not is_fused_activation(value)


def predictor_accepts_scale_of(value: Value) -> bool:
    """The same without Lite. matmul_scale_fuse_pass would scale a product's weight, whoever else reads that."""
    return not value.made_by(MATMUL)


def adds_false_bias(value: Value, add: Op) -> bool:
    """Whether `add` adds to a convolution's result a weight that is not one number for each channel."""
    convolution, weight = value.made_by(CONVOLUTION, TRANSPOSED_CONVOLUTION), add.input("Y")
    if convolution is None or not (value.sole_reader and weight.persistable):
        return False
    dims, channel_axis = value.type.dims, 3 if is_channels_last(convolution) else 1
    per_channel = tuple(dim if axis == channel_axis else 1 for axis, dim in enumerate(dims))
    return aligned_shapes(dims, weight.type.dims, attr(add, "axis"))[1] != per_channel


def _depends_on(op: Op, source: Op) -> bool:
    pending, seen = [op], {op}
    while pending and source not in seen:
        writers = {writer for value in pending.pop().reads for writer in value.writers if writer.block is op.block}
        pending += (new := [each for each in writers - seen if source.position <= each.position < op.position])
        seen.update(new)
    return source in seen


def _is_broadcast(operand: Value, op: Op) -> bool:
    """Whether an operand is known to be repeated to give the op's result."""
    dims, out = operand.type.dims, result(op).type.dims
    return len(dims) < len(out) or dims.count(1) > out.count(1)


AGAINST_WRONG_RESULTS = (
    second_activation,
    activation_across_concat,
    relu_of_shared_norm,
    clip_by_tensors,
    scale_of_shared_product,
    add_after_reshaped_product,
    broadcast_product,
    broadcast_residual,
    bias_off_the_channels,
    layer_of_high_rank,
    reshape_of_onednn_image,
    product_of_onednn_image,
    reshape_by_tensor,
    product_with_itself,
    broadcast_without_axis,
    read_before_overwrite,
    feed_before_loop,
    keep_output_plain,
)
