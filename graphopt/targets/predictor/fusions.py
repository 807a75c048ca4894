"""What Paddle's load-time passes do to a program.

A fused op reads all the inputs of its parts while it writes their last result, so names that were safe apart can
clash. `may_fuse` errs towards yes: it lists the places where no CPU, oneDNN or GPU pass joins two ops, and takes
every other edge as one that some pass might. `is_fused_away` errs towards no.
"""

from ...ir import Op, Value, remembered
from ...ops import attr, result
from ...ops.traits import (
    ACTIVATION,
    ARITHMETIC,
    CONVOLUTION,
    INTERPOLATION,
    LOOKUP,
    MATMUL,
    PRODUCT,
    TRANSPOSED_CONVOLUTION,
    VIEW,
)
from ...ops.unary import is_guard

# conv_, fc_, matmul_ and elementwise_ activation_onednn_fuse_pass make these a "post-op" of the op before them.
POST_OPS = frozenset({
    "relu", "relu6", "leaky_relu", "hard_swish", "hard_sigmoid", "swish", "gelu", "mish", "sigmoid", "tanh", "abs",
    "sqrt", "clip",
})  # fmt: skip
# conv_bias_onednn_fuse_pass and conv_transpose_bias_onednn_fuse_pass, after depthwise_conv_onednn_pass.
TAKES_BIAS = frozenset({"conv2d", "depthwise_conv2d", "conv2d_transpose"})
_UNARY = (ACTIVATION, POST_OPS, "prelu")
_NEVER_FUSED = (INTERPOLATION, frozenset({
    "feed", "fetch", "pool2d", "pixel_shuffle", "rnn", "shape", "exp", "log", "sin", "cos", "erf", "floor", "ceil",
    "sign", "reciprocal", "arg_max", "while", "conditional_block",
}))  # fmt: skip
_FIRST_ONLY = (*_NEVER_FUSED, CONVOLUTION, TRANSPOSED_CONVOLUTION, LOOKUP)  # No pattern has an op before these.
_LAST_ONLY = (*_NEVER_FUSED, "layer_norm")  # None has an op after these.
# What precedes a product in self_attention_fuse_pass, reshape_transpose_matmul_onednn_fuse_pass,
# repeated_fc_relu_fuse_pass, squared_mat_sub_fuse_pass and the gpu_cpu_*_matmul_fuse passes.
_BEFORE_PRODUCT = {
    "reshape2", "squeeze2", "flatten2", "transpose2", "scale", "softmax", "dropout", "cast", "slice", "split",
    "concat", "relu", "square", "fc",
}  # fmt: skip
# In self_attention_fuse_pass and layer_norm_fuse_pass, the results of these have several readers.
_FORKS_INSIDE = {"reshape2", "transpose2", "elementwise_sub"}
# What may lie between a linear op and the add that conv_ or matmul_elementwise_add_onednn_fuse_pass takes in.
_EPILOGUE = {"elementwise_add", "batch_norm", "affine_channel", "scale", "reshape2", "transpose2", "dropout"}
_LONGEST_EPILOGUE = 4
_LONGEST_BLOCK = 48


def may_fuse(producer: Op, value: Value, reader: Op) -> bool:
    """Whether some pass might make one op of `producer` and `reader`, between which `value` flows."""
    if producer.is_a(*_LAST_ONLY) or reader.is_a(*_FIRST_ONLY) or producer.block is not reader.block:
        return False
    if producer.is_a(*_UNARY) and reader.is_a(*_UNARY):
        return producer.type == "softplus"  # softplus_activation_onednn_fuse_pass
    if reader.type in PRODUCT and producer.type not in _BEFORE_PRODUCT:
        return False
    return not reader.type.endswith("_grad") and (producer.type in _FORKS_INSIDE or value.reader_count == 1)


def may_become_residual(value: Value, add: Op) -> bool:
    """Whether an add may be fused into the linear op behind its other operand, with `value` as an input."""
    if add.type != "elementwise_add":
        return False
    other = add.input("Y") if add.input("X") is value else add.input("X")
    # Without a bias, a convolution takes in only its own shortcut, which has a second reader, or another convolution.
    if other.made_by(CONVOLUTION) and value.sole_reader and value.made_by(*_LAST_ONLY):
        return False
    for _ in range(_LONGEST_EPILOGUE):
        producer = other.producer
        if producer is None or other.sole_reader is None:
            return False
        if producer.is_a(CONVOLUTION, PRODUCT):
            return True
        sources = [source for source in producer.reads if not source.persistable]
        if producer.type not in _EPILOGUE or not sources:
            return False
        if len(sources) > 1 and producer.type == "elementwise_add":
            return True  # It may be fused itself, and then take this add too.
        other = sources[0]
    return True


@remembered
def is_fused_away(value: Value) -> bool:
    """Whether the default predictor fuses a value's producer and reader, so that it is never stored."""
    producer, reader = value.producer, value.sole_reader
    if producer is None or reader is None or reader.block.parent is not None:
        return False
    head = _head(producer)
    if head.is_a(CONVOLUTION, TRANSPOSED_CONVOLUTION, PRODUCT) and _is_bias(reader):  # The bias and bn passes
        return True
    if reader.type in POST_OPS:
        return head.is_a(CONVOLUTION, PRODUCT) or (
            head.type not in TRANSPOSED_CONVOLUTION and producer.type.startswith(("elementwise_", "batch_norm"))
        )
    if reader.type == "elementwise_add" and head.type in CONVOLUTION:  # conv_elementwise_add_onednn_fuse_pass
        x, y = reader.input("X"), reader.input("Y")
        other = y if value is x else x
        if other.producer and other.sole_reader and _head(other.producer).type in CONVOLUTION:
            return value is x
        return _is_shortcut(other, value)
    if reader.type in MATMUL and not reader.input("Y").persistable:  # scale_ and reshape_transpose_matmul passes
        return producer.type == "scale" or (
            producer.type == "transpose2" and bool(producer.input("X").made_by("reshape2"))
        )
    return reader.type == "dropout"  # simplify_with_basic_ops_pass


def is_likely_fused_away(value: Value) -> bool:
    """More fusions than `is_fused_away` knows, which have conditions of their own. They serve estimates alone."""
    producer, reader = value.producer, value.sole_reader
    if producer is None or reader is None or reader.block.parent is not None:
        return False
    if reader.type == "gru":  # fc_gru_fuse_pass
        return reader.optional_input("Input") is value and _head(producer).type == "mul"
    if producer.type == "dropout" and reader.type in POST_OPS:  # The dropout goes first.
        source = producer.input("X")
        return bool(source.sole_reader and source.producer and ends_linear_op(source.producer))
    if reader.type == "elementwise_add":  # matmul_elementwise_add_onednn_fuse_pass
        return producer.type in MATMUL and not producer.input("Y").persistable
    # shuffle_channel_detect_pass, and the passes that take a reshape and a transpose into a product
    if (producer.type, reader.type) == ("reshape2", "transpose2"):
        following = result(reader).sole_reader
        return following is not None and following.is_a("reshape2", MATMUL)
    if (producer.type, reader.type) == ("transpose2", "reshape2"):
        return bool(producer.input("X").made_by("reshape2", MATMUL))
    return False


def is_unwritten_once_fused(value: Value) -> bool:
    """Whether `value` is a side output of a `gru` that becomes oneDNN's, which has none."""
    gru = value.made_by("gru")
    return gru is not None and not value.readers and is_likely_fused_away(gru.input("Input"))


def is_fused_activation(value: Value) -> bool:
    """Whether `value` comes from an activation that Paddle fuses into a convolution or a product."""
    activation = value.made_by(POST_OPS)
    if activation is None or not (x := activation.input("X")).sole_reader:
        return False
    if (barrier := x.made_by("dropout")) and is_guard(barrier):  # It holds on the new IR alone.
        x = barrier.input("X")
    return x.producer is not None and ends_linear_op(x.producer)


def ends_linear_op(op: Op) -> bool:
    """Whether `op` is a convolution or a product, or its bias, or its residual add."""
    return any(head.is_a(CONVOLUTION, PRODUCT) for head in _heads(op))


def fc_bias_add(product: Op) -> Op | None:
    """The add that fc_fuse_pass joins with a product by a stored matrix."""
    add, weight = result(product).sole_reader, product.optional_input("Y")
    if add is None or add.type != "elementwise_add" or weight is None or not weight.persistable:
        return None
    bias, dims = add.input("Y"), result(product).type.shape or ()
    is_bias = bias.persistable and bias.type.shape == dims[-1:] and attr(add, "axis") in (-1, len(dims) - 1)
    return add if is_bias else None


def fc_layer_of(op: Op) -> list[Op]:
    """The product, bias add and relu, if there is one, that fc_fuse_pass joins into the `fc` that `op` is part of."""
    product: Op | None = op
    for type in ("relu", "elementwise_add"):
        if product and product.type == type:
            product = product.input("X").producer
    add = fc_bias_add(product) if product and product.is_a(MATMUL, "mul") else None
    if product is None or add is None or add.input("X").producer is not product:
        return []
    relu = result(add).sole_reader
    layer = [product, add, relu] if relu and relu.type == "relu" else [product, add]
    return layer if op in layer else []


def next_chained_layer(layer: list[Op]) -> list[Op]:
    """The fc + relu layer that repeated_fc_relu_fuse_pass may chain to this one."""
    for reader in result(layer[-1]).readers if len(layer) == 3 else ():
        if len(following := fc_layer_of(reader)) == 3 and following[0] is reader:
            return following
    return []


def is_in_plain_fusion(op: Op) -> bool:
    """Whether `op` may become part of a fused op that has no oneDNN kernel."""
    if layer := fc_layer_of(op):
        x = layer[0].input("X")
        follows_layer = x.producer and next_chained_layer(fc_layer_of(x.producer))
        is_chained = len(layer) == 3 and len(x.type.shape or ()) == 2 and (follows_layer or next_chained_layer(layer))
        # oneDNN's fc takes only ranks 2 and 3. The product of a wider one is listed as a plain reader.
        return bool(is_chained) or (op is not layer[0] and len(x.type.shape or ()) > 3)
    # squared_mat_sub_fuse_pass ends with a difference of squares and a multiply, and layer_norm_fuse_pass with a
    # division by a root, a multiply and an add.
    sources = [each.producer for each in op.reads if each.producer] if op.type in ARITHMETIC else []
    sources += [each.producer for source in sources for each in source.reads if each.producer]
    return any(source.is_a("square", "elementwise_div") for source in sources)


def ends_convolution(value: Value) -> bool:
    """Whether `value` comes from a convolution, with the biases, norms and residual adds that are fused into it."""
    op = value.producer
    return op is not None and any(head.type in CONVOLUTION for head in _heads(op))


def _is_shortcut(shortcut: Value, value: Value) -> bool:
    """Whether `value` is computed from `shortcut`, not far back."""
    upstream = [value]
    for current in upstream:
        if current.producer and len(upstream) < _LONGEST_BLOCK:
            upstream += [source for source in current.producer.reads if not source.persistable]
    return shortcut in upstream


def _is_bias(op: Op) -> bool:
    if op.type != "elementwise_add":
        return op.type == "batch_norm"
    view = op.input("Y").made_by(VIEW)  # The exporter reshapes a bias, and constant_folding_pass undoes that.
    return (view.input("X") if view else op.input("Y")).persistable


def _heads(op: Op) -> list[Op]:
    """The head of `op`, and if it is an add, the heads of its operands."""
    operands = op.reads if op.type == "elementwise_add" else []
    return [_head(op), *(_head(each.producer) for each in operands if each.producer and each.sole_reader)]


def _head(op: Op) -> Op:
    """The op that biases and batch norms, ending in `op`, are applied to."""
    for _ in range(_LONGEST_EPILOGUE):
        source = op.optional_input("X")
        if not (_is_bias(op) and source and source.sole_reader and source.producer):
            break
        op = source.producer
    return op
