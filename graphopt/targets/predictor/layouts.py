"""oneDNN marks a variable with the layout that it wrote (`DenseTensor::set_mem_desc`).

Many plain kernels leave that mark in place, and their result is then read in the wrong layout: silently, if the
shape happens to fit. So a variable may be shared only by ops that are known to set the mark themselves.
"""

from ...ir import Graph, Op, Value
from ...ops import attr, info_of, is_channels_last
from .fusions import POST_OPS, fc_bias_add, is_fused_away

_IMAGE_OPS = {"conv2d", "depthwise_conv2d", "conv2d_transpose", "pool2d", "batch_norm", "nearest_interp_v2"}
_SETS_LAYOUT = {
    *POST_OPS, "silu", "exp", "elu", "softplus", "square", "softmax", "log_softmax", "erf", "floor", "sin", "pow",
    "reciprocal", "prelu", "scale", "elementwise_add", "elementwise_sub", "elementwise_mul", "elementwise_div",
    "elementwise_max", "elementwise_min", "sum", "concat", "split", "slice", "transpose2", "conv2d",
    "depthwise_conv2d", "conv2d_transpose", "batch_norm", "layer_norm", "instance_norm", "mul", "fc", "reduce_mean",
    "reduce_max",
}  # fmt: skip
# Those of them that may run on a plain kernel even with oneDNN on.
_PLAIN_KERNELS = {
    "hard_sigmoid", "silu", "square", "erf", "sin", "pow", "reciprocal", "elementwise_max", "elementwise_min",
    "instance_norm", "reduce_mean", "reduce_max",
}  # fmt: skip


def sets_own_layout(op: Op) -> bool:
    # An op that asks for oneDNN gets it even when its neighbours do not.
    if op.attrs.get("use_mkldnn") or op.attrs.get("use_onednn") or not info_of(op):
        return False
    if op.block.graph.is_training:  # The Executor does not move ops to oneDNN.
        return True
    match op.type:
        case "pool2d":
            return not attr(op, "adaptive") or attr(op, "ksize") == [1, 1]
        case "nearest_interp_v2":
            return len(op.reads) == 1
        case "matmul" | "matmul_v2":
            # With a matrix it may become a plain `mul` at load, unless a bias makes it an `fc`.
            return len(op.input("Y").type.shape or ()) > 2 or fc_bias_add(op) is not None
    return op.type in _SETS_LAYOUT


def has_channels_last(graph: Graph) -> bool:
    """oneDNN then also permutes the dims of each variable that it marks, in every op of the program."""
    return any(is_channels_last(op) for op in graph.ops() if op.type in _IMAGE_OPS)


def conversions(value: Value) -> set[str]:
    """The ways in which a value may be converted for a reader: "to" or "from" oneDNN's layout.

    Paddle's new executor (data_transfer.cc) keeps a converted copy under the variable's name, so each way may
    occur once in a variable.
    """
    readers = [_runs_on_onednn(op) for op in value.readers if op.type != "fetch"]
    if value.block.graph.is_training or not readers:
        return set()
    ways = set() if all(map(_runs_on_onednn, value.writers)) else {"to"}
    return ways if all(readers) else ways | {"from"}


def _runs_on_onednn(op: Op) -> bool:
    is_fused = op.type == "hard_sigmoid" and is_fused_away(op.input("X"))
    return is_fused or (op.type not in _PLAIN_KERNELS and sets_own_layout(op))
