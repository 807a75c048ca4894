"""Activations and norms, spelt out in arithmetic."""

import math

import numpy as np

from ....ir import Op, Value
from ....ops import attr, is_channels_last, result
from ....rewrite import Rewriter, emit_literal, rule
from ...predictor.plain_kernels import emit_leaky

_LARGEST_EPSILON = 1e-3  # That instance_norm accepts.
_LINEAR_SOFTPLUS = 15  # From here on, softplus(x) is x in float32.
_LEAST_LOGIT = -64.0  # Paddle's log_softmax clips there.
_GELU_LINEAR = math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


@rule("silu", "leaky_relu", "softplus", "mish", "square", "reciprocal", "gelu", "log_softmax")
def spell_out_function(op: Op, rewrite: Rewriter) -> None:
    x = op.input("X")
    if not rewrite.target.lacks(op) or x.type.dtype != "float32":
        return
    match op.type:
        case "silu":
            y = rewrite.emit("swish", X=x)
        case "square":
            y = rewrite.emit("elementwise_mul", X=x, Y=x)
        case "reciprocal":
            y = rewrite.emit("pow", X=x, factor=-1.0)
        case "gelu":  # By tanh, as every converter has the exact one.
            inner = rewrite.emit(
                "scale", X=rewrite.emit("elementwise_mul", X=x, Y=x), scale=_GELU_CUBIC, bias=_GELU_LINEAR
            )
            curve = rewrite.emit("tanh", X=rewrite.emit("elementwise_mul", X=x, Y=inner))
            y = rewrite.emit("elementwise_mul", X=x, Y=rewrite.emit("scale", X=curve, scale=0.5, bias=0.5))
        case "log_softmax":
            y = _log_softmax(rewrite, x, attr(op, "axis"))
        case "leaky_relu":
            y = emit_leaky(rewrite, x, attr(op, "alpha"))
        case "softplus":
            y = _softplus(rewrite, x, attr(op, "beta"), attr(op, "threshold"))
        case _:
            gate = rewrite.emit("tanh", X=_softplus(rewrite, x, 1.0, attr(op, "threshold")))
            y = rewrite.emit("elementwise_mul", X=x, Y=gate)
    rewrite.replace(result(op), y)


def _softplus(rewrite: Rewriter, x: Value, beta: float, threshold: float) -> Value:
    """max(x, 0) + log(1 + exp(-|beta * x|)) / beta, which cannot overflow."""
    rewrite.require(beta > 0 and threshold >= _LINEAR_SOFTPLUS, "softplus turns linear too early to be spelt out")
    decay = rewrite.emit("exp", X=rewrite.emit("scale", X=rewrite.emit("abs", X=x), scale=-beta))
    rest = rewrite.emit("log", X=rewrite.emit("scale", X=decay, bias=1.0))
    rest = rest if beta == 1 else rewrite.emit("scale", X=rest, scale=1 / beta)
    return rewrite.emit("elementwise_add", X=rewrite.emit("relu", X=x), Y=rest)


def _log_softmax(rewrite: Rewriter, x: Value, axis: int) -> Value:
    along = {"dim": [axis], "keep_dim": True}
    shifted = rewrite.emit("elementwise_sub", X=x, Y=rewrite.emit("reduce_max", X=x, **along))
    shifted = rewrite.emit("clip", X=shifted, min=_LEAST_LOGIT, max=0.0)
    total = rewrite.emit("reduce_sum", X=rewrite.emit("exp", X=shifted), **along)
    return rewrite.emit("elementwise_sub", X=shifted, Y=rewrite.emit("log", X=total))


@rule("prelu")
def spell_out_prelu(op: Op, rewrite: Rewriter) -> None:
    """prelu(x, a) -> relu(x) + a * (x - relu(x))"""
    x = op.input("X")
    if rewrite.target.accepts("prelu") or attr(op, "mode") != "channel" or attr(op, "data_format")[:2] != "NC":
        return
    positive, slopes = rewrite.emit("relu", X=x), rewrite.emit("reshape2", X=op.input("Alpha"), shape=[-1])
    negative = rewrite.emit("elementwise_mul", X=rewrite.emit("elementwise_sub", X=x, Y=positive), Y=slopes, axis=1)
    rewrite.replace(result(op), rewrite.emit("elementwise_add", X=positive, Y=negative))


@rule("group_norm", "instance_norm")
def spell_out_norm(op: Op, rewrite: Rewriter) -> None:
    """norm(x) -> reshape(standardize(reshape(x, [N, groups, -1, 1]))) * scale + bias"""
    x = op.input("X")
    if not rewrite.target.lacks(op) or x.type.dtype != "float32":
        return
    if op.type == "instance_norm":
        y = _standardize(rewrite, x, attr(op, "epsilon"))
    elif is_channels_last(op):
        return
    else:
        y = rewrite.emit("reshape2", X=x, shape=[0, attr(op, "groups"), -1, 1])
        if rewrite.target.accepts("instance_norm") and attr(op, "epsilon") <= _LARGEST_EPSILON:
            ones, zeros = (emit_literal(rewrite, np.full(attr(op, "groups"), number, "float32")) for number in (1, 0))
            y = rewrite.emit("instance_norm", X=y, Scale=ones, Bias=zeros, epsilon=attr(op, "epsilon"))
        else:
            y = _standardize(rewrite, y, attr(op, "epsilon"))
        y = rewrite.emit("reshape2", X=y, Shape=rewrite.emit("shape", Input=x))
    for slot, type in (("Scale", "elementwise_mul"), ("Bias", "elementwise_add")):
        if operand := op.optional_input(slot):
            y = rewrite.emit(type, X=y, Y=operand, axis=1)
    rewrite.replace(result(op), y)


def _standardize(rewrite: Rewriter, x: Value, epsilon: float) -> Value:
    """Over all axes but the first two."""
    rewrite.require(x.type.rank > 2, "the norm has no axis to work along")
    along = {"dim": list(range(2, x.type.rank)), "keep_dim": True}
    centred = rewrite.emit("elementwise_sub", X=x, Y=rewrite.emit("reduce_mean", X=x, **along))
    variance = rewrite.emit("reduce_mean", X=rewrite.emit("elementwise_mul", X=centred, Y=centred), **along)
    deviation = rewrite.emit("sqrt", X=rewrite.emit("scale", X=variance, bias=epsilon))
    return rewrite.emit("elementwise_div", X=centred, Y=deviation)


RULES = (spell_out_function, spell_out_prelu, spell_out_norm)
