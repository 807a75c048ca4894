"""Ops that repeat a tensor."""

from collections.abc import Callable

import numpy as np

from ..ir import Array, Dim, Shape
from .common import ShapeRule, as_size, shaped
from .context import ExecutionContext, OpContext
from .elementwise import aligned_shapes
from .registry import OpInfo, register, slots
from .traits import REPEAT


def _expanded_to(shape: Shape, target: Shape) -> Shape:
    def expanded(size: Dim, wanted: Dim) -> Dim:
        return (
            size
            if wanted == -1 or (isinstance(size, int) and size != 1 and not isinstance(wanted, int))
            else as_size(wanted)
        )

    if len(target) < len(shape):
        raise ValueError(f"cannot expand {list(shape)} to {list(target)}")
    return tuple(map(expanded, *aligned_shapes(shape, target)))


def _expanded(ctx: OpContext) -> Shape:
    return _expanded_to(ctx.shape("X"), ctx.int_list("shape"))


def _expanded_as(ctx: OpContext) -> Shape:
    target = tuple(ctx.attr("target_shape"))
    return _expanded_to(
        ctx.shape("X"), ctx.shape("Y") if ctx.has_input("Y") and (not target or -1 in target) else target
    )


def _broadcast(ctx: ExecutionContext, rule: ShapeRule) -> Array:
    return np.broadcast_to(ctx.input("X"), tuple(map(int, rule(ctx))))


def _repeats(ctx: OpContext) -> Shape:
    return ctx.int_list("expand_times" if ctx.op.type == "expand" else "repeat_times")


def _tiled(ctx: OpContext) -> Shape:
    return tuple(size * count for size, count in zip(*aligned_shapes(ctx.shape("X"), _repeats(ctx))))


def _tile(ctx: ExecutionContext) -> Array:
    return np.tile(ctx.input("X"), tuple(map(int, _repeats(ctx))))


def _register(
    type: str, inputs: tuple[str, ...], attr: str, rule: ShapeRule, kernel: Callable[[ExecutionContext], Array]
) -> None:
    register(
        OpInfo(
            type,
            ("X", *inputs),
            ("Out",),
            {attr: []},
            infer=shaped(rule),
            kernel=kernel,
            traits=(REPEAT,),
            overrides={attr: inputs},
            lod_from="X",
            lod_needs_same_rows=True,
        )
    )


_register("expand_v2", ("Shape", "expand_shapes_tensor"), "shape", _expanded, lambda ctx: _broadcast(ctx, _expanded))
_register("expand", ("ExpandTimes", "expand_times_tensor"), "expand_times", _tiled, _tile)
_register("tile", ("RepeatTimes", "repeat_times_tensor"), "repeat_times", _tiled, _tile)
register(
    OpInfo(
        "expand_as_v2",
        ("X", "Y"),
        ("Out",),
        {"target_shape": []},
        infer=shaped(_expanded_as),
        kernel=lambda ctx: _broadcast(ctx, _expanded_as),
        no_need_buffer=slots("Y"),
        traits=(REPEAT,),
    )
)
