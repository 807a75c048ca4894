"""The padding of an image or a sequence, however it is spelt."""

from typing import NamedTuple

from graphopt.ir import Op, Value
from graphopt.ops import attr, has_overrides, pad_borders, result, traits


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
