"""Every second pixel of an image, cut in all four phases and joined as channels: YOLO's stem, and Swin's merging."""

import numpy as np

from graphopt.ir import Op, Value
from graphopt.ops import TO_THE_END, attr, explicit_paddings, has_overrides, result
from graphopt.rewrite import Rewriter, rule

from ..common.linear import Linear
from ..common.sizes import require_batch
from .formulas import made_by

Phase = tuple[int, int]  # The first row and the first column.


@rule("concat")
def join_phases(concat: Op, rewrite: Rewriter) -> None:
    """concat(x[::2, ::2], x[1::2, ::2], ...) -> a convolution's stride, or else one transpose"""
    parts, y = concat.inputs["X"], result(concat)
    if len(parts) != 4 or has_overrides(concat) or len(y.type.shape or ()) != 4 or y.type.lod:
        return
    axis = attr(concat, "axis") % 4
    cuts = [cut for part in parts if part.sole_reader and (cut := made_by(part, "strided_slice"))]
    if len(cuts) != 4 or axis not in (1, 3) or len({cut.input("Input") for cut in cuts}) > 1:
        return
    phases = [phase for cut in cuts if (phase := _phase(cut, [2, 3] if axis == 1 else [1, 2]))]
    if len(set(phases)) != 4:
        return
    x, linear = cuts[0].input("Input"), Linear.of(y.sole_reader)
    if axis == 1 and linear and linear.op.block is concat.block:
        _convolve_with_stride(rewrite, linear, x, phases)
    elif axis == 3 and rewrite.target.has_onednn:
        _transpose(rewrite, y, x, phases)


def _phase(cut: Op, axes: list[int]) -> Phase | None:
    if has_overrides(cut) or attr(cut, "axes") != axes or attr(cut, "strides") != [2, 2] or attr(cut, "decrease_axis"):
        return None
    (row, column), dims = attr(cut, "starts"), cut.input("Input").type.dims
    lengths = (size if isinstance(size := dims[axis], int) else TO_THE_END for axis in axes)
    is_whole = all(end >= length for end, length in zip(attr(cut, "ends"), lengths))
    return (row, column) if is_whole and {row, column} <= {0, 1} else None


def _convolve_with_stride(rewrite: Rewriter, linear: Linear, x: Value, phases: list[Phase]) -> None:
    """A window of twice the side sees the same pixels. The sides of `x` are even, or the concat would have raised."""
    conv = linear.op
    if conv.type != "conv2d" or linear.groups > 1 or linear.output_axis != 1 or attr(conv, "dilations") != [1, 1]:
        return
    if explicit_paddings(conv) is None:
        return
    outputs, inputs, height, width = map(int, linear.weight.type.dims)
    by_phase = rewrite.constant(linear.weight).reshape(outputs, 4, inputs // 4, height, width)
    spread = np.empty((outputs, inputs // 4, 2 * height, 2 * width), by_phase.dtype)
    for index, (row, column) in enumerate(phases):
        spread[:, :, row::2, column::2] = by_phase[:, index]
    doubled = {name: [2 * each for each in attr(conv, name)] for name in ("strides", "paddings")}
    rewrite.update(conv, Input=x, Filter=rewrite.weight(spread, f"{linear.weight.name}.strided"), **doubled)


def _transpose(rewrite: Rewriter, y: Value, x: Value, phases: list[Phase]) -> None:
    height, width, channels = x.type.dims[1:]
    is_by_row = phases == sorted(phases)
    if not (isinstance(height, int) and isinstance(width, int) and isinstance(channels, int)):
        return
    if is_by_row or phases == sorted(phases, key=lambda phase: phase[::-1]):
        require_batch(x)
        tiles = rewrite.emit("reshape2", X=x, shape=[0, height // 2, 2, width // 2, 2, channels])
        moved = rewrite.emit("transpose2", X=tiles, axis=[0, 1, 3, *((2, 4) if is_by_row else (4, 2)), 5])
        rewrite.replace(y, rewrite.emit("reshape2", X=moved, shape=[0, height // 2, width // 2, 4 * channels]))
