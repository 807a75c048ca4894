"""Ops that read an image at coordinates which the model computes."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..ir import Array, Shape
from .common import shape_of_rank, shaped
from .context import ExecutionContext, OpContext
from .conv import grouped_product
from .registry import OpInfo, register
from .sequence import row_spans
from .traits import SELECTION


def _pixels(image: Array, indices: Sequence[Array]) -> Any:
    """The pixels of a channels-last image at whole coordinates, one array for each axis. Those outside it are 0."""
    inside = math.prod((index >= 0) & (index < length) for index, length in zip(indices, image.shape))
    flat = np.ravel_multi_index([index.astype(int) for index in indices], image.shape[:-1], mode="clip")
    return np.where(np.expand_dims(inside, -1), image.reshape(-1, image.shape[-1]).take(flat, 0), 0)


def _blend(image: Array, coordinates: Sequence[Array]) -> Any:
    """As `_pixels`, but at any coordinates, by linear interpolation between the neighbours."""
    total = 0
    for corner in itertools.product((0, 1), repeat=len(coordinates)):
        indices = [np.floor(place) + side for place, side in zip(coordinates, corner)]
        weight = math.prod(1 - np.abs(place - index) for place, index in zip(coordinates, indices))
        total += _pixels(image, indices) * np.expand_dims(weight, -1).astype(image.dtype)
    return total


def _grid_shape(ctx: OpContext) -> Shape:
    x, grid = ctx.shape("X"), ctx.shape("Grid")
    ctx.agree([grid[-1], len(x) - 2])
    return (ctx.agree([x[0], grid[0]]), x[1], *grid[1:-1])


def _grid_coordinates(ctx: ExecutionContext, grid: Array, length: int) -> Any:
    """Where a grid points along one axis. -1 and 1 are the image's ends."""
    margin = 0 if ctx.attr("align_corners") else 0.5
    span = length - 1 + 2 * margin
    place = (grid + 1) * (span / 2)
    if ctx.attr("padding_mode") == "reflection" and span:
        place = np.abs(place) % (2 * span)
        place = np.minimum(place, 2 * span - place)
    return place - margin if ctx.attr("padding_mode") == "zeros" else np.clip(place - margin, 0, length - 1)


def _grid_sampler(ctx: ExecutionContext) -> Array:
    out = np.empty(tuple(map(int, _grid_shape(ctx))), ctx.input("X").dtype)
    for index, (image, grid) in enumerate(zip(np.moveaxis(ctx.input("X"), 1, -1), ctx.input("Grid"))):
        places = [_grid_coordinates(ctx, grid[..., -1 - axis], length) for axis, length in enumerate(image.shape[:-1])]
        seen = _pixels(image, list(map(np.rint, places))) if ctx.attr("mode") == "nearest" else _blend(image, places)
        out[index] = np.moveaxis(seen, -1, 0)
    return out


def _aligned_shape(ctx: OpContext) -> Shape:
    regions, channels = shape_of_rank(ctx, "ROIs", 2)[0], shape_of_rank(ctx, "X", 4)[1]
    return (regions, channels, ctx.attr("pooled_height"), ctx.attr("pooled_width"))


def _bin_points(ctx: ExecutionContext, start: Any, end: Any, bins: int) -> Any:
    """The points that `roi_align` averages along one axis, as [bins, points in a bin]."""
    size = end - start if ctx.attr("aligned") else max(end - start, 1)
    count = ctx.attr("sampling_ratio") if ctx.attr("sampling_ratio") > 0 else max(math.ceil(size / bins), 0)
    return start + (np.arange(bins)[:, None] + (np.arange(count) + 0.5) / count) * size / bins


def _averaging_matrix(points: Array, length: int) -> Any:
    """How much each pixel of an axis counts in each bin. A point up to one pixel outside moves onto the edge."""
    shares = np.maximum(1 - np.abs(np.clip(points, 0, length - 1)[..., None] - np.arange(length)), 0)
    return shares.sum(1, where=((points >= -1) & (points <= length))[..., None]) / max(points.shape[1], 1)


def _roi_align(ctx: ExecutionContext) -> Array:
    x, regions = ctx.input("X"), ctx.input("ROIs") * ctx.attr("spatial_scale") - 0.5 * ctx.attr("aligned")
    out = np.zeros(tuple(map(int, _aligned_shape(ctx))), x.dtype)
    for image, span in zip(x, row_spans(ctx, "ROIs", "RoisNum"), strict=True):
        for index, (left, top, right, bottom) in enumerate(regions[span], span.start):
            down = _averaging_matrix(_bin_points(ctx, top, bottom, out.shape[2]), x.shape[2])
            across = _averaging_matrix(_bin_points(ctx, left, right, out.shape[3]), x.shape[3])
            out[index] = down.astype(x.dtype) @ image @ across.T.astype(x.dtype)
    return out


def _deformed_shape(ctx: OpContext) -> Shape:
    batch, channels, *image = shape_of_rank(ctx, "Input", 4)
    filters, depth, *kernel = shape_of_rank(ctx, "Filter", 4)
    ctx.agree([channels, depth * ctx.attr("groups")])
    axes = zip(image, kernel, ctx.attr("strides"), ctx.attr("paddings"), ctx.attr("dilations"))
    places = [(length + 2 * pad - (size - 1) * gap - 1) // stride + 1 for length, size, stride, pad, gap in axes]
    return (batch, filters, *places)


def _deformable_conv(ctx: ExecutionContext) -> Any:
    x, weight, parts = np.moveaxis(ctx.input("Input"), 1, -1), ctx.input("Filter"), ctx.attr("deformable_groups")
    batch, filters, *places = map(int, _deformed_shape(ctx))
    taps = np.indices((*weight.shape[2:], *places))  # [kernel row, kernel column, row, column] at each such place.
    axes = enumerate(zip(ctx.attr("strides"), ctx.attr("paddings"), ctx.attr("dilations")))
    regular = np.stack([taps[2 + axis] * stride - pad + taps[axis] * gap for axis, (stride, pad, gap) in axes], 2)
    moved = ctx.input("Offset").reshape(batch, parts, *regular.shape) + regular.astype(x.dtype)
    seen = np.array([
        [_blend(part, list(np.moveaxis(points, 2, 0))) for part, points in zip(np.split(image, parts, -1), each)]
        for image, each in zip(x, moved)
    ])  # fmt: skip
    if ctx.has_input("Mask"):
        seen *= ctx.input("Mask").reshape(*seen.shape[:-1], 1)
    product = grouped_product(seen.transpose(0, 4, 5, 2, 3, 1, 6), weight, ctx.attr("groups"))
    return np.moveaxis(product.reshape(batch, *places, filters), -1, 1)


register(
    OpInfo(
        "grid_sampler",
        ("X", "Grid"),
        ("Output",),
        {"mode": "bilinear", "padding_mode": "zeros", "align_corners": True},
        infer=shaped(_grid_shape),
        kernel=_grid_sampler,
        traits=(SELECTION,),
    )
)
register(
    OpInfo(
        "roi_align",
        ("X", "ROIs", "RoisNum"),
        ("Out",),
        {"pooled_height": 1, "pooled_width": 1, "spatial_scale": 1.0, "sampling_ratio": -1, "aligned": False},
        infer=shaped(_aligned_shape),
        kernel=_roi_align,
        traits=(SELECTION,),
    )
)
for _type, _mask in {"deformable_conv": ("Mask",), "deformable_conv_v1": ()}.items():
    register(
        OpInfo(
            _type,
            ("Input", "Offset", "Filter", *_mask),
            ("Output",),
            {
                "strides": [1, 1],
                "paddings": [0, 0],
                "dilations": [1, 1],
                "groups": 1,
                "deformable_groups": 1,
                "im2col_step": 64,
            },
            infer=shaped(_deformed_shape, "Input"),
            kernel=_deformable_conv,
        )
    )
