"""Moves an op to Paddle's own kernel where oneDNN's computes something else."""

import numpy as np

from ...ir import DTYPE_CODES, Op
from ...ops import attr, has_overrides, overriding, result
from ...rewrite import Rewriter, emit_literal, rule

_LARGEST_FACTOR = 64


@rule("nearest_interp_v2")
def nearest_on_plain_kernel(op: Op, rewrite: Rewriter) -> None:
    """oneDNN picks the pixel nearest to the centre. That is Paddle's pixel only where pixels are repeated."""
    if overriding(op, "out_h") or op.input("X").type.dtype != "float32" or op.input("X").type.rank != 4:
        return  # A size that is given as a tensor selects Paddle's kernel.
    factors = (1, 2) if attr(op, "align_corners") else range(1, _LARGEST_FACTOR + 1)
    sizes, scale = zip(op.input("X").type.dims[2:], result(op).type.dims[2:]), attr(op, "scale")
    if all(any(old * factor == new for factor in factors) for old, new in sizes) and not any(s % 1 for s in scale):
        return
    if has_overrides(op) or (scale and min(scale) > 0):
        run_in_float64(op, rewrite)
    else:
        rewrite.update(op, OutSize=emit_literal(rewrite, np.array([attr(op, "out_h"), attr(op, "out_w")], "int32")))


@rule("pool2d")
def adaptive_pool_on_plain_kernel(op: Op, rewrite: Rewriter) -> None:
    """Paddle chooses oneDNN if the first call's image divides evenly, and keeps it for images that do not."""
    x = op.input("X")
    if attr(op, "adaptive") and attr(op, "pooling_type") == "avg" and x.type.dtype == "float32":
        sizes = zip(x.type.dims[2:], attr(op, "ksize"))
        if any(not isinstance(size, int) and size % bins != 0 for size, bins in sizes):
            run_in_float64(op, rewrite)


@rule("prelu")
def prelu_with_image_format(op: Op, rewrite: Rewriter) -> None:
    """The new executor knows no layout NC or NCL. To the op they mean what NCHW does."""
    if attr(op, "data_format") in ("NC", "NCL"):
        rewrite.update(op, data_format="NCHW")


def run_in_float64(op: Op, rewrite: Rewriter) -> None:
    """oneDNN has no float64 kernels."""
    single, double = DTYPE_CODES["float32"], DTYPE_CODES["float64"]
    wide = rewrite.clone(op, X=rewrite.emit("cast", X=op.input("X"), in_dtype=single, out_dtype=double))
    rewrite.replace(result(op), rewrite.emit("cast", X=result(wide), in_dtype=double, out_dtype=single))
