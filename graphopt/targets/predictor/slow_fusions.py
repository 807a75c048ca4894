"""Keeps ops apart that Paddle would fuse rightly, but onto a slow kernel."""

from ...ir import Op, Value
from ...ops import aligned_shapes, attr
from ...ops.traits import MATMUL
from ...rewrite import Rewriter
from .barriers import as_second_reader, keeps_apart, on_any_ir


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
