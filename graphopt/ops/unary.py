"""Ops that copy, convert or rescale one tensor of any dtype."""

from typing import Any

import numpy as np

from ..ir import DTYPES, Array, Op, TensorType
from .accessors import attr, has_overrides
from .common import computable_dtype, like
from .content import with_content
from .context import ExecutionContext, ShapeContext, UnsupportedError
from .registry import Computed, Inferred, OpInfo, register, single_inplace
from .traits import POINTWISE

GUARD_NAME = "graphopt.guard"  # The start of the name of a guard's result.
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


def _operand(ctx: ExecutionContext, name: str) -> Any:
    """A scalar from a slot or else an attribute, in X's dtype: for integers, Paddle drops the fraction."""
    slot = ctx.info.overriding_slot(ctx.op, name)
    number = ctx.input(slot).item() if slot else ctx.attr(name)
    dtype = ctx.input("X").dtype
    if dtype.kind in "iu":
        number = min(max(number, np.iinfo(dtype).min), np.iinfo(dtype).max)
    return dtype.type(number)


def _assign(ctx: ExecutionContext) -> Computed:
    source, target = ctx.op.input("X"), ctx.op.output("Out")
    if source.kind != "array":
        return ctx.tensor("X")
    elements = dict(ctx.variable(source))
    ctx.variable(target).clear()
    ctx.variable(target).update(elements)
    return {}


def _infer_cast(ctx: ShapeContext) -> TensorType:
    x = ctx.input("X")
    return with_content(TensorType(DTYPES[ctx.attr("out_dtype")], x.shape), x.content)


def _cast(ctx: ExecutionContext) -> Array:
    return ctx.input("X").astype(computable_dtype(ctx.attr("out_dtype")), copy=False)


def scale_and_shift(op: Op, scale: Any = None, bias: Any = None) -> tuple[Any, Any]:
    """A `scale` op as x * scale + shift. Pass `scale` or `bias` where a tensor overrides the attribute."""
    scale, bias = attr(op, "scale") if scale is None else scale, attr(op, "bias") if bias is None else bias
    return scale, bias if attr(op, "bias_after_scale") else bias * scale


def marks_output(op: Op) -> bool:
    """Whether `op` is the `scale` that Paddle's exporter puts before a fetch.

    `paddle.jit.load` deletes it, whatever its attributes, and returns its input. So it must stay just as it is.
    """
    return op.type == "scale" and any(v.name.startswith("save_infer_model/scale_") and v.is_output for v in op.writes)


def is_guard(op: Op) -> bool:
    """Whether `op` is a copy that graphopt put between or beside two ops, to keep a runtime from fusing them."""
    copies = [value for value in op.writes if value.name.startswith(GUARD_NAME)]
    return bool(copies) and (any(copy.reader_count for copy in copies) or op.reads[0].reader_count > 1)


def _infer_scale(ctx: ShapeContext) -> TensorType:
    x = ctx.input("X")
    type = TensorType(x.dtype, x.shape)
    if x.content is None or has_overrides(ctx.op):
        return type
    scale, shift = scale_and_shift(ctx.op, int(ctx.attr("scale")), int(ctx.attr("bias")))
    return with_content(type, (element * scale + shift for element in x.content))


def _scale(ctx: ExecutionContext) -> Any:
    x, scale, bias = ctx.input("X"), _operand(ctx, "scale"), _operand(ctx, "bias")
    # The order of the two steps shows in the rounding, so this cannot use `scale_and_shift`.
    return x * scale + bias if ctx.attr("bias_after_scale") else (x + bias) * scale


def _clip(ctx: ExecutionContext) -> Any:
    low, high = _operand(ctx, "min"), _operand(ctx, "max")
    if low > high:
        raise ValueError(f"min {low} is above max {high}")
    return ctx.input("X").clip(low, high)


def _pow(ctx: ExecutionContext) -> Any:
    if ctx.input("X").dtype.kind != "f":
        raise UnsupportedError("no kernel for pow of integers")
    return ctx.input("X") ** _operand(ctx, "factor")


def _is_inference_dropout(op: Op) -> bool:
    return bool(attr(op, "is_test"))


def dropout_factor(op: Op) -> float:
    """What a dropout multiplies by at inference."""
    return 1.0 if attr(op, "dropout_implementation") == "upscale_in_train" else 1.0 - attr(op, "dropout_prob")


def _infer_dropout(ctx: ShapeContext) -> Inferred:
    x = ctx.input("X")
    mask_shape = (0,) if _is_inference_dropout(ctx.op) else x.shape
    return {"Out": TensorType(x.dtype, x.shape), "Mask": TensorType("uint8", mask_shape)}


def _dropout(ctx: ExecutionContext) -> Any:
    if not _is_inference_dropout(ctx.op):
        raise UnsupportedError("dropout is random in training")
    x = ctx.input("X")
    return x * x.dtype.type(dropout_factor(ctx.op))


register(
    OpInfo(
        "assign",
        ("X",),
        ("Out",),
        infer=lambda ctx: ctx.element_type("X"),
        kernel=_assign,
        pure=lambda op: not is_guard(op),
        may_alias=True,
        identity=lambda op: op.input("X").kind == "tensor",
    )
)
register(
    OpInfo(
        "cast",
        ("X",),
        ("Out",),
        {"in_dtype": 5, "out_dtype": 5},
        infer=_infer_cast,
        kernel=_cast,
        traits=(POINTWISE,),
        identity=lambda op: op.input("X").type.dtype == DTYPES.get(attr(op, "out_dtype"), ""),
        lod_from="X",
    )
)
register(
    OpInfo(
        "scale",
        ("X", "ScaleTensor", "BiasTensor"),
        ("Out",),
        {"scale": 1.0, "bias": 0.0, "bias_after_scale": True},
        infer=_infer_scale,
        kernel=_scale,
        pure=lambda op: not marks_output(op),
        traits=(POINTWISE,),
        overrides={"scale": ("ScaleTensor",), "bias": ("BiasTensor",)},
        identity=lambda op: not has_overrides(op) and scale_and_shift(op) == (1, 0),
        lod_from="X",
        inplace=lambda op: () if marks_output(op) else single_inplace(op),
    )
)
register(
    OpInfo(
        "clip",
        ("X", "Min", "Max"),
        ("Out",),
        {"min": -_LARGEST_FLOAT, "max": _LARGEST_FLOAT},
        infer=like(),
        kernel=_clip,
        traits=(POINTWISE,),
        overrides={"min": ("Min",), "max": ("Max",)},
        lod_from="X",
    )
)
register(
    OpInfo(
        "pow",
        ("X", "FactorTensor"),
        ("Out",),
        {"factor": 1.0},
        infer=like(),
        kernel=_pow,
        traits=(POINTWISE,),
        overrides={"factor": ("FactorTensor",)},
        lod_from="X",
    )
)
register(
    OpInfo(
        "increment",
        ("X",),
        ("Out",),
        {"step": 1.0},
        infer=like(),
        kernel=lambda ctx: ctx.input("X") + _operand(ctx, "step"),
        lod_from="X",
    )
)
register(
    OpInfo(
        "dropout",
        ("X", "Seed"),
        ("Out", "Mask"),
        {
            "dropout_prob": 0.5,
            "is_test": False,
            "dropout_implementation": "downgrade_in_infer",
            "fix_seed": False,
            "seed": 0,
        },
        pure=lambda op: _is_inference_dropout(op) and not is_guard(op),
        infer=_infer_dropout,
        kernel=_dropout,
        traits=(POINTWISE,),
        identity=lambda op: _is_inference_dropout(op) and dropout_factor(op) == 1,
        lod_from="X",
        side_outputs=("Mask",),
        may_alias=True,
    )
)
