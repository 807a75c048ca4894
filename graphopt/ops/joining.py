"""Ops that join tensors along an axis, or cut one into several."""

import itertools
from collections.abc import Callable

import numpy as np

from ..ir import Array, Lod, Shape, Tensor, TensorType, UndecidableError
from ..ir.dims import unknown_dim
from .common import as_size, has_one_tensor, positive_axis, replace_axis
from .content import can_have_content, content_array, with_content
from .context import ExecutionContext, OpContext, ShapeContext
from .registry import Computed, Inferred, OpInfo, register
from .traits import ROWWISE, UNSTACK


def _concat_axis(ctx: OpContext, rank: int) -> int:
    return positive_axis(ctx.single_int("axis"), rank)


def _infer_concat(ctx: ShapeContext) -> TensorType:
    parts = ctx.inputs("X")
    first = next((part for part in parts if part.shape is not None), None)
    if first is None:
        return TensorType(parts[0].dtype, lod=parts[0].lod)
    axis = _concat_axis(ctx, first.rank)
    shapes = [part.shape or replace_axis(first.dims, axis, unknown_dim()) for part in parts]
    columns = enumerate(zip(*shapes, strict=True))
    shape = tuple(sum(dims) if index == axis else ctx.agree(dims) for index, dims in columns)
    lod = tuple(map(sum, zip(*(part.lod for part in parts)))) if axis == 0 else parts[0].lod
    type = TensorType(first.dtype, shape, lod)
    if can_have_content(type) and all(map(can_have_content, parts)):
        return with_content(type, np.concatenate([content_array(part) for part in parts], axis).flat)
    return type


def _joined_lod(lods: list[Lod]) -> Lod:
    def joined(levels: tuple[tuple[int, ...], ...]) -> tuple[int, ...]:
        lengths = (end - start for offsets in levels for start, end in itertools.pairwise(offsets))
        return tuple(itertools.accumulate(lengths, initial=0))

    return tuple(map(joined, zip(*lods)))


def _concat(ctx: ExecutionContext) -> Tensor:
    parts = ctx.tensors("X")
    axis = _concat_axis(ctx, parts[0].data.ndim)
    data = np.concatenate([part.data for part in parts], axis, casting="no")
    return Tensor(data, _joined_lod([part.lod for part in parts]) if axis == 0 else parts[0].lod)


def _infer_stack(ctx: ShapeContext) -> TensorType:
    parts = ctx.inputs("X")
    shapes = [part.shape for part in parts if part.shape is not None]
    if not shapes:
        return TensorType(parts[0].dtype)
    shape = tuple(map(ctx.agree, zip(*shapes, strict=True)))
    axis = positive_axis(ctx.attr("axis"), len(shape) + 1)
    type = TensorType(parts[0].dtype, (*shape[:axis], len(parts), *shape[axis:]))
    if can_have_content(type) and all(map(can_have_content, parts)):
        return with_content(type, np.stack([content_array(part) for part in parts], axis).flat)
    return type


def _stack(ctx: ExecutionContext) -> Array:
    return np.stack(ctx.inputs("X"), ctx.attr("axis"), casting="no")


def _sections(ctx: OpContext) -> tuple[int, Shape]:
    """The axis of a split, and the size of each part along it."""
    shape = ctx.shape("X")
    axis = _concat_axis(ctx, len(shape))
    if count := ctx.attr("num"):
        sizes = (shape[axis] // count,) * count
    else:
        given = tuple(map(as_size, ctx.int_list("sections")))
        sizes = tuple(shape[axis] - sum(given) - 1 if size == -1 else size for size in given)
    ctx.agree([shape[axis], sum(sizes)])
    return axis, sizes


def _split_types(ctx: ShapeContext) -> list[TensorType]:
    x, (axis, sizes) = ctx.input("X"), _sections(ctx)
    types = [TensorType(x.dtype, replace_axis(x.dims, axis, size), x.lod if axis else ()) for size in sizes]
    if x.content and all(isinstance(size, int) for size in sizes):
        return [with_content(type, part.flat) for type, part in zip(types, _cut(content_array(x), axis, sizes))]
    return types


def _cut(data: Array, axis: int, sizes: Shape) -> list[Array]:
    bounds = itertools.pairwise(itertools.accumulate(map(int, sizes), initial=0))
    return [data[(slice(None),) * axis + (slice(start, end),)] for start, end in bounds]


def _split(ctx: ExecutionContext) -> Computed:
    axis, sizes = _sections(ctx)
    return {"Out": [Tensor(part, ctx.lod("X") if axis else ()) for part in _cut(ctx.input("X"), axis, sizes)]}


def _unstacked_types(ctx: ShapeContext) -> list[TensorType]:
    x = ctx.input("X")
    shape = replace_axis(x.dims, positive_axis(ctx.attr("axis"), x.rank))
    return [TensorType(x.dtype, shape)] * ctx.output_count(ctx.info.outputs[0])


def _unstack(ctx: ExecutionContext) -> Computed:
    slot, parts = ctx.info.outputs[0], list(np.moveaxis(ctx.input("X"), ctx.attr("axis"), 0))
    ctx.agree([len(parts), ctx.output_count(slot)])
    return {slot: parts}


def _infer_parts(part_types: Callable[[ShapeContext], list[TensorType]]) -> Callable[[ShapeContext], Inferred]:
    def infer(ctx: ShapeContext) -> Inferred:
        slot = ctx.info.outputs[0]
        try:
            return {slot: part_types(ctx)}
        except UndecidableError:
            return {slot: [TensorType(ctx.input("X").dtype)] * ctx.output_count(slot)}

    return infer


register(
    OpInfo(
        "concat",
        ("X", "AxisTensor"),
        ("Out",),
        {"axis": 0},
        infer=_infer_concat,
        kernel=_concat,
        traits=(ROWWISE,),
        overrides={"axis": ("AxisTensor",)},
        axis_attr="axis",
        identity=has_one_tensor,
    )
)
register(
    OpInfo("stack", ("X",), ("Y",), {"axis": 0}, infer=_infer_stack, kernel=_stack, axis_attr="axis", lod_from="X")
)
# Paddle's kernel gives wrong numbers, or crashes, on a negative axis. A rule must count it from the front.
register(
    OpInfo(
        "split",
        ("X", "AxisTensor", "SectionsTensorList"),
        ("Out",),
        {"axis": 0, "num": 0, "sections": []},
        infer=_infer_parts(_split_types),
        kernel=_split,
        overrides={"axis": ("AxisTensor",), "sections": ("SectionsTensorList",)},
        axis_attr="axis",
    )
)
register(
    OpInfo(
        "unstack",
        ("X",),
        ("Y",),
        {"axis": 0, "num": 0},
        infer=_infer_parts(_unstacked_types),
        kernel=_unstack,
        traits=(UNSTACK,),
        axis_attr="axis",
    )
)
register(
    OpInfo(
        "unbind",
        ("X",),
        ("Out",),
        {"axis": 0},
        infer=_infer_parts(_unstacked_types),
        kernel=_unstack,
        traits=(UNSTACK,),
        axis_attr="axis",
        lod_from="X",
    )
)
