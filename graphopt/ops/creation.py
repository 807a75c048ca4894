"""Ops that make a tensor from attributes and sizes."""

from typing import Any

import numpy as np

from ..ir import DTYPES, Array, Op, Shape, TensorType
from ..ir.dims import ceil_div, dim_max, unknown_dim
from .accessors import attr
from .common import ShapeRule, computable_dtype, decide, replace_axis
from .content import can_have_content, with_content
from .context import ExecutionContext, OpContext, ShapeContext, UnsupportedError
from .registry import OpInfo, never, register, slots
from .traits import FILL

_SHAPE_OVERRIDES = {"shape": ("ShapeTensor", "ShapeTensorList")}
_FILL = {"dtype": 5, "shape": [], "value": 0.0, "str_value": "", "force_cpu": False}
# Paddle 3 reads `values` or the others, depending on the op versions in the file, so a new op should have both.
LITERAL_ATTRS = ("bool_values", "fp32_values", "fp64_values", "int32_values", "int64_values", "values")


def fill_value(op: Op) -> float:
    """The number that a fill op's attributes give. The text wins, since `value` is only a float32."""
    text = op.attrs.get("str_value")
    if not text:
        number: float = 0.0 if op.type == "fill_zeros_like" else attr(op, "value")
        return number
    return float(text)  # Paddle reads even an integer as a double, and so rounds one past 2**53.


def literal_values(op: Op) -> list[Any]:
    """The elements that an op lists: by dtype before Paddle 3, and in `values` since."""
    return next((op.attrs[name] for name in LITERAL_ATTRS if op.attrs.get(name)), [])


def _given_shape(ctx: OpContext) -> Shape:
    return ctx.int_list("shape")


def _batch_like_shape(ctx: OpContext) -> Shape:
    axis, sequences = ctx.attr("input_dim_idx"), ctx.sequence_counts("Input")
    batch = sequences[-1] if sequences and axis == 0 else ctx.shape("Input")[axis]
    return replace_axis(tuple(ctx.attr("shape")), ctx.attr("output_dim_idx"), batch)


def _infer_given(ctx: ShapeContext) -> TensorType:
    return TensorType(DTYPES[ctx.attr("dtype")], decide(_given_shape, ctx))


def _fill(type: str, inputs: tuple[str, ...], rule: ShapeRule, **facts: Any) -> None:
    def infer(ctx: ShapeContext) -> TensorType:
        type = TensorType(DTYPES[ctx.attr("dtype")], decide(rule, ctx))
        if not can_have_content(type):
            return type
        element = ctx.input("ValueTensor").content if ctx.has_input("ValueTensor") else (int(fill_value(ctx.op)),)
        return with_content(type, element and element * int(type.size))

    def kernel(ctx: ExecutionContext) -> Array:
        number = ctx.input("ValueTensor").item() if ctx.has_input("ValueTensor") else fill_value(ctx.op)
        return np.full(rule(ctx), np.array(number).astype(computable_dtype(ctx.attr("dtype"))))

    register(OpInfo(type, inputs, ("Out",), infer=infer, kernel=kernel, traits=(FILL,), **facts))


def _infer_fill_like(ctx: ShapeContext) -> TensorType:
    x = ctx.input("X")
    return TensorType(DTYPES.get(ctx.op.attrs.get("dtype", -1), x.dtype), x.shape)


def _fill_like(ctx: ExecutionContext) -> Array:
    x, code = ctx.input("X"), ctx.op.attrs.get("dtype", -1)
    return np.full(x.shape, ctx.op.attrs.get("value", 0), x.dtype if code < 0 else computable_dtype(code))


def _infer_assign_value(ctx: ShapeContext) -> TensorType:
    return with_content(_infer_given(ctx), map(int, literal_values(ctx.op)))


def _assign_value(ctx: ExecutionContext) -> Array:
    dtype = computable_dtype(ctx.attr("dtype"))
    if dtype.startswith("complex"):
        raise UnsupportedError("no kernel for assign_value of complex numbers")
    return np.array(literal_values(ctx.op), dtype).reshape(ctx.attr("shape"))


def _infer_shape(ctx: ShapeContext) -> TensorType:
    shape = ctx.input("Input").shape
    return with_content(TensorType("int32", (unknown_dim() if shape is None else len(shape),)), shape)


def _infer_range(ctx: ShapeContext) -> TensorType:
    dtype = ctx.input("Start").dtype
    start, end, step = (ctx.input(slot).content for slot in ("Start", "End", "Step"))
    if not (start and end and step and isinstance(step[0], int)):
        return TensorType(dtype, (unknown_dim(),))
    span = end[0] - start[0] if step[0] > 0 else start[0] - end[0]
    count = dim_max(ceil_div(span, abs(step[0])), 0)
    type = TensorType(dtype, (count,))
    return with_content(type, (start[0] + i * step[0] for i in range(count))) if can_have_content(type) else type


def _range(ctx: ExecutionContext) -> Array:
    start, end, step = (ctx.input(slot).reshape(()) for slot in ("Start", "End", "Step"))
    count = int(np.ceil((end - start) / step) if start.dtype.kind == "f" else -((start - end) // step)) if step else -1
    if count < 0:
        raise ValueError(f"steps of {step} do not lead from {start} to {end}")
    steps = np.full(count, step, start.dtype)
    steps[:1] = start
    return steps.cumsum(dtype=start.dtype)  # Paddle adds step by step, which shows in floats.


_fill(
    "fill_constant",
    ("ShapeTensor", "ShapeTensorList", "ValueTensor"),
    _given_shape,
    attrs={**_FILL, "place_type": -1},
    overrides={**_SHAPE_OVERRIDES, "value": ("ValueTensor",)},
)
_fill(
    "fill_constant_batch_size_like",
    ("Input",),
    _batch_like_shape,
    attrs={**_FILL, "input_dim_idx": 0, "output_dim_idx": 0},
    no_need_buffer=slots("Input"),
)
for _type, _attrs in {"fill_any_like": {"value": 0.0, "dtype": -1}, "fill_zeros_like": {}}.items():
    register(
        OpInfo(
            _type,
            ("X",),
            ("Out",),
            _attrs,
            infer=_infer_fill_like,
            kernel=_fill_like,
            traits=(FILL,),
            lod_from="X",
            no_need_buffer=slots("X"),
        )
    )
register(
    OpInfo(
        "assign_value",
        (),
        ("Out",),
        {"dtype": 5, "shape": [], **{name: [] for name in LITERAL_ATTRS}},
        infer=_infer_assign_value,
        kernel=_assign_value,
    )
)
register(
    OpInfo(
        "shape",
        ("Input",),
        ("Out",),
        infer=_infer_shape,
        kernel=lambda ctx: np.array(ctx.shape("Input"), np.int32),
        no_need_buffer=slots("Input"),
    )
)
register(OpInfo("range", ("Start", "End", "Step"), ("Out",), infer=_infer_range, kernel=_range))
for _type, _attrs in {
    "uniform_random": {"min": -1.0, "max": 1.0, "diag_num": 0, "diag_step": 0, "diag_val": 1.0},
    "gaussian_random": {"mean": 0.0, "std": 1.0},
}.items():
    register(
        OpInfo(
            _type,
            ("ShapeTensor", "ShapeTensorList"),
            ("Out",),
            {"dtype": 5, "shape": [], "seed": 0, **_attrs},
            pure=never,
            overrides=_SHAPE_OVERRIDES,
            infer=_infer_given,
        )
    )
