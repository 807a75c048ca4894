"""Two linear ops, one after the other or side by side, become one where that is less work."""

import numpy as np

from graphopt.ir import Array, Op, Value
from graphopt.ops import result, traits
from graphopt.rewrite import Rewriter, rule

from ..common.layers import Layer
from ..common.linear import LINEAR_OPS, Linear, window_margins
from ..common.rounding import peak, require_in_range, require_small_shift, require_tolerant_readers

_MOST_MULTIPLICATIONS = 2**32  # Keeps the tool itself quick on huge weights.


@rule(*LINEAR_OPS)
def merge_consecutive_linears(op: Op, rewrite: Rewriter) -> None:
    """(x @ A + a) @ B -> x @ (A @ B) + a @ B, where B is a matrix or a 1x1 convolution"""
    second = Linear.of(op)
    first = second and second.is_pointwise and second.input.sole_reader and Layer.ending_at(second.input)
    if not second or not first or first.linear.op.block is not op.block or second.has_activation:
        return
    inner = first.linear
    if inner.groups > 1 or inner.op.type in traits.TRANSPOSED_CONVOLUTION or inner.output_axis != second.input_axis:
        return
    if inner.is_convolution != second.is_convolution:
        return
    middle, outputs = int(inner.output.type.dims[inner.output_axis]), int(second.output.type.dims[second.output_axis])
    inputs = int(inner.weight.type.size) // middle
    # Unless a quarter of the work is saved, keep the author's form, which may round better.
    if inputs * outputs > 0.75 * middle * (inputs + outputs) or inputs * middle * outputs > _MOST_MULTIPLICATIONS:
        return
    matrix = second.kernel(rewrite)[0, :, :, 0].astype(np.float64) * second.gain
    kernel = np.tensordot(matrix, inner.kernel(rewrite)[0], 1)[None]
    shift = np.broadcast_to(first.bias(rewrite), middle)
    require_in_range(peak(kernel))
    require_small_shift(shift)
    require_small_shift(np.abs(matrix) @ np.abs(shift))
    require_tolerant_readers(second.output)
    bias = matrix @ shift + second.own_bias(rewrite)
    rewrite.replace(second.output, inner.rebuild(rewrite, inner.input, kernel, bias))


@rule("elementwise_add")
def merge_parallel_linears(add: Op, rewrite: Rewriter) -> None:
    """conv(x, A) + conv(x, B) -> conv(x, A + B), with the smaller window centred in the larger"""
    layers = [layer for value in add.reads if value.sole_reader is add and (layer := Layer.ending_at(value))]
    if len(layers) != 2 or add.input("X") is add.input("Y"):
        return
    large, small = sorted((layer.linear for layer in layers), key=lambda linear: -int(linear.weight.type.size))
    same_input = large.input is small.input and large.op.block is small.op.block is add.block
    if not same_input or len({_sizes(linear.output) for linear in (large, small)} | {_sizes(result(add))}) > 1:
        return
    margins = window_margins(large, small)
    if margins is None:
        return
    window = [int(size) for size in small.weight.type.dims[2:]]
    kernel: Array = small.kernel(rewrite) * (small.gain / large.gain)
    kernel = np.pad(kernel.reshape(*kernel.shape[:3], *window), [(0, 0)] * 3 + margins).reshape(*kernel.shape[:3], -1)
    biases = [layer.bias(rewrite) for layer in layers]
    require_small_shift(np.abs(biases[0]) + np.abs(biases[1]))
    require_tolerant_readers(result(add))
    bias = biases[0] + biases[1]
    rewrite.replace(result(add), large.rebuild(rewrite, large.input, large.kernel(rewrite) + kernel, bias))


def _sizes(value: Value) -> object:
    return value.type.dims, value.type.lod
