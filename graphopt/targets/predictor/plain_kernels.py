"""Moves an op to Paddle's own kernel where oneDNN's computes something else."""

import numpy as np

from ...ir import DTYPE_CODES, Op, Value
from ...ops import attr, has_overrides, overriding, result
from ...ops.traits import INTERPOLATION
from ...rewrite import Rewriter, constant_of, emit_literal, rule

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
def prelu_as_onednn_expects(op: Op, rewrite: Rewriter) -> None:
    """oneDNN reads past the end of a single slope, and the new executor knows no layout NC or NCL."""
    x, slope, layout = op.input("X"), constant_of(op.input("Alpha")), attr(op, "data_format")
    if slope is not None and slope.size == 1 and slope.dtype == np.float32:
        channels = x.type.dims[1] if len(x.type.shape or ()) > 1 and layout.startswith("NC") else None
        if rewrite.target.has_onednn and rewrite.graph.has_weight_file and isinstance(channels, int) and channels > 1:
            slopes = rewrite.weight(np.full(channels, slope.item(), "float32"), f"{op.input('Alpha').name}.each")
            rewrite.update(op, Alpha=slopes, mode="channel", data_format="NCHW")
        else:
            rewrite.replace(result(op), emit_leaky(rewrite, x, slope.item()))
    elif layout in ("NC", "NCL"):
        rewrite.update(op, data_format="NCHW")


@rule(INTERPOLATION)
def interpolate_on_plain_kernel(op: Op, rewrite: Rewriter) -> None:
    """3.3's new IR raises on oneDNN's interpolation. A model that it could not even load is made to run whole."""
    is_float32 = op.input("X").type.dtype == "float32" and op.is_a("nearest_interp_v2", "bilinear_interp_v2")
    if is_float32 and rewrite.run.baseline.crashes:
        run_in_float64(op, rewrite)


def emit_leaky(rewrite: Rewriter, x: Value, slope: float) -> Value:
    """A leaky relu without that op, whose slope paddle2onnx 2.1 silently drops beside Paddle 3.3."""
    scaled = rewrite.emit("scale", X=x, scale=slope)
    return rewrite.emit("elementwise_max" if slope <= 1 else "elementwise_min", X=x, Y=scaled)


def run_in_float64(op: Op, rewrite: Rewriter) -> None:
    """oneDNN has no float64 kernels."""
    single, double = DTYPE_CODES[op.input("X").type.dtype or "float32"], DTYPE_CODES["float64"]
    wide = rewrite.clone(op, X=rewrite.emit("cast", X=op.input("X"), in_dtype=single, out_dtype=double))
    rewrite.replace(result(op), rewrite.emit("cast", X=result(wide), in_dtype=double, out_dtype=single))
