"""The geometry of a window that slides over an image, as in convolutions and pooling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..ir import Array, Dim, Op, Shape
from ..ir.dims import ceil_div, dim_max
from .accessors import attr
from .context import UnsupportedError
from .registry import get


class Window(NamedTuple):
    """A window along one axis, with the padding before and after the image."""

    size: int
    stride: int
    dilation: int = 1
    before: Dim = 0
    after: Dim = 0

    @property
    def extent(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def positions(self, length: Dim, ceil: bool = False) -> Dim:
        """How many places the window takes on an image of this length."""
        margin = self.before + self.after - self.extent + (self.stride - 1) * ceil
        room = length + margin
        if isinstance(room, int) and room <= -self.stride:
            raise ValueError(f"a window of {self.extent} does not fit the size {length}")
        # Paddle rounds towards zero, so a window that overhangs by less than a stride still has one place.
        may_overhang = self.stride > 1 and isinstance(margin, int) and margin < -1
        return dim_max(room // self.stride + 1, 1) if may_overhang else room // self.stride + 1


def image_rank(op: Op) -> int:
    """The rank of the op's input: a batch, channels, and the axes along which the window slides."""
    return 2 + len(get(op.type).attrs["strides"])


def explicit_paddings(op: Op) -> list[tuple[int, int]] | None:
    """The padding before and after each spatial axis. None for "SAME", where it depends on the image."""
    algorithm, sizes, axes = attr(op, "padding_algorithm"), attr(op, "paddings"), len(attr(op, "strides"))
    if algorithm == "SAME":
        return None
    if algorithm == "VALID":
        return [(0, 0)] * axes
    return list(zip(sizes, sizes) if len(sizes) == axes else zip(sizes[::2], sizes[1::2], strict=True))


def windows_of(op: Op, image: Shape, kernel: Shape) -> list[Window]:
    """The op's window along each spatial axis of `image`."""
    sizes, strides, paddings = map(int, kernel), attr(op, "strides"), explicit_paddings(op)
    if paddings is None:
        return [_same_window(*axis) for axis in zip(image, sizes, strides, strict=True)]
    axes = zip(sizes, strides, op.attrs.get("dilations", [1] * len(image)), paddings, strict=True)
    return [Window(size, stride, dilation, *padding) for size, stride, dilation, padding in axes]


def output_image(op: Op, image: Shape, kernel: Shape, ceil: bool = False) -> Shape:
    """How many places the op's window takes along each axis of `image`."""
    if attr(op, "padding_algorithm") == "SAME" and not ceil:
        return tuple(map(ceil_div, image, attr(op, "strides")))
    return tuple(window.positions(length, ceil) for window, length in zip(windows_of(op, image, kernel), image))


def patches(images: Array, windows: Sequence[Window], places: Shape, fill: float = 0) -> Array:
    """What the window sees at each place: [N, *image, C] as a view [N, *places, *window, C]."""
    (batch, *image, channels), counts = images.shape, [int(count) for count in places]
    inside = [slice(int(w.before), int(w.before) + length) for w, length in zip(windows, image, strict=True)]
    if any(span.start < 0 for span in inside):
        raise UnsupportedError("no kernel for negative padding")
    full = [max((count - 1) * w.stride + w.extent, span.stop) for w, count, span in zip(windows, counts, inside)]
    if full != image:
        padded = np.full((batch, *full, channels), fill, images.dtype)
        padded[(slice(None), *inside)] = images
        images = padded
    per_image, *per_pixel, per_channel = images.strides
    between_places = [step * w.stride for step, w in zip(per_pixel, windows)]
    between_taps = [step * w.dilation for step, w in zip(per_pixel, windows)]
    shape = (batch, *counts, *(w.size for w in windows), channels)
    return as_strided(images, shape, (per_image, *between_places, *between_taps, per_channel), writeable=False)


def _same_window(length: Dim, size: int, stride: int) -> Window:
    total = dim_max((ceil_div(length, stride) - 1) * stride + size - length, 0)
    return Window(size, stride, 1, total // 2, total - total // 2)  # Paddle drops the dilation here.
