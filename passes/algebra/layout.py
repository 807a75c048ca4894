"""Ops that only move data: two in a row become one, and zero padding joins the convolution behind it."""

from graphopt.ir import Op, Value
from graphopt.ops import attr, explicit_paddings, has_overrides, is_channels_last, result, traits
from graphopt.rewrite import Rewriter, rule

from ..common.fusions import require_no_faulty_fusion
from ..common.padding import image_padding, is_slow_with_padding
from ..common.reshapes import static_target


@rule(traits.TRANSPOSE)
def merge_transposes(second: Op, rewrite: Rewriter) -> None:
    """transpose(transpose(x)) -> transpose(x), or x"""
    first = second.input("X").made_by(traits.TRANSPOSE)
    if first is None or first.block is not second.block or first.input("X").type.lod:
        return
    x, inner = first.input("X"), attr(first, "axis")
    order = [inner[axis] % len(inner) for axis in attr(second, "axis")]
    if result(first).sole_reader or order == sorted(order):
        if x.made_by("reshape2"):
            require_no_faulty_fusion(x)
        rewrite.update(second, X=x, axis=order)


@rule(traits.VIEW)
def merge_reshapes(second: Op, rewrite: Rewriter) -> None:
    """reshape(reshape(x)) -> reshape(x), where attributes can say the final shape"""
    first = second.input("X").made_by(traits.VIEW)
    if first is None or first.block is not second.block or not result(first).sole_reader:
        return
    x, y = first.input("X"), result(second)
    # Other views accept an empty batch where a reshape does not, so one of the two must be a reshape already.
    reshapes = [op for op in (first, second) if "shape" in op.attrs]
    may_infer = any(-1 in attr(op, "shape") and not has_overrides(op) for op in reshapes)
    shape = static_target(x.type.dims, y.type.dims, may_infer=may_infer)
    if reshapes and shape and 0 not in y.type.dims and not (x.type.lod or y.type.lod):
        require_no_faulty_fusion(y)
        rewrite.replace(y, rewrite.emit("reshape2", X=x, shape=shape))


@rule("unsqueeze2", "reshape2")
def transpose_without_squeezing(last: Op, rewrite: Rewriter) -> None:
    """unsqueeze(transpose(squeeze(x))) -> transpose(x)"""
    transpose = last.input("X").made_by(traits.TRANSPOSE)
    squeeze = transpose and transpose.input("X").made_by("squeeze2")
    if not transpose or not squeeze or not (result(squeeze).sole_reader and result(transpose).sole_reader):
        return
    x, removed, dims = squeeze.input("X"), attr(squeeze, "axes"), result(transpose).type.dims
    added = [axis for axis in range(len(dims) + 1) if (*dims[:axis], 1, *dims[axis:]) == result(last).type.dims]
    if added and len(removed) == 1 and x.type.rank == len(dims) + 1 and not x.type.lod:
        unit = removed[0] % x.type.rank
        kept = [axis for axis in range(x.type.rank) if axis != unit]
        order = [kept[axis] for axis in attr(transpose, "axis")]
        order.insert(added[0], unit)
        if x.made_by("reshape2"):
            require_no_faulty_fusion(result(last), transposed=True)
        rewrite.replace(result(last), rewrite.emit("transpose2", X=x, axis=order))


@rule(traits.CONVOLUTION)
def fold_pad_into_convolution(conv: Op, rewrite: Rewriter) -> None:
    """conv(pad(x)) -> conv(x) with more padding"""
    padded = conv.input("Input")
    unsqueeze = padded.made_by("unsqueeze2") if padded.sole_reader else None  # That of a 1-D convolution
    if unsqueeze and (has_overrides(unsqueeze) or len(attr(unsqueeze, "axes")) != 1):
        return
    found = _zero_padding(unsqueeze.input("X") if unsqueeze else padded)
    own = explicit_paddings(conv)
    if found is None or own is None:
        return
    x, borders = found
    if unsqueeze:
        x = result(rewrite.clone(unsqueeze, X=x))
        borders.insert(attr(unsqueeze, "axes")[0] % 4, (0, 0))
    image = borders[1:3] if is_channels_last(conv) else borders[2:]
    if len(borders) == 4 and sum(map(sum, image)) == sum(map(sum, borders)) and min(map(min, borders)) >= 0:
        top, bottom, left, right = (a + b for pair in zip(own, image) for a, b in zip(*pair))
        if is_slow_with_padding(conv, [(top, bottom), (left, right)], rewrite):
            return rewrite.start_over()
        paddings = [top, left] if (top, left) == (bottom, right) else [top, bottom, left, right]
        rewrite.update(conv, Input=x, paddings=paddings, padding_algorithm="EXPLICIT")


def _zero_padding(padded: Value) -> tuple[Value, list[tuple[int, int]]] | None:
    """The tensor that `padded` surrounds with zeros, and the border on each of its axes."""
    found = image_padding(padded) if padded.sole_reader else None
    attrs = found.op.attrs if found else {}
    is_zero = attrs.get("mode", "constant") == "constant" and not (attrs.get("value") or attrs.get("pad_value"))
    return (found.image, found.borders) if found and is_zero else None
