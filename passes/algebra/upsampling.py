"""Does the work of a decoder at the low resolution. These forms are tuned to Paddle's CPU kernels."""

import numpy as np

from graphopt.ir import Array, Op, Value
from graphopt.ops import attr, axis_of, explicit_paddings, has_overrides, is_channels_last, overriding, result, traits
from graphopt.rewrite import Rewriter, rule

from ..common.layers import Layer
from ..common.linear import Linear
from ..common.rounding import peak, require_in_range, require_tolerant_readers

_FEWEST_CHANNELS = 16  # With fewer, oneDNN's transposed convolution loses what it saves.
_MOST_OPS_BACK = 16
_FACTORS = (2, 4, 8, 16, 32)  # Other factors round, so that a pixel is not always repeated equally often.


@rule("nearest_interp", "nearest_interp_v2")
def repeat_pixels(op: Op, rewrite: Rewriter) -> None:
    """An enlargement that only repeats pixels -> the one form of it that oneDNN has a kernel for"""
    factor = _repeats(op)
    is_fast = op.type == "nearest_interp_v2" and not has_overrides(op) and not attr(op, "align_corners")
    if factor and not is_fast and rewrite.target.has_onednn and not op.input("X").type.lod:
        # On Paddle 2.6 the fast form refuses an empty batch, as a convolution does.
        rewrite.require(_follows_convolution(op), "no convolution comes before it")
        rewrite.replace(result(op), _enlarged(rewrite, op.input("X"), factor))


@rule("conv2d")
def convolve_before_upsampling(conv: Op, rewrite: Rewriter) -> None:
    """conv(concat(upsample(a), b)) -> conv_transpose(a) + conv(b)

    A 3x3 window on an image whose pixels are doubled sees only 2x2 different ones, so 4/9 of the work is enough.
    """
    layer = Layer.starting_at(conv)
    if layer is None or not rewrite.target.has_onednn or not _is_plain(conv) or not layer.linear.input.sole_reader:
        return
    x, (outputs, inputs, *window) = layer.linear.input, map(int, layer.linear.weight.type.dims)
    if attr(conv, "strides") != [1, 1] or window != [3, 3] or explicit_paddings(conv) != [(1, 1), (1, 1)]:
        return
    concat = x.made_by("concat")
    parts = concat.inputs["X"] if concat and axis_of(concat) in (1, -3) else [x]
    coarse = [part for part in parts if _upsampling_factor(part)]
    fine = [part for part in parts if part not in coarse]
    is_coarse = np.repeat([part in coarse for part in parts], [int(part.type.dims[1]) for part in parts])
    if 2 * is_coarse.sum() < inputs:
        return
    if min(is_coarse.sum(), outputs) < _FEWEST_CHANNELS and not rewrite.offer("on few channels too"):
        return
    require_tolerant_readers(layer.output)
    kernel = layer.linear.kernel(rewrite)
    require_in_range(peak(kernel))
    flipped = kernel[0, :, is_coarse].reshape(-1, outputs, 3, 3)[:, :, ::-1, ::-1]
    spread = np.zeros((*flipped.shape[:2], 4, 4), kernel.dtype)
    for row, column in np.ndindex(2, 2):
        spread[:, :, row : row + 3, column : column + 3] += flipped
    y = rewrite.emit(
        "conv2d_transpose",
        Input=_joined(rewrite, [_at_half_size(rewrite, part) for part in coarse]),
        Filter=rewrite.weight(spread, f"{layer.linear.weight.name}.upsampling"),
        strides=[2, 2],
        paddings=[1, 1],
    )
    bias = layer.bias(rewrite)
    if fine:
        rest = layer.linear.rebuild(rewrite, _joined(rewrite, fine), kernel[:, :, ~is_coarse], bias)
        y = rewrite.emit("elementwise_add", X=rest, Y=y)
    elif layer.add:
        y = rewrite.emit("elementwise_add", X=y, Y=layer.add.input("Y"), axis=1)
    rewrite.replace(layer.output, y)


@rule("conv2d_transpose")
def merge_transposed_convolutions(op: Op, rewrite: Rewriter) -> None:
    """conv_transpose(act(conv_transpose(x))) -> pixel_shuffle(conv(act(conv(x)))), with 1x1 convolutions

    Where the window equals the stride, a transposed convolution is a 1x1 convolution whose channels are then laid
    out as pixels. Doing that once, on the few final channels, avoids the slow kernel.
    """
    first = Layer.starting_at(op)
    activation = first and first.output.sole_reader
    if not first or not activation or not _is_fused(activation, rewrite) or not rewrite.target.has_onednn:
        return
    second = Layer.starting_at(result(activation).sole_reader)
    if not second or second.linear.op.block is not op.block or not (_tiles(op) and _tiles(second.linear.op)):
        return
    inputs, middle, outer, _ = map(int, first.linear.weight.type.dims)
    _, outputs, inner, _ = map(int, second.linear.weight.type.dims)
    if outputs * (outer * inner) ** 2 > inputs:  # The second convolution would be more work than the first.
        return

    def convolve(x: Value, layer: Layer, matrix: Array, repeats: int) -> Value:
        name = layer.linear.weight.name
        y = rewrite.emit("conv2d", Input=x, Filter=rewrite.weight(matrix[:, :, None, None], f"{name}.pointwise"))
        if not layer.add:
            return y
        bias = rewrite.weight(layer.bias(rewrite).repeat(repeats), f"{name}.pointwise_bias")
        return rewrite.emit("elementwise_add", X=y, Y=bias, axis=1)

    widening = rewrite.constant(first.linear.weight).reshape(inputs, -1).T
    narrowing = rewrite.constant(second.linear.weight)
    identity = np.eye(outer, dtype=narrowing.dtype)
    narrowing = np.einsum("moij,ay,bx->oaibjmyx", narrowing, identity, identity).reshape(-1, middle * outer**2)
    hidden = result(rewrite.clone(activation, X=convolve(first.linear.input, first, widening, outer**2)))
    tiles = convolve(hidden, second, narrowing, (outer * inner) ** 2)
    y, last = second.output, second.output.sole_reader
    if last and _is_fused(last, rewrite) and last.block is op.block and not result(last).is_state:
        y, tiles = result(last), result(rewrite.clone(last, X=tiles))  # Ahead of the shuffle, Paddle fuses it.
    rewrite.replace(y, rewrite.emit("pixel_shuffle", X=tiles, upscale_factor=outer * inner))


@rule("pixel_shuffle")
def shuffle_as_transposed_convolution(op: Op, rewrite: Rewriter) -> None:
    """pixel_shuffle(conv(x)) -> conv_transpose(x), for a 1x1 convolution with no bias. It keeps oneDNN's layout."""
    linear, factor = Linear.of(op.input("X").made_by("conv2d")), attr(op, "upscale_factor")
    if not (linear and linear.is_pointwise and linear.output.sole_reader and rewrite.target.has_onednn):
        return
    if is_channels_last(op) or is_channels_last(linear.op) or int(result(op).type.dims[1]) < _FEWEST_CHANNELS:
        return
    matrix = linear.kernel(rewrite)[0, :, :, 0].T
    weight = rewrite.weight(matrix.reshape(len(matrix), -1, factor, factor), f"{linear.weight.name}.tiles")
    rewrite.replace(
        result(op), rewrite.emit("conv2d_transpose", Input=linear.input, Filter=weight, strides=[factor] * 2)
    )


def _follows_convolution(op: Op) -> bool:
    earlier: Op | None = op
    for _ in range(_MOST_OPS_BACK):
        earlier = earlier.reads[0].producer if earlier and earlier.reads else None
        if earlier and earlier.type in traits.CONVOLUTION:
            return True
    return False


def _is_fused(op: Op, rewrite: Rewriter) -> bool:
    return op.type in traits.ACTIVATION and op.type in rewrite.target.fused_activations


def _is_plain(conv: Op) -> bool:
    return attr(conv, "groups") == 1 and attr(conv, "dilations") == [1, 1] and not is_channels_last(conv)


def _tiles(op: Op) -> bool:
    """Whether a transposed convolution's square windows cover its output exactly once."""
    if op.type != "conv2d_transpose" or not _is_plain(op) or explicit_paddings(op) != [(0, 0), (0, 0)]:
        return False
    height, width = op.input("Filter").type.dims[2:]
    return attr(op, "strides") == [height, height] == [width, width] and not any(
        attr(op, "output_padding") + attr(op, "output_size")
    )


def _upsampling_factor(value: Value) -> int | None:
    op = value.made_by("nearest_interp", "nearest_interp_v2")
    return _repeats(op) if op and value.sole_reader else None


def _repeats(op: Op) -> int | None:
    """How often an interpolation repeats each pixel along both axes, if that is all that it does."""
    is_nearest = attr(op, "interp_method") == "nearest"  # Paddle goes by this, and not by the op's type.
    if not is_nearest or op.input("X").type.rank != 4 or is_channels_last(op) or overriding(op, "scale"):
        return None
    height, width = op.input("X").type.dims[2:]
    for factor in (2,) if attr(op, "align_corners") else _FACTORS:
        if result(op).type.dims[2:] == (height * factor, width * factor):
            return factor if all(scale <= 0 or scale == factor for scale in np.ravel(attr(op, "scale"))) else None
    return None


def _at_half_size(rewrite: Rewriter, value: Value) -> Value:
    assert value.producer is not None
    return _enlarged(rewrite, value.producer.input("X"), (_upsampling_factor(value) or 0) // 2)


def _enlarged(rewrite: Rewriter, x: Value, factor: int) -> Value:
    attrs = {"scale": [float(factor)] * 2, "align_corners": False, "interp_method": "nearest"}
    return x if factor == 1 else rewrite.emit("nearest_interp_v2", X=x, **attrs)


def _joined(rewrite: Rewriter, parts: list[Value]) -> Value:
    return parts[0] if len(parts) == 1 else rewrite.emit("concat", X=parts, axis=1)
