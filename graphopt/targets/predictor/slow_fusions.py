"""Keeps ops apart that Paddle would fuse rightly, but onto a slow kernel."""

from ...ir import Op, Value
from ...ops import aligned_shapes, attr
from ...ops.traits import MATMUL
from ...rewrite import Rewriter
from .barriers import as_second_reader, keeps_apart, on_any_ir
from .fusions import fc_layer_of, next_chained_layer

_SMALL_LAYER, _LARGE_LAYER = 100 * 100, 512 * 512  # weight elements


@keeps_apart(on_any_ir, MATMUL, "mul")
def chained_layers(value: Value, op: Op) -> object:
    """repeated_fc_relu_fuse_pass puts fc + relu layers on a plain kernel that is up to 20 times slower than oneDNN's.

    For one row of a small layer it is the faster, so those stay as they are unless a rewrite made them neighbours.
    """
    first = fc_layer_of(value.producer) if value.producer and value.sole_reader else []
    second = next_chained_layer(first) if value.made_by("relu") and len(value.type.shape or ()) == 2 else []
    weights = [each for part in first + second for each in part.reads if each.is_weight] if second else []
    largest = max((int(weight.type.size) for weight in weights), default=0)
    return largest >= (_SMALL_LAYER if any(weight.is_derived for weight in weights) else _LARGE_LAYER)


def _cheapest_barrier(rewrite: Rewriter, value: Value) -> Value:
    return (as_second_reader if rewrite.target.on_new_ir else on_any_ir)(rewrite, value)


@keeps_apart(_cheapest_barrier, "elementwise_add")
def broadcast_added_to_product(value: Value, op: Op) -> object:
    """matmul_elementwise_add_onednn_fuse_pass is 3 to 1000 times slower unless the addend is whole, is a row, or is
    shared by the heads alone. A causal mask, which the batch shares too, is none of these."""
    addend = next((each for each in op.reads if each is not value), None)
    if addend is None or not (value.made_by(MATMUL) and value.sole_reader) or not addend.type.shape:
        return False
    dims, added = aligned_shapes(value.type.dims, addend.type.dims, attr(op, "axis"))
    axes = {axis for axis, dim in enumerate(dims) if dim != 1}
    varying, last = {axis for axis in axes if added[axis] != 1}, len(dims) - 1
    fast: tuple[set[int], ...] = (set(), {last}, {0, last}, axes - {1}, axes)
    return len(dims) > 2 and all(varying != pattern & axes for pattern in fast)
