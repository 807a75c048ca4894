"""Paddle runs a 1-D convolution or pool as a 2-D one between `unsqueeze2` and `squeeze2`.

Each of those copies the tensor, takes it out of oneDNN's layout, and keeps the next op from being fused.
"""

from typing import Any

from graphopt.ir import Op, Value
from graphopt.ops import attr, explicit_paddings, has_overrides, is_channels_last, is_pure, result, traits
from graphopt.rewrite import Rewriter, is_understood, rule

from ..common.affine_maps import Step
from ..common.layers import Layer

_HEIGHT, _WIDTH = 2, 3
_MOST_OPS_BETWEEN = 32


@rule("unsqueeze2")
def keep_unit_axis(last: Op, rewrite: Rewriter) -> None:
    """unsqueeze(f(squeeze(a), squeeze(b))) -> f(a, b), where f treats all positions alike"""
    if _unit_axis(last) != _HEIGHT or not any(op.is_a(traits.CONVOLUTION, traits.TRANSPOSED_CONVOLUTION, "pool2d")
                                              for op in result(last).readers):  # fmt: skip
        return
    images: dict[Value, Value] = {}  # The 4-D form of each sequence.
    between: dict[Op, list[Value]] = {}
    pending = [last.input("X")]
    for value in pending:
        op = value.producer
        if image := _image_of(value, last):
            images[value] = image
        elif op is None or op.block is not last.block or len(between) == _MOST_OPS_BETWEEN:
            return
        elif op not in between:
            between[op] = _sequences_read(op)
            if not between[op]:
                return
            pending += between[op]
    if not any(value.made_by("squeeze2") for value in images):
        return
    for op in sorted(between, key=lambda op: op.position):
        rewrite.insert_before(op)
        changes: dict[str, Any] = {
            slot: [images.get(value, value) for value in values] for slot, values in op.inputs.items()
        }
        for old, new in zip(op.writes, rewrite.clone(op, **changes | _as_image_op(op, rewrite)).writes):
            if op.type == "split" or old is result(op):
                images[old] = new
                if old.is_output or any(reader is not last and reader not in between for reader in old.readers):
                    rewrite.replace(old, rewrite.emit("squeeze2", X=new, axes=[_HEIGHT]))
    rewrite.replace(result(last), images[last.input("X")])
    rewrite.absorb(*between)


@rule("squeeze2")
def squeeze_after_epilogue(squeeze: Op, rewrite: Rewriter) -> None:
    """f(squeeze(conv(x))) -> squeeze(f(conv(x))), where f is folded or fused into the convolution"""
    image, op = squeeze.input("X"), result(squeeze).sole_reader
    layer = Layer.ending_at(image) if image.sole_reader and _unit_axis(squeeze) == _HEIGHT else None
    if not layer or not op or op.block is not squeeze.block or _sequences_read(op) != [result(squeeze)]:
        return
    is_fused = op.type in rewrite.target.fused_activations and layer.linear.op.type in traits.CONVOLUTION
    if layer.linear.output_axis == 1 and (is_fused or op.type == "batch_norm"):
        rewrite.insert_before(op)
        y = result(rewrite.clone(op, X=image, **_as_image_op(op, rewrite)))
        rewrite.replace(result(op), rewrite.emit("squeeze2", X=y, axes=[_HEIGHT]))


@rule(traits.TRANSPOSED_CONVOLUTION)
def convolve_along_width(op: Op, rewrite: Rewriter) -> None:
    """A 1-D transposed convolution along the height -> along the width, where the other 1-D ops work"""
    layer = Layer.starting_at(op)
    first, last = op.input("Input").made_by("unsqueeze2"), layer and layer.output.sole_reader
    if not layer or not first or not last or last.type != "squeeze2" or not rewrite.target.has_onednn:
        return
    paddings, weight = explicit_paddings(op), layer.linear.weight
    if not _unit_axis(first) == _unit_axis(last) == _WIDTH or is_channels_last(op) or last.block is not op.block:
        return
    if paddings is None or has_overrides(op) or attr(op, "output_size") or weight.type.dims[_WIDTH] != 1:
        return
    (top, bottom), (left, right) = paddings
    y = result(
        rewrite.clone(
            op,
            Input=rewrite.emit("unsqueeze2", X=first.input("X"), axes=[_HEIGHT]),
            Filter=rewrite.weight(rewrite.constant(weight).swapaxes(_HEIGHT, _WIDTH), f"{weight.name}.turned"),
            paddings=[left, top] if (top, left) == (bottom, right) else [left, right, top, bottom],
            **{name: attr(op, name)[::-1] for name in ("strides", "dilations", "output_padding")},
        )
    )
    if layer.add:
        y = result(rewrite.clone(layer.add, X=y))
    rewrite.replace(result(last), rewrite.emit("squeeze2", X=y, axes=[_HEIGHT]))


def _unit_axis(op: Op) -> int | None:
    """The axis by which a squeeze or an unsqueeze leads between a sequence and an image."""
    if not op.is_a("squeeze2", "unsqueeze2") or not is_understood(op) or has_overrides(op) or op.input("X").type.lod:
        return None
    ranks = {len(value.type.shape or ()) for value in (op.input("X"), result(op))}
    return int(attr(op, "axes")[0]) % 4 if ranks == {3, 4} and len(attr(op, "axes")) == 1 else None


def _image_of(sequence: Value, last: Op) -> Value | None:
    """The 4-D form that `sequence` already has, ahead of all its other readers."""
    if sequence.is_state:
        return None
    if (squeeze := sequence.made_by("squeeze2")) and _unit_axis(squeeze) == _HEIGHT:
        return squeeze.input("X")
    first = min(sequence.readers, key=lambda op: op.position)
    is_image = first is not last and first.block is last.block and _unit_axis(first) == _HEIGHT
    return result(first) if is_image and not result(first).is_state else None


def _sequences_read(op: Op) -> list[Value]:
    """The operands that would gain the unit axis. Empty unless `op` can work on images as well."""
    if not is_understood(op) or not is_pure(op) or has_overrides(op) or any(value.is_state for value in op.writes):
        return []
    if step := Step.of(op):
        return [step.input] if step.axis in (None, 1) and not is_channels_last(op) else []
    if op.is_a(traits.ARITHMETIC, "sum"):  # Paddle's fused adds get broadcasts wrong.
        return op.reads if all(value.type.shape == result(op).type.shape for value in op.reads) else []
    if op.is_a("concat", "split"):
        return op.reads if attr(op, "axis") in (1, -2) else []
    return op.reads if op.type in traits.POINTWISE and len(op.reads) == 1 else []


def _as_image_op(op: Op, rewrite: Rewriter) -> dict[str, Any]:
    """What else changes when `op` reads images."""
    if op.is_a("concat", "split"):
        return {"axis": 1}
    if op.type == "batch_norm":
        return {"data_layout": "NCHW"}
    if op.type not in traits.ARITHMETIC:
        return {}
    step = Step.of(op)
    if step is None or step.axis is None:
        return {"axis": -1}
    slot = "Y" if op.input("X") is step.input else "X"
    channels = rewrite.constant(op.input(slot)).reshape(1, -1, 1, 1)
    return {slot: rewrite.weight(channels, f"{op.input(slot).name}.channels"), "axis": -1}
