"""Batch norms that no linear op has taken in."""

from graphopt.ir import Op
from graphopt.ops import result
from graphopt.rewrite import Rewriter, rule

from ..common.affine_maps import Chain, Step
from ..common.rounding import require_tolerant_readers
from ..common.sizes import FEWEST_ELEMENTS, is_large


@rule("batch_norm")
def norm_as_affine_channel(op: Op, rewrite: Rewriter) -> None:
    """batch_norm(x) -> x * scale + shift. In the plain layout, oneDNN's norm is up to 10 times slower."""
    x, step = op.input("X"), Step.of(op)
    if not step or step.axis != 1 or x.type.rank < 3 or not is_large(x, rewrite, FEWEST_ELEMENTS):
        return
    if rewrite.target.has_channels_innermost(x):
        return
    require_tolerant_readers(result(op))
    scale, shift = (
        rewrite.weight(data.astype("float32"), f"{x.name}.{role}")
        for data, role in zip(Chain((step,), 1).affine(rewrite), ("scale", "shift"))
    )
    rewrite.replace(result(op), rewrite.emit("affine_channel", X=x, Scale=scale, Bias=shift, data_layout="NCHW"))
