"""Ops that put the same elements in another order."""

import numpy as np

from ..ir import Array, Op, Shape
from .accessors import attr
from .common import like, shape_of_rank, shaped
from .context import ExecutionContext, OpContext, ShapeContext
from .layout import channels_first_shape, from_channels_first, shape_in_layout, to_channels_first
from .registry import Inferred, OpInfo, register
from .reshape import shape_record
from .traits import FLIP, TRANSPOSE


def _transposed(ctx: OpContext) -> Shape:
    order = ctx.attr("axis")
    shape = shape_of_rank(ctx, "X", len(order))
    return tuple(shape[axis] for axis in order)


def _infer_transpose(ctx: ShapeContext) -> Inferred:
    return {"Out": shaped(_transposed)(ctx), "XShape": shape_record(ctx.input("X"))}


def _transpose(ctx: ExecutionContext) -> Array:
    return ctx.input("X").transpose(ctx.attr("axis"))


def _keeps_order(op: Op) -> bool:
    order = attr(op, "axis")
    return order == list(range(len(order))) and not op.input("X").type.lod  # A transpose drops the LoD.


def _flip(ctx: ExecutionContext) -> Array:
    return np.flip(ctx.input("X"), tuple(ctx.attr("axis")))


def _roll(ctx: ExecutionContext) -> Array:
    return np.roll(ctx.input("X"), [int(shift) for shift in ctx.int_list("shifts")], ctx.attr("axis") or None)


def _shuffle_channels(ctx: ExecutionContext) -> Array:
    x = to_channels_first(ctx.op, ctx.input("X"))
    groups = ctx.attr("group" if ctx.op.type == "shuffle_channel" else "groups")
    batch, channels, height, width = x.shape
    shuffled = x.reshape(batch, groups, channels // groups, height, width).swapaxes(1, 2)
    return from_channels_first(ctx.op, shuffled.reshape(x.shape))


def _pixel_shuffled(ctx: OpContext) -> Shape:
    batch, channels, height, width = channels_first_shape(ctx.op, shape_of_rank(ctx, "X", 4))
    factor = ctx.attr("upscale_factor")
    return shape_in_layout(ctx.op, (batch, channels // factor**2, height * factor, width * factor))


def _pixel_shuffle(ctx: ExecutionContext) -> Array:
    x, factor = to_channels_first(ctx.op, ctx.input("X")), ctx.attr("upscale_factor")
    shape = channels_first_shape(ctx.op, _pixel_shuffled(ctx))
    blocks = x.reshape(*shape[:2], factor, factor, *x.shape[2:])
    return from_channels_first(ctx.op, blocks.transpose(0, 1, 4, 2, 5, 3).reshape(shape))


for _type, _side in {"transpose": (), "transpose2": ("XShape",)}.items():
    register(
        OpInfo(
            _type,
            ("X",),
            ("Out", *_side),
            {"axis": []},
            ignored_attrs=("data_format",),
            infer=_infer_transpose,
            kernel=_transpose,
            traits=(TRANSPOSE,),
            identity=_keeps_order,
            side_outputs=_side,
        )
    )
for _type in ("flip", "reverse"):
    register(OpInfo(_type, ("X",), ("Out",), {"axis": []}, infer=like(), kernel=_flip, traits=(FLIP,), lod_from="X"))
register(OpInfo("shuffle_channel", ("X",), ("Out",), {"group": 1}, infer=like(), kernel=_shuffle_channels))
register(
    OpInfo(
        "channel_shuffle",
        ("X",),
        ("Out",),
        {"groups": 1, "data_format": "NCHW"},
        infer=like(),
        kernel=_shuffle_channels,
    )
)
register(
    OpInfo(
        "roll",
        ("X", "ShiftsTensor"),
        ("Out",),
        {"shifts": [], "axis": []},
        infer=like(),
        kernel=_roll,
        lod_from="X",
        overrides={"shifts": ("ShiftsTensor",)},
    )
)
register(
    OpInfo(
        "pixel_shuffle",
        ("X",),
        ("Out",),
        {"upscale_factor": 1, "data_format": "NCHW"},
        infer=shaped(_pixel_shuffled),
        kernel=_pixel_shuffle,
    )
)
