"""A tensor that is read only for its shape need not be kept, or even made, if the shape is known elsewhere."""

import numpy as np

from graphopt.ir import Dim, Op, Value
from graphopt.ops import attr, get, needs_data, result
from graphopt.rewrite import Rewriter, emit_literal, evaluate_op, rule

_LONGEST_SEARCH = 64  # values to look at, upstream of the one read
_LARGEST_FILL = 1 << 24  # elements


def _is_kept_for_shape(value: Value, op: Op) -> bool:
    """Whether, by the time `op` runs, nothing needs the data of `value` any more."""
    if value.keeps_name or value.block is not op.block:
        return False
    return not any(
        needs_data(reader, value) and (reader.block is not op.block or reader.position > op.position)
        for reader in value.readers
    )


def _stand_ins(value: Value, op: Op) -> list[Value]:
    """Tensors whose shape `op` could read at no cost: feeds, and those from which `value` was computed."""
    found, seen = [value], {value}
    for current in found:
        if current.producer and len(found) < _LONGEST_SEARCH:
            found += [source for source in current.producer.reads if source not in seen and not source.is_state]
            seen.update(current.producer.reads)
    fed = [source for source in op.block.graph.inputs if not source.is_state]
    if any(needs_data(reader, value) for reader in value.readers):
        return fed + [each for each in found[1:] if not each.persistable and not _is_kept_for_shape(each, op)]
    return fed + [each for each in found[1:] if not each.persistable]


def _find_axis(dim: Dim, value: Value, op: Op) -> tuple[Value, int] | None:
    for stand_in in _stand_ins(value, op):
        # With a LoD, some ops count sequences where they would count rows.
        if dim in (stand_in.type.shape or ()) and not stand_in.type.lod:
            return stand_in, stand_in.type.dims.index(dim)
    return None


@rule("shape", "fill_any_like", "fill_zeros_like", "fill_constant_batch_size_like")
def read_shape_elsewhere(op: Op, rewrite: Rewriter) -> None:
    """shape(y) -> shape(x), where x has the same shape and is there anyway"""
    slot = get(op.type).inputs[0]
    value = op.input(slot)
    if not _is_kept_for_shape(value, op):
        return
    type = value.type
    for stand_in in _stand_ins(value, op):
        same_dtype = op.type == "shape" or stand_in.type.dtype == type.dtype
        if same_dtype and (stand_in.type.shape, stand_in.type.lod) == (type.dims, type.lod):
            rewrite.update(op, **{slot: stand_in})
            return
    reads_one_dim = op.type == "fill_constant_batch_size_like" and not type.lod
    if reads_one_dim and (found := _find_axis(type.dims[attr(op, "input_dim_idx")], value, op)):
        rewrite.update(op, Input=found[0], input_dim_idx=found[1])


@rule("slice")
def read_dim_elsewhere(op: Op, rewrite: Rewriter) -> None:
    """shape(y)[i] -> shape(x)[j], where that dim is the same and x is there anyway"""
    shape, content = op.input("Input").made_by("shape"), result(op).type.content
    if shape is None or content is None or len(content) != 1 or len(op.reads) > 1:
        return
    value = shape.input("Input")
    found = None if value.keeps_name else _find_axis(content[0], value, shape)
    # An input is always the better source, as a second reader stands in the way of other rewrites.
    if found and (found[0].is_input or _is_kept_for_shape(value, shape)):
        stand_in, axis = found
        rewrite.update(op, Input=rewrite.emit("shape", Input=stand_in), starts=[axis], ends=[axis + 1])


@rule("shape", "slice", "fill_any_like", "fill_zeros_like", "fill_constant_batch_size_like")
def use_static_shape(op: Op, rewrite: Rewriter) -> None:
    """shape(y) -> a constant"""
    output = result(op)
    if op.type in ("shape", "slice"):
        content = output.type.content
        reads_shape = op.type == "shape" or op.input("Input").made_by("shape")
        if reads_shape and content is not None and all(isinstance(size, int) for size in content):
            rewrite.replace(output, emit_literal(rewrite, rewrite.constant(output)))
    elif isinstance(output.type.size, int) and not output.type.lod:
        # The data of its input does not matter, so the kernel can run on a stand-in that takes no memory.
        (source,) = op.reads
        stand_in = np.broadcast_to(np.zeros((), source.type.dtype), [int(size) for size in source.type.dims])
        if output.type.size < _LARGEST_FILL and (results := evaluate_op(op, {source: stand_in})):
            rewrite.replace(output, emit_literal(rewrite, results[output].data))


SHAPE_RULES = (use_static_shape, read_shape_elsewhere, read_dim_elsewhere)
