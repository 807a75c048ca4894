"""Ops that read or write a box of a tensor."""

from typing import NamedTuple

import numpy as np

from ..ir import Array, Dim, Shape, Tensor, TensorType
from ..ir.dims import ceil_div, dim_max, dim_min, is_nonnegative, unknown_dim
from .common import decide, like, positive_axis
from .content import content_array, with_content
from .context import ExecutionContext, OpContext, ShapeContext, UnsupportedError
from .creation import LITERAL_ATTRS, literal_values
from .registry import OpInfo, register

TO_THE_END = 2**31 - 1  # The end of a slice that takes all the rest.


class _Cut(NamedTuple):
    """A slice along one axis, with Python's meaning."""

    start: Dim
    end: Dim
    step: Dim

    @property
    def is_static(self) -> bool:
        return all(isinstance(bound, int) for bound in self)

    @property
    def is_ambiguous(self) -> bool:
        """Backwards to -1 means "through the first element" to some versions of Paddle."""
        return self.end == -1 and isinstance(self.step, int) and self.step < 0

    def length(self, size: Dim) -> Dim:
        if self.is_static and isinstance(size, int) and not self.is_ambiguous:
            overshoots = self.step < 0 and self.end < -size  # Paddle 2.6 then stops short of the first element.
            return unknown_dim() if overshoots else len(range(size)[slice(*self)])
        start, end = _position(self.start, size), _position(self.end, size)
        if start is None or end is None or not isinstance(self.step, int) or self.step < 0:
            return unknown_dim()
        return ceil_div(end if start == 0 else dim_max(end - start, 0), self.step)


def _position(bound: Dim, size: Dim) -> Dim | None:
    """A bound counted from the front and clamped. None if it is not known which end it counts from."""
    if bound in (0, size):
        return bound
    if isinstance(bound, int) and bound < 0:
        return dim_max(size + bound, 0)
    if isinstance(bound, int) and bound >= TO_THE_END:
        return size
    return dim_min(bound, size) if is_nonnegative(bound) else None


def _dropped_axes(ctx: OpContext) -> list[int]:
    axes = ctx.attr("decrease_axes" if ctx.op.type == "set_value" else "decrease_axis")
    return [positive_axis(axis, len(ctx.shape("Input"))) for axis in axes]


def _cuts(ctx: OpContext) -> dict[int, _Cut]:
    axes = [positive_axis(axis, len(ctx.shape("Input"))) for axis in ctx.attr("axes")]
    step_attr = {"strided_slice": "strides", "set_value": "steps"}.get(ctx.op.type)
    steps = ctx.int_list(step_attr) if step_attr else (1,) * len(axes)
    cuts = {}
    for axis, start, end, step in zip(axes, ctx.int_list("starts"), ctx.int_list("ends"), steps, strict=True):
        is_last_element = (start, end) == (-1, 0) and axis in _dropped_axes(ctx)  # x[i] is written as x[i:i+1].
        cuts[axis] = _Cut(start, TO_THE_END if is_last_element else end, step)
    return cuts


def _sliced(ctx: OpContext) -> Shape:
    cuts, dropped = _cuts(ctx), _dropped_axes(ctx)
    kept = ((axis, size) for axis, size in enumerate(ctx.shape("Input")) if axis not in dropped)
    return tuple(cuts[axis].length(size) if axis in cuts else size for axis, size in kept)


def _box(ctx: OpContext, data: Array) -> Array:
    """The view of `data` that the op selects."""
    cuts, dropped = _cuts(ctx), _dropped_axes(ctx)
    if any(cut.is_ambiguous for cut in cuts.values()):
        raise UnsupportedError(f"versions of Paddle disagree on {ctx.op.type} backwards to -1")
    box = data[(*(slice(*cuts[axis]) if axis in cuts else slice(None) for axis in range(data.ndim)), ...)]
    return box.squeeze(tuple(dropped))


def _keeps_rows(ctx: OpContext) -> bool:
    """Whether Paddle passes the LoD on."""
    return ctx.op.type == "strided_slice" or 0 not in ctx.attr("axes")[:1]


def _infer_slice(ctx: ShapeContext) -> TensorType:
    source = ctx.input("Input")
    type = TensorType(source.dtype, decide(_sliced, ctx), source.lod if _keeps_rows(ctx) else ())
    if source.content and all(cut.is_static and not cut.is_ambiguous for cut in _cuts(ctx).values()):
        return with_content(type, _box(ctx, content_array(source)).flat)
    return type


def _slice(ctx: ExecutionContext) -> Tensor:
    return Tensor(_box(ctx, ctx.input("Input")), ctx.lod("Input") if _keeps_rows(ctx) else ())


def _set_value(ctx: ExecutionContext) -> Array:
    if ctx.attr("none_axes"):
        raise UnsupportedError("no kernel for set_value with new axes")
    result, value = ctx.input("Input").copy(), ctx.optional_input("ValueTensor")
    if value is None:
        value = np.array(literal_values(ctx.op), result.dtype).reshape(ctx.attr("shape"))
    _box(ctx, result)[...] = value
    return result


def _overrides(*names: str) -> dict[str, tuple[str, ...]]:
    return {name: (f"{name.title()}Tensor", f"{name.title()}TensorList") for name in names}


_BOUNDS = ("StartsTensor", "EndsTensor", "StartsTensorList", "EndsTensorList")
_SLICE = ("axes", "starts", "ends", "infer_flags", "decrease_axis")
_SET_VALUE = ("axes", "starts", "ends", "steps", "decrease_axes", "none_axes", "shape")
register(
    OpInfo(
        "slice",
        ("Input", *_BOUNDS),
        ("Out",),
        {name: [] for name in _SLICE},
        overrides=_overrides("starts", "ends"),
        infer=_infer_slice,
        kernel=_slice,
    )
)
register(
    OpInfo(
        "strided_slice",
        ("Input", *_BOUNDS, "StridesTensor", "StridesTensorList"),
        ("Out",),
        {name: [] for name in (*_SLICE, "strides")},
        overrides=_overrides("starts", "ends", "strides"),
        infer=_infer_slice,
        kernel=_slice,
    )
)
register(
    OpInfo(
        "set_value",
        ("Input", "ValueTensor", "StartsTensorList", "EndsTensorList", "StepsTensorList"),
        ("Out",),
        {"dtype": 5, **{name: [] for name in (*_SET_VALUE, *LITERAL_ATTRS)}},
        infer=like("Input"),
        kernel=_set_value,
        overrides={name: (f"{name.title()}TensorList",) for name in ("starts", "ends", "steps")},
    )
)
