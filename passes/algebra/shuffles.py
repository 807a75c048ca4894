"""A convolution can read or write its channels in any order, so a channel shuffle goes into its weights."""

import numpy as np

from graphopt.ir import Array, Op, Value
from graphopt.ops import attr, has_overrides, is_channels_last, result, traits
from graphopt.rewrite import Rewriter, rule

from ..common.layers import Layer
from ..common.linear import Linear
from .formulas import made_by

Channel = tuple[Value, int]  # A value that was computed, and an index into it.
Run = tuple[Value, int, int]  # Its channels from a start to an end.
_MOST_MOVES = 256


@rule("reshape2", "channel_shuffle", "shuffle_channel")
def read_unshuffled_channels(op: Op, rewrite: Rewriter) -> None:
    """conv(split(shuffle(concat(a, b))), W) -> conv(concat(split(a), split(b)), W with its inputs reordered)

    Channels that only pass through a ShuffleNet unit are then copied for the unit that reads them, and for no other.
    """
    found = _readers_of_moved(result(op)) if rewrite.target.has_onednn and _shuffle(result(op)) else None
    if found is None:
        return
    moved, paths = found
    known: dict[Value, list[Channel]] = {}
    plans = [(path, *_in_runs(_channels(path[0].input("Input"), known))) for path in paths]
    cuts: dict[Value, set[int]] = {}
    for source, *bounds in (run for _, _, runs in plans for run in runs):
        cuts.setdefault(source, {0, int(source.type.dims[1])}).update(bounds)
    # A `slice` would leave oneDNN's layout, and `split` refuses an empty batch, so it only replaces another.
    if any(len(each) > 2 for each in cuts.values()) and not any(value.made_by("split") for value in moved):
        return
    pieces: dict[Value, dict[int, Value]] = {}
    rebuilt: dict[Value, Value] = {}
    for path, order, runs in plans:
        rewrite.insert_before(path[-1])
        for source, _, _ in runs:
            if source not in pieces:
                pieces[source] = _pieces(rewrite, rebuilt.get(source, source), sorted(cuts[source]))
        parts = [piece for source, start, end in runs for at, piece in pieces[source].items() if start <= at < end]
        x = parts[0] if len(parts) == 1 else rewrite.emit("concat", X=parts, axis=1)
        rebuilt[result(path[-1])] = _reordered(rewrite, path, x, order)
    for old, new in rebuilt.items():
        rewrite.replace(old, new)


@rule(traits.TRANSPOSE, "channel_shuffle", "shuffle_channel")
def write_shuffled_channels(op: Op, rewrite: Rewriter) -> None:
    """shuffle(act(conv(x, W))) -> act(conv(x, W with its outputs reordered))

    So goes any transpose between reshapes that moves only channels. The last reshape stays.
    """
    if op.type not in traits.TRANSPOSE:
        shuffle = _shuffle(result(op))
        if shuffle and (y := _written_in_order(rewrite, *shuffle)):
            rewrite.replace(result(op), y)
        return
    first, last = made_by(op.input("X"), "reshape2"), result(op).sole_reader
    if not first or not last or last.type != "reshape2" or not (result(first).sole_reader and result(first).type.shape):
        return
    x, shape = first.input("X"), attr(last, "shape")
    order = _channel_order(x, op) if _is_image(x) and last.block is op.block and not has_overrides(last) else None
    # A 0 copies a dim of the operand, so it must mean the same for the image.
    if order is None or 0 in shape[1:] or (0 in shape and x.type.dims[0] != result(op).type.dims[0]):
        return
    rewrite.insert_before(last)
    if y := _written_in_order(rewrite, x, order):
        rewrite.update(last, X=y)


def _written_in_order(rewrite: Rewriter, x: Value, order: Array) -> Value | None:
    """Plan `x` with its channels in another order, if a convolution computes it for one reader."""
    activation = made_by(x, traits.ACTIVATION)
    layer = Layer.ending_at(activation.input("X") if activation else x)
    if not layer or not (x.sole_reader and layer.output.sole_reader and _is_dense(layer.linear)):
        return None
    if layer.linear.op.block is not x.sole_reader.block:
        return None
    bias = np.broadcast_to(layer.bias(rewrite), len(order))[order]
    y = layer.linear.rebuild(rewrite, layer.linear.input, layer.linear.kernel(rewrite)[:, order], bias)
    return result(rewrite.clone(activation, X=y)) if activation else y


def _channel_order(x: Value, transpose: Op) -> Array | None:
    """The channel of the image `x` that comes to each place, if a transpose of its reshape moves only channels."""
    dims, axes = (
        transpose.input("X").type.dims,
        [axis % len(attr(transpose, "axis")) for axis in attr(transpose, "axis")],
    )
    end = len(dims) - 2
    if end < 3 or dims[end:] != x.type.dims[2:] or not all(isinstance(size, int) for size in dims[1:end]):
        return None
    factors = [int(size) for size in dims[1:end]]
    moved = [axis for axis in axes if dims[axis] != 1]
    kept = sorted(moved)
    if np.prod(factors) != x.type.dims[1] or any(
        a != b and not (0 < a < end and 0 < b < end) for a, b in zip(moved, kept)
    ):
        return None
    channels = np.arange(np.prod(factors)).reshape(factors)
    return channels.transpose([axis - 1 for axis in axes if 0 < axis < end]).ravel()


def _shuffle(value: Value) -> tuple[Value, Array] | None:
    """The image that `value` is a shuffle of, and the channel that comes to each place."""
    if op := made_by(value, "channel_shuffle", "shuffle_channel"):
        if is_channels_last(op) or not _is_image(op.input("X")):
            return None
        groups = attr(op, "groups" if op.type == "channel_shuffle" else "group")
        return op.input("X"), np.arange(int(value.type.dims[1])).reshape(groups, -1).T.ravel()
    last = made_by(value, "reshape2")
    transpose = last and made_by(last.input("X"), traits.TRANSPOSE)
    first = transpose and made_by(transpose.input("X"), "reshape2")
    if not first or not transpose or not (result(first).sole_reader and result(transpose).sole_reader):
        return None
    x = first.input("X")
    is_alike = result(first).type.shape and _is_image(x) and _is_image(value) and x.type.dims[1:] == value.type.dims[1:]
    order = _channel_order(x, transpose) if is_alike else None
    return None if order is None else (x, order)


def _is_image(value: Value) -> bool:
    shape = value.type.shape or ()
    return len(shape) == 4 and isinstance(shape[1], int) and not value.type.lod and not value.is_state


def _moved_from(value: Value) -> list[Value]:
    """The images whose channels `value` only picks or rearranges."""
    if not _is_image(value):
        return []
    if shuffle := _shuffle(value):
        return [shuffle[0]]
    op = made_by(value, "concat", "split", "slice")
    if op is None or has_overrides(op) or not all(map(_is_image, op.reads + op.writes)):
        return []
    axes = attr(op, "axes") if op.type == "slice" else [attr(op, "axis")]
    return op.reads if axes in ([1], [-3]) else []


def _channels(value: Value, known: dict[Value, list[Channel]]) -> list[Channel]:
    """Where each channel of `value` was computed."""
    if value not in known:
        op, count = value.producer, int(value.type.dims[1])
        channels = [channel for source in _moved_from(value) for channel in _channels(source, known)]
        if op is None or not channels:
            channels = [(value, index) for index in range(count)]
        elif shuffle := _shuffle(value):
            channels = [channels[index] for index in shuffle[1]]
        elif op.type == "slice":
            channels = channels[attr(op, "starts")[0] : attr(op, "ends")[0]]
        elif op.type == "split":
            start = sum(int(part.type.dims[1]) for part in op.writes[: op.writes.index(value)])
            channels = channels[start : start + count]
        known[value] = channels
    return known[value]


def _is_dense(linear: Linear) -> bool:
    return linear.op.type in traits.CONVOLUTION and linear.groups == 1 and linear.output_axis == 1


def _path_to_dense(op: Op) -> list[Op]:
    """The depthwise convolutions and activations from `op` on, and the dense convolution that ends them."""
    path: list[Op] = []
    following: Op | None = op
    while following and following.block is op.block:
        path.append(following)
        layer = Layer.starting_at(following)
        if layer and _is_dense(layer.linear):
            return path
        if layer and following.type in traits.CONVOLUTION and layer.linear.output_axis == 1:
            if layer.linear.weight.type.dims[:2] != (layer.linear.groups, 1):
                break
            following = layer.output.sole_reader
        elif following.type in traits.ACTIVATION:
            following = result(following).sole_reader
        else:
            break
    return []


def _readers_of_moved(shuffled: Value) -> tuple[list[Value], list[list[Op]]] | None:
    """All that is moved from `shuffled`, and the paths that read it, in order. None if anything else needs it."""
    moved, paths = [shuffled], []
    for value in moved:
        if value.is_output or len(moved) > _MOST_MOVES or any(op.block is not shuffled.block for op in value.readers):
            return None
        for op in value.readers:
            if op.type in traits.CONVOLUTION and (path := _path_to_dense(op)):
                paths.append(path)
            elif op.type != "shape":
                written = _shuffled_by(op) if op.type == "reshape2" else op.writes
                if not (written and all(value in _moved_from(each) for each in written)):
                    return None
                moved += [each for each in written if each not in moved]
    return moved, sorted(paths, key=lambda path: path[-1].position)


def _shuffled_by(reshape: Op) -> list[Value]:
    transpose = result(reshape).sole_reader
    last = result(transpose).sole_reader if transpose and transpose.type in traits.TRANSPOSE else None
    return [result(last)] if last and last.type == "reshape2" else []


def _in_runs(channels: list[Channel]) -> tuple[Array, list[Run]]:
    """The order that brings each source's channels together, and the runs that they then form."""
    sources = list(dict.fromkeys(source for source, _ in channels))
    order = sorted(range(len(channels)), key=lambda at: (sources.index(channels[at][0]), channels[at][1]))
    runs: list[Run] = []
    for source, index in (channels[at] for at in order):
        is_next = runs and runs[-1][0] is source and runs[-1][2] == index
        runs.append((source, runs.pop()[1] if is_next else index, index + 1))
    return np.array(order), runs


def _pieces(rewrite: Rewriter, x: Value, cuts: list[int]) -> dict[int, Value]:
    """The parts of `x` between the cuts, by their first channel."""
    if len(cuts) == 2:
        return {0: x}
    split = rewrite.emit_op("split", {"X": x, "axis": 1, "sections": list(np.diff(cuts))}, {"Out": len(cuts) - 1})
    return dict(zip(cuts, split.writes))


def _reordered(rewrite: Rewriter, path: list[Op], x: Value, order: Array) -> Value:
    """Plan the ops of a path again, for an input whose channels are in another order."""
    for op in path[:-1]:
        if layer := Layer.starting_at(op):
            bias = np.broadcast_to(layer.bias(rewrite), len(order))[order]
            x = layer.linear.rebuild(rewrite, x, layer.linear.kernel(rewrite)[order], bias)
        else:
            x = result(rewrite.clone(op, X=x))
    dense = Linear(path[-1])
    return dense.rebuild(rewrite, x, dense.kernel(rewrite)[:, :, order], np.zeros(1))
