"""Folds per-channel affine maps into the linear ops next to them.

Backward, into the op that made the input, always holds. Forward, into the ops that read the result, holds for a
scale, and for a shift only where no tap falls on zero padding. What cannot be folded becomes one op. Each fold
also bounds the rounding error that it adds.
"""

import numpy as np

from graphopt.ir import Array, Op
from graphopt.ops import traits, unknown_attribute
from graphopt.pipeline import Pass
from graphopt.rewrite import Rewriter, rule

from .common.affine_maps import AFFINE_OPS, Affine, Chain, Step, emit_affine, has_single_op
from .common.layers import Layer
from .common.linear import LINEAR_OPS, Linear
from .common.rounding import peak, require_in_range, require_small_shift, require_tolerant_readers


@rule(*LINEAR_OPS)
def fold_into_producer(op: Op, rewrite: Rewriter) -> None:
    """affine(linear(x, W)) -> linear(x, W * scale) + bias"""
    layer = Layer.starting_at(op)
    if layer is None:
        return
    linear = layer.linear
    chain = Chain.starting_at(linear.output.sole_reader, linear.output_axis)
    if chain is None or chain.ops[0].block is not op.block or chain.ops == [layer.add]:
        return
    if (
        linear.is_convolution
        and op.type not in rewrite.target.fuses_bias_into
        and [each.type for each in chain.ops] == ["elementwise_add"]
    ):
        return  # No form of the bias is fused, so any will do.
    rewrite.require(unknown_attribute(op) is None, f"{op.type} is quantized, or has an unknown attribute")
    affine = chain.affine(rewrite)
    own_bias = linear.own_bias(rewrite)
    # Paddle folds a norm into a convolution itself, so that result is not exact in the original either.
    if not (chain.has_norm and linear.is_convolution) and (affine.scales or own_bias.any() or not chain.is_exact):
        require_tolerant_readers(chain.output)
    require_small_shift(own_bias * affine.scale)
    kernel = None
    if affine.scales:
        kernel = linear.kernel(rewrite)
        kernel = _scaled(kernel, _per_channel(affine.scale, kernel, 1)[:, :, None, None])
    bias = own_bias * affine.scale + affine.shift
    if kernel is None and op.type != "fc":
        rewrite.insert_before(chain.ops[0])  # The linear op stays, and the bias goes after it.
    rewrite.replace(chain.output, linear.rebuild(rewrite, linear.input, kernel, bias))
    rewrite.absorb(*chain.ops)


@rule(*AFFINE_OPS)
def fold_into_readers(op: Op, rewrite: Rewriter) -> None:
    """linear(affine(x), W) -> linear(x, W * scale) + W @ shift"""
    chain = _standalone_chain(op)
    if chain is None or chain.output.keeps_name or chain.input.is_state:
        return
    readers = [Linear.of(reader) for reader in chain.output.readers]
    linears = [each for each in readers if each and each.op.block is op.block and not each.output.is_state]
    if not linears or len(linears) < len(readers) or any(chain.axis not in (None, each.input_axis) for each in linears):
        return
    affine = chain.affine(rewrite)
    x = chain.input
    if affine.shifts and not all(each.reads_no_padding for each in linears):
        # The shift would reach the zero padding too, so it stays in front: (x + shift / scale) * scale.
        if not affine.scales or not affine.is_invertible or (chain.axis is None and rewrite.target.accepts_scale_of(x)):
            return
        require_small_shift(affine.shift)
        x, affine = emit_affine(rewrite, x, Affine(shift=affine.shift / affine.scale), chain.axis), Affine(affine.scale)
    for linear in linears:
        require_tolerant_readers(linear.output)
        kernel = linear.kernel(rewrite)
        shift = _per_channel(affine.shift, kernel, 2)
        if affine.shifts:
            require_small_shift(shift)
            require_small_shift(np.einsum("goit,gi->go", np.abs(kernel), np.abs(shift)) * linear.gain)
        shifted = np.einsum("goit,gi->go", kernel, shift, dtype=np.float64).ravel()
        scaled = _scaled(kernel, _per_channel(affine.scale, kernel, 2)[:, None, :, None]) if affine.scales else None
        bias = linear.own_bias(rewrite) + shifted * linear.gain
        rewrite.replace(linear.output, linear.rebuild(rewrite, x, scaled, bias))
    rewrite.absorb(*chain.ops)


@rule(*AFFINE_OPS)
def compose(op: Op, rewrite: Rewriter) -> None:
    """affine(affine(x)) -> affine(x)"""
    chain = _standalone_chain(op)
    if chain is None or chain.input.type.dtype != "float32":  # The attributes of `scale` are float32.
        return
    fewest = 1 if has_single_op(rewrite, chain.input, chain.axis, as_norm=chain.has_norm) else 2
    # Scalar arithmetic is worth rewriting even so, since `scale` has the faster kernel and fuses with an add.
    arithmetic = sum(each.type in traits.ARITHMETIC for each in chain.ops)
    if len(chain.steps) > fewest or (chain.axis is None and arithmetic == fewest):
        affine = chain.affine(rewrite)
        if len(chain.steps) == fewest == 2 and not affine.is_invertible:
            return  # It would be written as it stands.
        if not chain.is_exact:
            require_tolerant_readers(chain.output)
        rewrite.replace(chain.output, emit_affine(rewrite, chain.input, affine, chain.axis, as_norm=chain.has_norm))
        rewrite.absorb(*chain.ops)


@rule("batch_norm")
def explain_training_norm(op: Op, rewrite: Rewriter) -> None:
    """Says why a batch_norm that follows a linear op stays."""
    if linear := Linear.of(op.input("X").producer):
        rewrite.require(Step.of(op), "batch_norm normalizes by batch statistics, or its parameters change")
        rewrite.require(linear.output.sole_reader, f"the result of {linear.op.type} has another reader")


def _standalone_chain(op: Op) -> Chain | None:
    """The chain that starts at `op`, unless `op` belongs to a linear op or to an earlier chain."""
    step = Step.of(op)
    if step is None:
        return None
    if step.input.sole_reader and (producer := step.input.producer) and producer.block is op.block:
        linear, earlier = Linear.of(producer), Step.of(producer)
        if linear and not linear.has_activation and step.axis in (None, linear.output_axis):
            return None
        if earlier and (None in (step.axis, earlier.axis) or step.axis == earlier.axis):
            return None
    return Chain.starting_at(op)


def _scaled(kernel: Array, factors: Array) -> Array:
    require_in_range(peak(kernel) * peak(factors))
    return np.asarray(kernel * factors)


def _per_channel(vector: Array, kernel: Array, axis: int) -> Array:
    """A vector over input or output channels, as [group, channel] in the kernel's dtype."""
    groups, channels = kernel.shape[0], kernel.shape[axis]
    return np.broadcast_to(vector, groups * channels).reshape(groups, channels).astype(kernel.dtype)


AFFINE_FOLDING = Pass(
    "affine-folding",
    "Fold norms, scales and biases into weights",
    rules=(fold_into_producer, fold_into_readers, compose, explain_training_norm),
)
