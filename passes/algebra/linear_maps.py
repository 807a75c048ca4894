"""Two linear ops, one after the other or side by side, become one where that is less work."""

import math

import numpy as np

from graphopt.ir import Array, Op, Value
from graphopt.ops import attr, explicit_paddings, result, traits
from graphopt.rewrite import Rewriter, rule

from ..common.layers import Layer
from ..common.linear import LINEAR_OPS, Linear
from ..common.rounding import peak, require_in_range, require_small_shift, require_tolerant_readers

_MOST_MULTIPLICATIONS = 2**32  # Keeps the tool itself quick on huge weights.
_BLOCK = 16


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
    margins = _margins(large, small)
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


@rule("conv2d")
def merge_sibling_convolutions(op: Op, rewrite: Rewriter) -> None:
    """act(conv(x, A)), act(conv(x, B)) -> split(act(conv(x, [A, B])))

    oneDNN computes channels in blocks of 16, so two heads of 24 cost 64 apart and 48 together.
    """
    readers = op.input("Input").readers if op.input("Input").reader_count == 2 else []
    if not readers or not rewrite.target.has_onednn or op is not min(readers, key=lambda each: each.position):
        return
    layers = [layer for reader in readers if reader.block is op.block and (layer := Layer.starting_at(reader))]
    layers.sort(key=lambda layer: layer.linear.op.position)
    relus = [relu for layer in layers if (relu := layer.output.sole_reader) and relu.type == "relu"]
    if len(relus) != 2 or any(relu.block is not op.block or result(relu).is_state for relu in relus):
        return
    first, second = (layer.linear for layer in layers)
    if second.op.type != op.type or first.groups != 1 or first.output_axis != 1 or first.weight.type.dims[2:] == (1, 1):
        return
    if first.weight.type.dims[1:] != second.weight.type.dims[1:] or _margins(first, second) != [(0, 0), (0, 0)]:
        return
    widths = [int(linear.weight.type.dims[0]) for linear in (first, second)]
    if math.ceil(sum(widths) / _BLOCK) > 0.8 * sum(math.ceil(width / _BLOCK) for width in widths):
        return
    kernel = np.concatenate([first.kernel(rewrite), second.kernel(rewrite)], 1)
    bias = np.concatenate([np.broadcast_to(layer.bias(rewrite), width) for layer, width in zip(layers, widths)])
    both = rewrite.emit("relu", X=first.rebuild(rewrite, first.input, kernel, bias))
    for relu, start, end in zip(relus, (0, widths[0]), (widths[0], sum(widths))):  # `split` refuses an empty batch.
        part = rewrite.emit("slice", Input=both, axes=[1], starts=[start], ends=[end], infer_flags=[1])
        rewrite.replace(result(relu), part)


def _sizes(value: Value) -> object:
    return value.type.dims, value.type.lod


def _margins(large: Linear, small: Linear) -> list[tuple[int, int]] | None:
    """The zero taps that make the small op's window the large one's. None if there are no such."""
    if not (large.is_convolution or small.is_convolution):
        return [] if large.gain else None
    if large.op.type not in traits.CONVOLUTION or small.op.type not in traits.CONVOLUTION:
        return None
    if (large.groups, large.output_axis, attr(large.op, "strides")) != (
        small.groups,
        small.output_axis,
        attr(small.op, "strides"),
    ):
        return None
    outer, inner = explicit_paddings(large.op), explicit_paddings(small.op)
    if outer is None or inner is None or attr(large.op, "dilations") + attr(small.op, "dilations") != [1] * 4:
        return None
    margins = [(a[0] - b[0], a[1] - b[1]) for a, b in zip(outer, inner)]
    gaps = [int(a - b) for a, b in zip(large.weight.type.dims[2:], small.weight.type.dims[2:])]
    return margins if min(map(min, margins)) >= 0 and list(map(sum, margins)) == gaps else None
