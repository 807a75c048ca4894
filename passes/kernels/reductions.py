"""Ops that work along an axis. oneDNN is fast only where that axis suits the layout of the tensor in memory."""

import numpy as np

from graphopt.ir import Op
from graphopt.ops import attr, has_overrides, result
from graphopt.rewrite import Rewriter, rule

from ..common.releases import is_for_paddle_2_kernels
from ..common.rounding import require_tolerant_readers
from ..common.sizes import FEWEST_ELEMENTS, is_large, require_batch

_FEWEST_CHANNELS = 16


@rule("reduce_mean")
def mean_as_pool(op: Op, rewrite: Rewriter) -> None:
    """mean(image, [H, W]) -> a global pool, which is fast in the layout that a convolution leaves"""
    x = op.input("X")
    if not _reduces_convolved_image(op, rewrite) or _axes(op) != {2, 3}:
        return
    require_batch(x)
    y = rewrite.emit("pool2d", X=x, pooling_type="avg", global_pooling=True)
    if not attr(op, "keep_dim"):
        y = rewrite.emit("flatten_contiguous_range", X=y, start_axis=1, stop_axis=3)
    rewrite.replace(result(op), y)


@rule("reduce_mean", "reduce_sum")
def channel_sum_as_convolution(op: Op, rewrite: Rewriter) -> None:
    """mean(image, C) -> a 1x1 convolution to one channel, which needs no copy in the plain layout"""
    x = op.input("X")
    if not _reduces_convolved_image(op, rewrite) or _axes(op) != {1} or not attr(op, "keep_dim"):
        return
    if not isinstance(channels := x.type.dims[1], int) or channels < _FEWEST_CHANNELS:
        return
    require_batch(x)
    require_tolerant_readers(result(op))
    shares = np.full((1, channels, 1, 1), 1 / channels if op.type == "reduce_mean" else 1, "float32")
    rewrite.replace(result(op), rewrite.emit("conv2d", Input=x, Filter=rewrite.weight(shares, f"{x.name}.shares")))


@rule("reduce_mean", "reduce_sum", "reduce_max", "reduce_min")
def reduce_in_plain_layout(op: Op, rewrite: Rewriter) -> None:
    """reduce(image, H or W) -> reduce(copy(image), H or W). The copy is plain, and that makes it 10 times faster.

    A max pool would need no copy, but its maximum of -inf is finite.
    """
    if _reduces_convolved_image(op, rewrite) and _axes(op) <= {2, 3}:
        rewrite.update(op, X=rewrite.emit("assign", X=op.input("X")))


@rule("softmax")
def spell_out_softmax(op: Op, rewrite: Rewriter) -> None:
    """softmax(x, axis) -> e / sum(e), where e = exp(x - max(x))

    Paddle 2.6 is 30 times slower on an axis that is not the innermost in memory. Paddle 3 is not. Transposing would
    serve too, but Paddle's own kernel for the last axis turns a NaN into a number.
    """
    x = op.input("X")
    if not is_for_paddle_2_kernels(rewrite) or not is_large(x, rewrite, 4 * FEWEST_ELEMENTS):
        return
    axis, is_convolved = attr(op, "axis") % x.type.rank, rewrite.target.has_channels_innermost(x)
    is_slow = not is_convolved if axis == 1 else (axis, x.type.rank) == (2, 4)
    if not is_slow or set(x.type.dims[axis + 1 :]) <= {1}:
        return
    require_batch(x)
    require_tolerant_readers(result(op))
    x = rewrite.emit("assign", X=x) if is_convolved else x
    peak = rewrite.emit("reduce_max", X=x, dim=[axis], keep_dim=True)
    powers = rewrite.emit("exp", X=rewrite.emit("elementwise_sub", X=x, Y=peak))
    total = rewrite.emit("reduce_sum", X=powers, dim=[axis], keep_dim=True)
    # oneDNN's exp makes an infinity of a NaN. Unlike 1 / total, this quotient turns it back, for the whole row.
    share = rewrite.emit("elementwise_div", X=total, Y=rewrite.emit("elementwise_mul", X=total, Y=total))
    rewrite.replace(result(op), rewrite.emit("elementwise_mul", X=powers, Y=share))


def _reduces_convolved_image(op: Op, rewrite: Rewriter) -> bool:
    x = op.input("X")
    if has_overrides(op) or not is_large(x, rewrite, FEWEST_ELEMENTS) or result(op).type.dtype != "float32":
        return False
    return x.type.rank == 4 and rewrite.target.has_channels_innermost(x)


def _axes(op: Op) -> set[int]:
    rank = op.input("X").type.rank
    return set(range(rank)) if attr(op, "reduce_all") or not attr(op, "dim") else {a % rank for a in attr(op, "dim")}
