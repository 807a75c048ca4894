"""Matrix products."""

from typing import Any, NamedTuple

import numpy as np

from ..ir import Array, Op, Shape
from ..ir.dims import product
from .activation import relu
from .common import shape_of_rank, shaped
from .context import ExecutionContext, OpContext, UnsupportedError
from .elementwise import broadcast_shape
from .registry import OpInfo, get, register
from .traits import MATMUL, PRODUCT

_FC_PADDING = 4  # The rows and columns that `padding_weights` adds.


class Factors(NamedTuple):
    """The input slots of a product or a convolution."""

    input: str
    weight: str
    bias: str | None = None


def factor_slots(op: Op) -> Factors:
    return Factors("X", "Y", "Input") if op.type == "addmm" else Factors(*get(op.type).inputs)


def product_scales(op: Op) -> tuple[float, float]:
    """The numbers by which a product of any kind multiplies its matrix product and its bias."""
    return op.attrs.get("Alpha" if op.type == "addmm" else "alpha", 1.0), op.attrs.get("Beta", 1.0)


def transposes(op: Op) -> tuple[bool, bool]:
    """Whether a matmul of any kind transposes X, and whether it transposes Y."""
    x, y = ("transpose_X", "transpose_Y") if op.type == "matmul" else ("trans_x", "trans_y")
    return bool(op.attrs.get(x)), bool(op.attrs.get(y))


def _product_shape(ctx: OpContext) -> Shape:
    x, y = (
        (*shape[:-2], shape[-1], shape[-2]) if transposed and len(shape) > 1 else shape
        for shape, transposed in zip((ctx.shape("X"), ctx.shape("Y")), transposes(ctx.op))
    )
    ctx.agree([x[-1], y[-2:][0]])
    return (*broadcast_shape(x[:-2], y[:-2]), *x[-2:-1], *(y[-1:] if len(y) > 1 else ()))


def _matmul(ctx: ExecutionContext) -> Array:
    x, y = (
        data.swapaxes(-1, -2) if transposed and data.ndim > 1 else data
        for data, transposed in zip((ctx.input("X"), ctx.input("Y")), transposes(ctx.op))
    )
    # One large product is faster than a stack of small ones.
    out = _multiply(x.reshape(product(x.shape[:-1]), x.shape[-1]) if y.ndim == 2 else x, y)
    alpha = ctx.op.attrs.get("alpha", 1)
    return np.asarray(out if alpha == 1 else out * alpha, x.dtype).reshape(_product_shape(ctx))


def _multiply(x: Array, y: Array) -> Any:
    return np.matmul(x, y, casting="no")


def _as_matrix(data: Array, row_axes: int) -> Array:
    return data.reshape(product(data.shape[:row_axes]), product(data.shape[row_axes:]))


def _mul_shape(ctx: OpContext) -> Shape:
    x, y, x_rows, y_rows = ctx.shape("X"), ctx.shape("Y"), ctx.attr("x_num_col_dims"), ctx.attr("y_num_col_dims")
    ctx.agree([product(x[x_rows:]), product(y[:y_rows])])
    return (*x[:x_rows], *y[y_rows:])


def _mul(ctx: ExecutionContext) -> Any:
    x, y = (
        _as_matrix(ctx.input("X"), ctx.attr("x_num_col_dims")),
        _as_matrix(ctx.input("Y"), ctx.attr("y_num_col_dims")),
    )
    return _multiply(x, y).reshape(_mul_shape(ctx))


def _fc_shape(ctx: OpContext) -> Shape:
    shape, row_axes = ctx.shape("Input"), ctx.attr("in_num_col_dims")
    if not 0 < row_axes < len(shape):
        raise ValueError(f"in_num_col_dims is {row_axes} for an input of rank {len(shape)}")
    inputs, outputs = (size - _FC_PADDING * ctx.attr("padding_weights") for size in shape_of_rank(ctx, "W", 2))
    ctx.agree([product(shape[row_axes:]), inputs])
    return (*shape[:row_axes], outputs)


def _fc(ctx: ExecutionContext) -> Any:
    weight, activation = ctx.input("W"), ctx.attr("activation_type")
    if activation not in ("", "relu"):
        raise UnsupportedError(f"only oneDNN's fc applies {activation}")
    if ctx.attr("padding_weights"):
        weight = weight[:-_FC_PADDING, :-_FC_PADDING]
    out = _multiply(_as_matrix(ctx.input("Input"), ctx.attr("in_num_col_dims")), weight)
    if ctx.has_input("Bias"):
        out += ctx.input("Bias").reshape(weight.shape[1])
    return (relu(out) if activation else out).reshape(_fc_shape(ctx))


def _addmm(ctx: ExecutionContext) -> Any:
    return ctx.attr("Alpha") * _multiply(ctx.input("X"), ctx.input("Y")) + ctx.attr("Beta") * ctx.input("Input")


register(
    OpInfo(
        "addmm",
        ("Input", "X", "Y"),
        ("Out",),
        {"Alpha": 1.0, "Beta": 1.0},
        infer=shaped(_product_shape),
        kernel=_addmm,
        traits=(PRODUCT,),
        lod_from="Input",
    )
)
_MATMULS: dict[str, dict[str, Any]] = {
    "matmul": {"transpose_X": False, "transpose_Y": False, "alpha": 1.0},
    "matmul_v2": {"trans_x": False, "trans_y": False},
    "bmm": {},
}
for _type, _attrs in _MATMULS.items():
    register(
        OpInfo(
            _type,
            ("X", "Y"),
            ("Out",),
            _attrs,
            infer=shaped(_product_shape),
            kernel=_matmul,
            lod_from="X",
            traits=(MATMUL,),
        )
    )
register(
    OpInfo(
        "mul",
        ("X", "Y"),
        ("Out",),
        {"x_num_col_dims": 1, "y_num_col_dims": 1},
        infer=shaped(_mul_shape),
        kernel=_mul,
        traits=(PRODUCT,),
        lod_from="X",
    )
)
register(
    OpInfo(
        "fc",
        ("Input", "W", "Bias"),
        ("Out",),
        {"in_num_col_dims": 1, "activation_type": "", "padding_weights": False},
        infer=shaped(_fc_shape, "Input"),
        kernel=_fc,
        traits=(PRODUCT,),
        lod_from="Input",
    )
)
