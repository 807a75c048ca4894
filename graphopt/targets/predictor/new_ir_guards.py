"""Keeps programs away from the faults of Paddle 3's new IR under oneDNN, which is how PaddleOCR 3 runs them."""

from ...ir import Graph, Op, Value, declaration
from ...ops import attr, is_identity, is_loop, main_input, result
from ...ops.traits import ARITHMETIC, BINARY, FILL, MATMUL, POINTWISE, TRANSPOSED_CONVOLUTION
from ...rewrite import Rewriter, is_constant, rule
from .barriers import as_second_reader, keeps_apart, on_any_ir, on_new_ir
from .fusions import POST_OPS, ends_convolution, fc_layer_of
from .guards import adds_false_bias
from .layouts import ONEDNN_POINTWISE, layout_sources, may_have_onednn_layout

_STAYS_OUT_OF_PLACE = (ONEDNN_POINTWISE, "elementwise_add", "elementwise_sub", "elementwise_mul")  # oneDNN's kernels


@keeps_apart(as_second_reader, "leaky_relu")
def leaky_relu_after_convolution(value: Value, op: Op) -> object:
    """3.3's conv_activation_mkldnn_fuse_pass reads the slope as a float32, though it is a float64 now, and crashes."""
    return _is_fused_with_convolution(op)


@keeps_apart(as_second_reader, "leaky_relu")
def leaky_relu_after_product(value: Value, op: Op) -> object:
    """So does matmul_activation_fuse_pass. It also gets a layer that an open dim keeps from being an `fc`."""
    add = value.made_by("elementwise_add")
    return value.sole_reader and any(each.made_by(MATMUL, "mul") for each in (add.reads if add else [value]))


def crashes(graph: Graph) -> bool:
    """Whether 3.3's new IR crashes as it loads a program."""
    return any(op.type == "leaky_relu" and _is_fused_with_convolution(op) for op in graph.ops())


def _is_fused_with_convolution(activation: Op) -> bool:
    x = activation.input("X")
    concat = x.made_by("concat")
    return bool(x.sole_reader) and all(map(ends_convolution, concat.inputs["X"] if concat else [x]))


@keeps_apart(on_new_ir, "elementwise_add")
def computed_bias(value: Value, op: Op) -> object:
    """matmul_add_act_fuse_pass takes any row for the bias of an `fc`, whose oneDNN kernel keeps the first call's."""
    other = next((each for each in op.reads if each is not value), None)
    if other is None or not (value.made_by(MATMUL) and value.sole_reader) or other.persistable or is_constant(other):
        return False
    width = declaration(value).dims[-1:]
    return declaration(other).dims in (width, (1, *width))


@keeps_apart(as_second_reader, "elementwise_add")
def image_added_to_product(value: Value, op: Op) -> object:
    """matmul_elementwise_add_fuse_pass makes a kernel that is 100 times slower if the addend is not plain."""
    return value.made_by(MATMUL) and value.sole_reader and any(map(may_have_onednn_layout, op.reads))


@keeps_apart(on_new_ir, "elementwise_add")
def broadcast_bias(value: Value, op: Op) -> object:
    """conv2d_bias_fuse_pass takes any weight for a bias."""
    return adds_false_bias(value, op)


@keeps_apart(as_second_reader, "scale")
def second_scale(value: Value, op: Op) -> object:
    """operator_scale_onednn_fuse_pass replaces a scale that is fused into an `fc` already."""
    scale = value.made_by("scale") if value.sole_reader else None
    source = scale and scale.input("X").producer
    if source and source.type in POST_OPS:
        source = source.input("X").producer
    return source and fc_layer_of(source)


@keeps_apart(on_any_ir, "scale", POST_OPS)
def fusion_off_float32(value: Value, op: Op) -> object:
    """The passes that fuse these into arithmetic or a product take any dtype, but only oneDNN's kernels apply them."""
    is_fused = op.type != "scale" or (attr(op, "scale") != 1 and not attr(op, "bias"))
    is_plain = value.type.dtype in ("int32", "int64", "float64")
    return is_plain and is_fused and value.made_by(BINARY, MATMUL) and value.sole_reader


@keeps_apart(as_second_reader, "transpose2")
def transpose_after_squeeze(value: Value, op: Op) -> object:
    """squeeze_transpose_onednn_fuse_pass infers the wrong type for the op that it makes, and raises."""
    return value.type.dtype == "float32" and value.made_by("squeeze2") and value.sole_reader


@keeps_apart(on_new_ir, POST_OPS, "scale")
def fusion_read_in_block(value: Value, op: Op) -> object:
    """The passes that fuse these into a product or into arithmetic put the new op after a block that reads it."""
    is_fused = value.sole_reader and value.made_by(MATMUL, ARITHMETIC, "batch_norm", "softplus")
    if not is_fused or ends_convolution(value):
        return False
    return any(each.blocks and each is not op.block.owner for each in result(op).readers)


@keeps_apart(on_any_ir, "assign")
def copy_into_state(value: Value, op: Op) -> object:
    """inplace_pass would make the state an alias of what others still read. The first copy is kept out of place."""
    is_loop_start = result(op).is_state and any(is_loop(each) and each.block is op.block for each in result(op).writers)
    return is_loop_start and _may_be_shared_onednn_result(value)


@keeps_apart(on_any_ir, "assign")
def onednn_result_through_block(value: Value, op: Op) -> object:
    """pd_op_to_kernel_pass takes the variables of `while` and `if` for plain. JSON passes them on without a copy."""
    is_computed = value.producer and value.producer.reads and not value.made_by("assign", "feed", FILL)
    return is_computed and value.type.dtype == "float32" and result(op).is_state and not op.block.graph.has_names


@keeps_apart(on_new_ir, "split", "slice")
def cut_of_blocked_image(value: Value, op: Op) -> object:
    """oneDNN's cuts raise on an image in blocks of channels, and only the old IR knows."""
    return any(map(_may_write_blocks, layout_sources(value, new_ir=True)))


def _may_write_blocks(convolution: Op) -> bool:
    """Transposed and grouped convolutions do, depending on the CPU. A depthwise one does only if it is dilated."""
    is_depthwise = (convolution.input("Filter").type.shape or ())[1:2] == (1,)
    is_grouped = attr(convolution, "groups") > 1 and (not is_depthwise or max(attr(convolution, "dilations")) > 1)
    return is_grouped or convolution.type in TRANSPOSED_CONVOLUTION


@rule(POINTWISE, BINARY, "where", "cumsum", "tril_triu", "assign", "dropout", "affine_channel", "set_value")
def keep_out_of_place(op: Op, rewrite: Rewriter) -> None:
    """inplace_pass lets a plain kernel overwrite the plain view of a oneDNN result, though others have yet to read it.

    It leaves an op alone whose result has an open dim after the first, so one is declared open. That costs nothing.
    """
    out, x = result(op), op.optional_input("X") or main_input(op)
    declared = declaration(out)
    is_safe = (out.type.dtype == "float32" and op.is_a(*_STAYS_OUT_OF_PLACE)) or (
        op.type == "dropout" and is_identity(op)
    )
    if is_safe or -1 in declared.dims[1:] or declared.dims in ((), (-1,)) or not _may_be_shared_onednn_result(x):
        return
    if not out.keeps_name:
        axis = 1 if declared.rank == 3 else declared.rank - 1  # Where it can, it spares the channels.
        rewrite.redeclare(out, declared._replace(shape=(*declared.dims[:axis], -1, *declared.dims[axis + 1 :])))
        rewrite.describe(f"declared a dim of {out.name} open, so that Paddle 3 does not compute it in place")
    elif rewrite.target.on_new_ir and not out.is_state and op.type != "assign" and op.inputs.get("X") == [x]:
        rewrite.update(op, X=on_any_ir(rewrite, x))  # An output keeps its dims, so this copy gets the open one.


def _may_be_shared_onednn_result(value: Value) -> bool:
    # Other dtypes pass through oneDNN's ops too. Their scalars and vectors are sizes, which must stay declared.
    is_data = value.type.dtype == "float32" or (len(value.type.shape or ()) > 1 and value.type.dtype != "bool")
    if not is_data or value.persistable or value.is_input:
        return False
    view = value.producer
    is_view = view is not None and view.is_a("unsqueeze2", "squeeze2", "flatten_contiguous_range")
    return value.reader_count > 1 or bool(view and is_view and _may_be_shared_onednn_result(view.input("X")))


GUARDS = (
    computed_bias,
    image_added_to_product,
    broadcast_bias,
    second_scale,
    fusion_read_in_block,
    copy_into_state,
    onednn_result_through_block,
    cut_of_blocked_image,
    fusion_off_float32,
    transpose_after_squeeze,
)
