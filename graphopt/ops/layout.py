"""Where an op expects the channels. A kernel works in the layout that suits it, and converts at its ends."""

import numpy as np

from ..ir import Array, Op, Shape


def is_channels_last(op: Op) -> bool:
    if op.type == "affine_channel":  # It alone takes AnyLayout, its default, to mean channels last.
        return op.attrs.get("data_layout") != "NCHW"
    return (op.attrs.get("data_format") or op.attrs.get("data_layout")) in ("NLC", "NHWC", "NDHWC")


def to_channels_first(op: Op, data: Array) -> Array:
    return np.moveaxis(data, -1, 1) if is_channels_last(op) else data


def from_channels_first(op: Op, data: Array) -> Array:
    return np.moveaxis(data, 1, -1) if is_channels_last(op) else data


def channels_first_shape(op: Op, shape: Shape) -> Shape:
    return (shape[0], shape[-1], *shape[1:-1]) if is_channels_last(op) else shape


def shape_in_layout(op: Op, channels_first: Shape) -> Shape:
    return (channels_first[0], *channels_first[2:], channels_first[1]) if is_channels_last(op) else channels_first


def per_channel(op: Op, vector: Array, data: Array) -> Array:
    """`vector`, shaped to broadcast along the channels of `data`."""
    axis = data.ndim - 1 if is_channels_last(op) or data.ndim < 2 else 1
    return vector.reshape(data.shape[axis], *(1,) * (data.ndim - axis - 1))


def to_channels_last(op: Op, images: Array) -> Array:
    return images if is_channels_last(op) else np.moveaxis(images, 1, -1)


def from_channels_last(op: Op, images: Array) -> Array:
    return images if is_channels_last(op) else np.moveaxis(images, -1, 1)
