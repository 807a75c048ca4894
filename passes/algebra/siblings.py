"""Layers of one input are computed together where that saves calls, and apart where that saves a copy."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from graphopt.ir import Array, Op, Value
from graphopt.ops import attr, get, has_overrides, is_pure, result, traits
from graphopt.rewrite import Rewriter, rule

from ..common.layers import Layer
from ..common.linear import window_margins
from ..common.sizes import FEWEST_ELEMENTS, is_large

_BLOCK = 16  # oneDNN computes so many channels at once.
_MOST_PARTS = 4


class _Branch(NamedTuple):
    """A layer and the activation after it, if any, whose result one op reads."""

    layer: Layer
    activation: Op | None

    @staticmethod
    def ending_at(value: Value) -> _Branch | None:
        op = value.made_by(traits.ACTIVATION)
        activation = op if op and len(op.reads) == 1 and is_pure(op) else None
        layer, reader = Layer.ending_at(activation.reads[0] if activation else value), value.sole_reader
        if not (layer and reader and layer.output.sole_reader) or layer.linear.op.block is not reader.block:
            return None
        return _Branch(layer, activation)

    @property
    def width(self) -> int:
        return int(self.layer.output.type.dims[self.layer.linear.output_axis])

    def bias(self, rewrite: Rewriter) -> Array:
        return np.broadcast_to(self.layer.bias(rewrite), self.width)

    def rebuild(self, rewrite: Rewriter, kernel: Array, bias: Array) -> Value:
        y = self.layer.linear.rebuild(rewrite, self.layer.linear.input, kernel, bias)
        return result(rewrite.clone(self.activation, X=y)) if self.activation else y


@rule("concat", "stack")
def merge_joined_layers(join: Op, rewrite: Rewriter) -> None:
    """concat(f(x @ A), f(x @ B)) -> f(x @ [A, B]), as in a mixture of experts"""
    parts = join.inputs["X"]
    branches = [branch for part in parts if (branch := _Branch.ending_at(part))]
    if len(branches) < max(len(parts), 2) or has_overrides(join) or result(join).type.lod:
        return
    first = branches[0].layer.linear
    if attr(join, "axis") % result(join).type.rank != first.output_axis or first.groups > 1:
        return
    if (join.type == "stack" and first.is_convolution) or not all(
        _are_alike(branches[0], other) for other in branches[1:]
    ):
        return
    y = _joined(rewrite, branches)
    if join.type == "stack":
        y = rewrite.emit("reshape2", X=y, shape=[*[0] * first.output_axis, len(parts), branches[0].width])
    rewrite.replace(result(join), y)


@rule("conv2d")
def merge_sibling_convolutions(op: Op, rewrite: Rewriter) -> None:
    """relu(conv(x, A)), relu(conv(x, B)) -> slices of relu(conv(x, [A, B]))

    Channels are computed in blocks, so two heads of 24 cost 64 apart and 48 together.
    """
    readers = op.input("Input").readers if op.input("Input").reader_count == 2 else []
    if not readers or not rewrite.target.has_onednn or op is not min(readers, key=lambda each: each.position):
        return
    layers = [layer for reader in readers if reader.block is op.block and (layer := Layer.starting_at(reader))]
    layers.sort(key=lambda layer: layer.linear.op.position)
    relus = [relu for layer in layers if (relu := layer.output.sole_reader) and relu.type == "relu"]
    if len(relus) != 2 or any(relu.block is not op.block or result(relu).is_state for relu in relus):
        return
    branches, first = list(map(_Branch, layers, relus)), layers[0].linear
    if first.groups != 1 or first.output_axis != 1 or first.weight.type.dims[2:] == (1, 1) or not _are_alike(*branches):
        return
    widths = [branch.width for branch in branches]
    if _blocks([sum(widths)]) > 0.8 * _blocks(widths):
        return
    both = _joined(rewrite, branches)
    for relu, (start, end) in zip(relus, _bounds(widths)):  # `split` refuses an empty batch.
        part = rewrite.emit("slice", Input=both, axes=[1], starts=[start], ends=[end], infer_flags=[1])
        rewrite.replace(result(relu), part)


@rule("split")
def compute_parts_apart(split: Op, rewrite: Rewriter) -> None:
    """split(f(x @ [A, B])) -> f(x @ A), f(x @ B). That saves a copy, and lets each part fuse with what follows."""
    whole, parts = split.input("X"), split.outputs["Out"]
    branch = _Branch.ending_at(whole)
    if not branch or has_overrides(split) or len(parts) > _MOST_PARTS or not rewrite.target.has_onednn:
        return
    linear = branch.layer.linear
    # A matrix may hold the gates of a recurrent cell, which another pass looks for.
    if whole.type.rank < 3 or attr(split, "axis") % whole.type.rank != linear.output_axis or linear.groups > 1:
        return
    widths = [int(part.type.dims[linear.output_axis]) for part in parts]
    if _blocks(widths) > _blocks([branch.width]) or not all(is_large(p, rewrite, 4 * FEWEST_ELEMENTS) for p in parts):
        return
    if linear.is_convolution and not rewrite.target.has_channels_innermost(linear.input):
        return  # Each part would convert the input again.
    kernel, bias = linear.kernel(rewrite), branch.bias(rewrite)
    for part, (start, end) in zip(parts, _bounds(widths)):
        rewrite.replace(part, branch.rebuild(rewrite, kernel[:, start:end], bias[start:end]))


def _are_alike(first: _Branch, second: _Branch) -> bool:
    """Whether only their weights and widths differ."""
    a, b = first.layer.linear, second.layer.linear
    if (a.input, a.op.type, a.gain, a.output_axis) != (b.input, b.op.type, b.gain, b.output_axis):
        return False
    is_centred = a.weight.type.dims[2:] == b.weight.type.dims[2:] and window_margins(a, b) in ([], [(0, 0), (0, 0)])
    return is_centred and _function(first.activation) == _function(second.activation)


def _function(activation: Op | None) -> object:
    return activation and (activation.type, [attr(activation, name) for name in get(activation.type).attrs])


def _joined(rewrite: Rewriter, branches: list[_Branch]) -> Value:
    kernel = np.concatenate([branch.layer.linear.kernel(rewrite) for branch in branches], 1)
    bias = np.concatenate([branch.bias(rewrite) for branch in branches])
    return branches[0].rebuild(rewrite, kernel, bias)


def _blocks(widths: list[int]) -> int:
    return sum(math.ceil(width / _BLOCK) for width in widths)


def _bounds(widths: list[int]) -> list[tuple[int, int]]:
    return list(itertools.pairwise(itertools.accumulate(widths, initial=0)))
