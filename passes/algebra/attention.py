"""Attention whose queries, keys and values come from one product."""

import numpy as np

from graphopt.ir import Op, Value
from graphopt.ops import attr, has_overrides, result, scale_and_shift, traits
from graphopt.rewrite import Rewriter, rule

from ..common.layers import Layer
from ..common.rounding import peak, require_in_range

_PARTS_FIRST = [2, 0, 3, 1, 4]  # [batch, time, part, head, size] -> [part, batch, head, time, size]
_HEADS_FIRST = [0, 2, 1, 3]


@rule("transpose2")
def split_packed_heads(transpose: Op, rewrite: Rewriter) -> None:
    """transpose(reshape(x @ W))[i] -> transpose(reshape(x @ W[i]))

    Paddle fuses such a reshape and transpose into the product that reads them, where it copies each slice. Its own
    fusion of the packed form (self_attention_fuse_pass) crashes on a CPU without AVX-512.
    """
    packed, reshape = transpose.input("X"), transpose.input("X").made_by("reshape2")
    if not (rewrite.target.has_onednn and reshape and packed.sole_reader and attr(transpose, "axis") == _PARTS_FIRST):
        return
    layer = Layer.ending_at(reshape.input("X"))
    if not layer or layer.linear.op.type != "matmul_v2" or not layer.output.sole_reader:
        return
    product, shape = layer.linear.op, attr(reshape, "shape")
    width, slices = layer.output.type.dims[-1], result(transpose).readers
    if has_overrides(reshape) or layer.output.type.rank != 3 or min(shape[2:]) < 1 or np.prod(shape[2:]) != width:
        return
    if sorted(map(_index, slices)) != list(range(shape[2])) or any(op.block is not product.block for op in slices):
        return
    weight = layer.linear.weight
    matrices = np.split(rewrite.constant(weight), shape[2], 0 if attr(product, "trans_y") else 1)
    biases = np.split(np.broadcast_to(layer.bias(rewrite), int(width)), shape[2])
    for op in slices:
        part, factor = _scaled(result(op))
        require_in_range(peak(matrices[_index(op)]) * abs(factor))
        matrix, bias = (each[_index(op)] * each[0].dtype.type(factor) for each in (matrices, biases))
        y = rewrite.emit(
            "matmul_v2",
            X=layer.linear.input,
            Y=rewrite.weight(matrix, f"{weight.name}.part"),
            trans_x=attr(product, "trans_x"),
            trans_y=attr(product, "trans_y"),
        )
        if layer.add:
            y = rewrite.emit("elementwise_add", X=y, Y=rewrite.weight(bias, f"{weight.name}.part_bias"))
        heads = rewrite.emit("reshape2", X=y, shape=[*shape[:2], *shape[3:]])
        order, turn = _HEADS_FIRST, part.sole_reader
        if turn and turn.type == "transpose2" and turn.block is op.block and not result(turn).is_state:  # The keys
            part, order = result(turn), [order[axis] for axis in attr(turn, "axis")]
        rewrite.replace(part, rewrite.emit("transpose2", X=heads, axis=order))
    rewrite.absorb(product)


def _index(op: Op) -> int:
    """The entry that `op` takes from the first axis, or -1."""
    if op.type != "slice" or has_overrides(op) or not attr(op, "axes") == attr(op, "decrease_axis") == [0]:
        return -1
    (start,), (end,) = attr(op, "starts"), attr(op, "ends")
    return int(start) if end == start + 1 else -1


def _scaled(value: Value) -> tuple[Value, float]:
    """The result of a plain `scale` between `value` and a product, and its factor. Without one, `value` and 1."""
    op = value.sole_reader
    if op and op.type == "scale" and not has_overrides(op) and not result(op).is_state:
        (factor, shift), reader = scale_and_shift(op), result(op).sole_reader
        if not shift and reader and reader.type in traits.MATMUL:
            return result(op), factor
    return value, 1.0
