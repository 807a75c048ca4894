"""Turns the channels-last ops that oneDNN would run into channels-first ones.

Once such an op has run, Paddle permutes the dims of every tensor that enters or leaves any oneDNN kernel
(`MatchShapeToLayout`). Nearly any other op in the program then raises, or gives wrong numbers. oneDNN keeps images
channels-last inside a channels-first program anyway, so only the transposes at the ends of a region cost time.
"""

from typing import Any

from ...ir import Op, Value
from ...ops import attr, axis_of, broadcast_axis, has_overrides, is_channels_last, is_pure, main_input, result
from ...ops.traits import ARITHMETIC, CONVOLUTION, INTERPOLATION, POINTWISE, TRANSPOSED_CONVOLUTION, VOLUMETRIC
from ...rewrite import Rewriter, is_constant, rule
from .plain_kernels import adaptive_pool_on_plain_kernel

_HAS_LAYOUT = (CONVOLUTION, TRANSPOSED_CONVOLUTION, INTERPOLATION, VOLUMETRIC, "pool2d", "batch_norm", "prelu", "pad3d")


def put_channels_first(rewrite: Rewriter) -> None:
    if any(op.is_a(*_HAS_LAYOUT) and is_channels_last(op) for op in rewrite.graph.ops()):
        exits: set[Value] = set()  # The channels-last values that are now transposes of channels-first ones.

        @rule(*_HAS_LAYOUT, POINTWISE, ARITHMETIC, "concat")
        def move_channels_first(op: Op, rewrite: Rewriter) -> None:
            """op(x) -> transpose(op(transpose(x))). Ops that ignore the layout follow, so that transposes cancel."""
            if is_pure(op) and (changes := _channels_first_form(op, exits, rewrite)):
                moved = result(rewrite.clone(op, **changes))
                rewrite.replace(result(op), _transposed(rewrite, moved, to_front=False))
                exits.add(result(op))

        rewrite.apply_rules([move_channels_first])
        rewrite.apply_rules([adaptive_pool_on_plain_kernel])  # A model that raised must not go silently wrong instead.


def _channels_first_form(op: Op, exits: set[Value], rewrite: Rewriter) -> dict[str, Any] | None:
    """The operands and attributes to change, if the op is to move."""

    def twin(value: Value) -> Value:
        transpose = value.made_by("transpose2") if value in exits else None
        return transpose.input("X") if transpose else _transposed(rewrite, value, to_front=True)

    if op.is_a(*_HAS_LAYOUT):
        x = main_input(op)
        if not is_channels_last(op):
            return None
        rewrite.require(op.attrs.get("mode") != "element", "prelu has a slope for each element")
        name = "data_format" if "data_format" in op.attrs else "data_layout"
        slot = next(slot for slot, values in op.inputs.items() if x in values)
        return {slot: twin(x), name: "NCDHW" if op.is_a("pad3d", "conv3d", "pool3d") else "NCHW"}
    operands = [value for value in op.reads if not is_constant(value)]
    if not operands or not exits.issuperset(operands) or has_overrides(op) or result(op).is_state:
        return None
    rank = result(op).type.rank
    if any(value.type.rank != rank for value in operands):
        return None
    if op.type == "concat":
        axis = (axis_of(op) or 0) % rank
        return {"X": [twin(value) for value in op.reads], "axis": 1 if axis == rank - 1 else axis and axis + 1}
    if op.type in POINTWISE:
        return {"X": twin(op.input("X"))}

    def aligned(value: Value) -> Value:
        start = rank - value.type.rank if broadcast_axis(op) == -1 else attr(op, "axis")
        axes = [axis for axis in range(rank) if not start <= axis < start + value.type.rank]
        return twin(value if value.type.rank == rank else rewrite.emit("unsqueeze2", X=value, axes=axes))

    return {"X": aligned(op.input("X")), "Y": aligned(op.input("Y")), "axis": -1}


def _transposed(rewrite: Rewriter, x: Value, to_front: bool) -> Value:
    rank = x.type.rank
    order = [0, rank - 1, *range(1, rank - 1)] if to_front else [0, *range(2, rank), 1]
    return x if rank <= 2 else rewrite.emit("transpose2", X=x, axis=order)
