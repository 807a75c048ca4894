"""Ops that give the same elements, in the same order, another shape."""

from typing import Any

from ..ir import Expr, Op, Shape, TensorType, UndecidableError
from ..ir.dims import product, unknown_dim
from .common import ShapeRule, as_size, decide, positive_axis, without_axes
from .content import with_content
from .context import OpContext, ShapeContext
from .registry import Inferred, OpInfo, register
from .traits import TRANSPOSE, VIEW


def shape_record(x: TensorType) -> TensorType:
    """The type of an XShape output, which holds no data and keeps X's shape for the gradient."""
    return TensorType(x.dtype, (0,) if x.shape is None else (0, *x.shape))


def _reshaped(ctx: OpContext) -> Shape:
    target = ctx.int_list("shape")
    try:
        shape = ctx.shape("X")
    except UndecidableError:
        return tuple(unknown_dim() if dim in (0, -1) else as_size(dim) for dim in target)
    if target.count(-1) > 1 or any(isinstance(dim, int) and dim < -1 for dim in target):
        raise ValueError(f"{list(target)} is not a shape")
    dims = [shape[axis] if dim == 0 else as_size(dim) for axis, dim in enumerate(target)]
    # Cancelling equal dims first keeps the formulas short.
    have, want = list(shape), [dim for dim in dims if dim != -1]
    for dim in list(want):
        if dim in have:
            have.remove(dim)
            want.remove(dim)
    if -1 in dims:
        dims[dims.index(-1)] = product(have) // product(want)
    elif 0 not in dims:
        ctx.agree([product(have), product(want)])
    return tuple(dims)


def _squeezed(ctx: OpContext) -> Shape:
    """An axis whose size is not 1 stays, so a symbolic size leaves the rank open."""
    shape = ctx.shape("X")
    axes = [positive_axis(axis, len(shape)) for axis in ctx.attr("axes")] or range(len(shape))
    squeezed = without_axes(
        shape, [a for a, dim in enumerate(shape) if a in axes and (dim == 1 or isinstance(dim, Expr))]
    )
    if any(isinstance(shape[axis], Expr) for axis in axes if shape) and not _must_have_rank(ctx.op, len(squeezed)):
        raise UndecidableError("rank")
    return squeezed


def _must_have_rank(op: Op, rank: int) -> bool:
    """Whether the program fails unless the result of `op` has this rank."""
    out = op.output("Out")
    return not out.is_state and any(
        reader.type in TRANSPOSE and reader.block is op.block and len(reader.attrs["axis"]) == rank
        for reader in out.readers
    )


def _unsqueezed(ctx: OpContext) -> Shape:
    dims = list(ctx.shape("X"))
    for axis in ctx.int_list("axes"):
        dims.insert(positive_axis(axis, len(dims) + 1), 1)
    return tuple(dims)


def _flattened_to_matrix(ctx: OpContext) -> Shape:
    shape, axis = ctx.shape("X"), ctx.attr("axis")
    return product(shape[:axis]), product(shape[axis:])


def _flattened_range(ctx: OpContext) -> Shape:
    shape = ctx.shape("X")
    first, last = (positive_axis(ctx.attr(name), len(shape)) for name in ("start_axis", "stop_axis"))
    if first > last:
        raise ValueError(f"start_axis {first} is after stop_axis {last}")
    return (*shape[:first], product(shape[first : last + 1]), *shape[last + 1 :])


def _view(type: str, rule: ShapeRule, attrs: dict[str, Any], *overrides: str) -> None:
    def infer(ctx: ShapeContext) -> Inferred:
        x = ctx.input("X")
        shape = decide(rule, ctx)
        return {"Out": with_content(TensorType(x.dtype, shape), x.content), "XShape": shape_record(x)}

    side = ("XShape",) if type.endswith(("2", "_range")) else ()
    register(
        OpInfo(
            type,
            ("X", *sorted(overrides)),
            ("Out", *side),
            attrs,
            infer=infer,
            kernel=lambda ctx: ctx.input("X").reshape(rule(ctx)),
            lod_from="X",
            lod_needs_same_rows=rule is not _reshaped,
            side_outputs=side,
            traits=(VIEW,),
            overrides={next(iter(attrs)): overrides} if overrides else {},
        )
    )


for _suffix in ("", "2"):
    _view("reshape" + _suffix, _reshaped, {"shape": []}, "ShapeTensor", "Shape")
    _view("squeeze" + _suffix, _squeezed, {"axes": []})
    _view("unsqueeze" + _suffix, _unsqueezed, {"axes": []}, "AxesTensorList", "AxesTensor")
    _view("flatten" + _suffix, _flattened_to_matrix, {"axis": 1})
_view("flatten_contiguous_range", _flattened_range, {"start_axis": 1, "stop_axis": 1})
