"""The padding of an image or a sequence, however it is spelt."""

from typing import NamedTuple

from graphopt.ir import Op, Value
from graphopt.ops import attr, has_overrides, is_channels_last, pad_borders, result, traits
from graphopt.rewrite import Rewriter

from .releases import is_for_paddle_2_kernels

_MOST_CHANNELS, _WIDEST_BORDER, _WIDEST_WINDOW = 4, 3, 7


class Padding(NamedTuple):
    op: Op
    image: Value
    borders: list[tuple[int, int]]  # Before and after each axis of the image.


def image_padding(padded: Value) -> Padding | None:
    # Paddle 2 pads an image or a sequence by giving it the unit axes that pad3d needs.
    squeeze = padded.made_by("squeeze2")
    pad = (squeeze.input("X") if squeeze else padded).made_by(traits.PAD)
    if pad is None or has_overrides(pad) or (squeeze and not result(pad).sole_reader):
        return None
    x, borders = pad.input("X"), pad_borders(pad, attr(pad, "paddings"))
    if squeeze:
        unsqueeze, axes = x.made_by("unsqueeze2"), attr(squeeze, "axes")
        if not unsqueeze or len(unsqueeze.reads + squeeze.reads) > 2 or attr(unsqueeze, "axes") != axes:
            return None
        if not axes or (len(axes) > 1 and (min(axes) < 0 or axes != sorted(set(axes)))):
            return None
        if any(any(borders.pop(axis)) for axis in reversed(axes)):
            return None
        x = unsqueeze.input("X")
    return Padding(pad, x, [(int(before), int(after)) for before, after in borders])


def is_slow_with_padding(conv: Op, paddings: list[tuple[int, int]], rewrite: Rewriter) -> bool:
    """Without AVX-512, Paddle 2 pads a wide window on few channels on the reference kernel, 100 times slower."""
    if not is_for_paddle_2_kernels(rewrite):
        return False
    _, channels, _, width = conv.input("Filter").type.dims
    if attr(conv, "groups") != 1 or is_channels_last(conv) or int(channels) > _MOST_CHANNELS:
        return False
    is_strided = int(width) > _WIDEST_WINDOW and attr(conv, "strides") != [1, 1]
    return max(paddings[1]) > _WIDEST_BORDER or (is_strided and any(map(any, paddings)))
