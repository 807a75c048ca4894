"""Products with a stored matrix."""

import numpy as np

from graphopt.ir import Op
from graphopt.ops import result, traits, transposes
from graphopt.rewrite import Rewriter, is_understood, rule

from ..common.batches import is_convolution
from ..common.layers import Layer
from ..common.sizes import is_large, require_batch, typical

_FEWEST_ROWS = 16  # With fewer, the plain kernel is as fast.
_FEWEST_PRODUCTS = 2**15


@rule("matmul", "matmul_v2")
def transpose_stored_matrix(op: Op, rewrite: Rewriter) -> None:
    """matmul(x, w) -> matmul(x, transpose(w), trans_y=True), where no bias follows

    The old IR makes a `mul` of the first (gpu_cpu_map_matmul_v2_to_mul_pass), whose kernel is 4 times slower.
    """
    x, weight, y = op.input("X"), op.input("Y"), result(op)
    if rewrite.target.on_new_ir or op.block.parent or not (weight.is_weight and weight.sole_reader):
        return
    if weight.type.rank != 2 or x.type.rank < 2 or any(transposes(op)) or op.attrs.get("alpha", 1) != 1:
        return
    inputs, outputs = map(int, weight.type.dims)
    # On Paddle 3, oneDNN's product with a transposed matrix of one column is garbage.
    if inputs <= 1 or _has_bias(op) or not is_large(y, rewrite, _FEWEST_PRODUCTS // inputs):
        return
    # An int8 predictor finds a product's scales by its neighbours.
    rewrite.require(all(map(is_understood, [*x.writers, *y.readers])), "it is next to an op that is not understood")
    rows = y.type.dims[:-1]
    is_flattened = typical(rows[-1], rewrite) < _FEWEST_ROWS  # oneDNN would multiply many small matrices.
    if is_flattened and not (is_large(y, rewrite, _FEWEST_ROWS * outputs) and all(type(d) is int for d in rows[1:])):
        return
    require_batch(x, lambda each: is_convolution(each) or _has_bias(each))
    stored = rewrite.weight(np.ascontiguousarray(rewrite.constant(weight).T), f"{weight.name}.transposed")
    x = rewrite.emit("reshape2", X=x, shape=[-1, inputs]) if is_flattened else x
    product = rewrite.emit("matmul_v2", X=x, Y=stored, trans_y=True)
    rewrite.replace(y, rewrite.emit("reshape2", X=product, shape=[-1, *rows[1:], outputs]) if is_flattened else product)


def _has_bias(op: Op) -> bool:
    """Whether Paddle makes an `fc` of a product. That is fast, and refuses an empty batch."""
    layer = Layer.starting_at(op) if op.type in traits.PRODUCT else None
    return bool(layer and layer.add)
