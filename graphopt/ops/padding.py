"""Ops that add a border to a tensor."""

from typing import Any

import numpy as np

from ..ir import Array, Dim, Op, Shape
from .common import shape_of_rank, shaped
from .context import ExecutionContext, OpContext, UnsupportedError
from .layout import is_channels_last
from .registry import OpInfo, register
from .traits import PAD

_NUMPY_MODES: dict[str, Any] = {"reflect": "reflect", "edge": "edge", "replicate": "edge", "circular": "wrap"}


def _borders(ctx: OpContext) -> list[tuple[Dim, Dim]]:
    return pad_borders(ctx.op, ctx.int_list("paddings"))


def pad_borders(op: Op, sizes: Shape) -> list[tuple[Dim, Dim]]:
    """The padding before and after each axis."""
    pairs = list(zip(sizes[::2], sizes[1::2]))
    if op.type == "pad":
        return pairs
    spatial = pairs[::-1] if op.type == "pad3d" else pairs  # pad3d starts with the width.
    return [(0, 0), *spatial, (0, 0)] if is_channels_last(op) else [(0, 0), (0, 0), *spatial]


def _padded(ctx: OpContext) -> Shape:
    borders = _borders(ctx)
    return tuple(size + sum(border) for size, border in zip(shape_of_rank(ctx, "X", len(borders)), borders))


def _pad(ctx: ExecutionContext) -> Array:
    x, borders, mode = ctx.input("X"), np.array(_borders(ctx)), ctx.op.attrs.get("mode", "constant")
    if (borders < 0).any():
        raise UnsupportedError("no kernel for negative padding")
    if mode == "constant":
        return np.pad(x, borders, constant_values=ctx.attr("value" if ctx.op.type == "pad3d" else "pad_value"))
    if mode == "reflect" and (borders.max(1) >= x.shape).any():
        raise ValueError("a reflected border must be narrower than the input")
    return np.asarray(np.pad(x, borders, _NUMPY_MODES[mode]))


register(
    OpInfo(
        "pad", ("X",), ("Out",), {"paddings": [], "pad_value": 0.0}, infer=shaped(_padded), kernel=_pad, traits=(PAD,)
    )
)
register(
    OpInfo(
        "pad2d",
        ("X", "Paddings"),
        ("Out",),
        {"paddings": [0] * 4, "pad_value": 0.0, "mode": "constant", "data_format": "NCHW"},
        infer=shaped(_padded),
        kernel=_pad,
        traits=(PAD,),
        overrides={"paddings": ("Paddings",)},
        lod_from="X",
    )
)
register(
    OpInfo(
        "pad3d",
        ("X", "Paddings"),
        ("Out",),
        {"paddings": [0] * 6, "value": 0.0, "mode": "constant", "data_format": "NCDHW"},
        infer=shaped(_padded),
        kernel=_pad,
        traits=(PAD,),
        overrides={"paddings": ("Paddings",)},
        lod_from="X",
    )
)
