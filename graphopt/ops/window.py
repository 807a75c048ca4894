"""The geometry of a window that slides over an image, as in convolutions and pooling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..ir import Array, Dim, Op, Shape
from ..ir.dims import ceil_div, dim_max
from .accessors import attr
from .context import UnsupportedError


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
    """What the window sees at each place: [N, H, W, C] as a view [N, rows, columns, window h, window w, C]."""
    (down, across), (batch, height, width, channels) = windows, images.shape
    top, left, rows, columns = int(down.before), int(across.before), int(places[0]), int(places[1])
    if top < 0 or left < 0:
        raise UnsupportedError("no kernel for negative padding")
    full_height = max((rows - 1) * down.stride + down.extent, top + height)
    full_width = max((columns - 1) * across.stride + across.extent, left + width)
    if (full_height, full_width) != (height, width):
        padded = np.full((batch, full_height, full_width, channels), fill, images.dtype)
        padded[:, top : top + height, left : left + width] = images
        images = padded
    n, h, w, c = images.strides
    strides = (n, h * down.stride, w * across.stride, h * down.dilation, w * across.dilation, c)
    return as_strided(images, (batch, rows, columns, down.size, across.size, channels), strides, writeable=False)


def _same_window(length: Dim, size: int, stride: int) -> Window:
    total = dim_max((ceil_div(length, stride) - 1) * stride + size - length, 0)
    return Window(size, stride, 1, total // 2, total - total // 2)  # Paddle drops the dilation here.
