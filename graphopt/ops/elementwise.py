"""Ops that combine tensors element by element."""

import functools
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..ir import Array, Dim, Op, Shape, TensorType
from ..ir.dims import broadcast_dim, dim_max, dim_min, is_nonnegative, unknown_int
from .common import has_one_tensor, like
from .content import can_have_content, content_array, with_content
from .context import ExecutionContext, ShapeContext, UnsupportedError
from .registry import OpInfo, register, single_inplace
from .traits import ARITHMETIC, BINARY, COMMUTATIVE, COMPARISON, DISCONTINUOUS, Trait
from .unary import is_guard

_OnDims = Callable[[Dim, Dim], Dim]
# Only on X: oneDNN gives the result the layout of X, so over Y it can overwrite what it has yet to read.
_INPLACE = ("elementwise_add", "elementwise_sub", "elementwise_mul")


def broadcast_axis(op: Op) -> int:
    """The `axis` for `aligned_shapes`. An op without that attribute broadcasts as NumPy does."""
    return int(op.attrs.get("axis", -1))


def aligned_shapes(x_shape: Shape, y_shape: Shape, axis: int = -1) -> tuple[Shape, Shape]:
    """Both shapes at the result's rank. The shorter starts at `axis` of the longer; with -1 they end together."""
    gap = abs(len(x_shape) - len(y_shape))
    if x_shape == y_shape:
        return x_shape, y_shape
    start = axis if axis >= 0 else gap + axis + 1
    rank = max(len(x_shape), len(y_shape))

    def padded(shape: Shape) -> Shape:
        dims = (1,) * min(start, rank) + shape + (1,) * min(gap - start, rank)
        if start < 0 or any(dim != 1 for dim in dims[rank:]):
            raise ValueError(f"shapes {list(x_shape)} and {list(y_shape)} do not line up at axis {axis}")
        return dims[:rank]

    return (padded(x_shape), y_shape) if len(x_shape) < len(y_shape) else (x_shape, padded(y_shape))


def broadcast_shape(x_shape: Shape, y_shape: Shape, axis: int = -1) -> Shape:
    return tuple(map(broadcast_dim, *aligned_shapes(x_shape, y_shape, axis)))


def _aligned(x: Array, y: Array, op: Op) -> tuple[Array, Array]:
    x_shape, y_shape = aligned_shapes(x.shape, y.shape, broadcast_axis(op))
    return x.reshape(x_shape), y.reshape(y_shape)


def _binary(
    type: str,
    function: Callable[[Array, Array], Any],
    on_dims: _OnDims | None = None,
    traits: tuple[Trait, ...] = (BINARY,),
) -> None:
    """Register an op of X and Y. `on_dims` computes it on the elements of shape tensors."""
    is_arithmetic = type.startswith("elementwise_")

    def infer(ctx: ShapeContext) -> TensorType:
        x, y = ctx.input("X"), ctx.input("Y")
        dtypes = {x.dtype, y.dtype} - {None} if is_arithmetic else {"bool"}
        dtype = dtypes.pop() if len(dtypes) == 1 else None  # Paddle promotes some mixed pairs.
        if x.shape is None or y.shape is None:
            return TensorType(dtype)
        type = TensorType(dtype, broadcast_shape(x.shape, y.shape, broadcast_axis(ctx.op)))
        if on_dims and x.content and y.content and can_have_content(type):
            pairs = np.broadcast(*_aligned(content_array(x), content_array(y), ctx.op))
            return with_content(type, (on_dims(a, b) for a, b in pairs))
        return type

    def kernel(ctx: ExecutionContext) -> Any:
        x, y = ctx.input("X"), ctx.input("Y")
        if x.dtype != y.dtype:
            raise (ValueError if is_arithmetic else UnsupportedError)(f"{type} of {x.dtype} and {y.dtype}")
        return function(*_aligned(x, y, ctx.op))

    attrs = {} if type.startswith("logical_") else {"axis": -1}
    info = OpInfo(type, ("X", "Y"), ("Out",), attrs, infer=infer, kernel=kernel, lod_from="X", traits=traits)
    register(replace(info, inplace=single_inplace) if type in _INPLACE else info)


def _check_divisor(y: Array) -> None:
    if y.dtype.kind != "f" and not y.all():
        raise ValueError("integer division by zero")


def _divide(x: Array, y: Array) -> Any:
    _check_divisor(y)
    return x / y if x.dtype.kind in "fc" else (x - np.fmod(x, y)) // y


def _floor_divide(x: Array, y: Array) -> Any:
    _check_divisor(y)
    if x.dtype.kind == "f" or (np.fmod(x, y) != x % y).any():
        raise UnsupportedError("versions of Paddle round this elementwise_floordiv differently")
    return x // y


def _modulo(x: Array, y: Array) -> Any:
    _check_divisor(y)
    return x % y


def _power(x: Array, y: Array) -> Any:
    if x.dtype.kind != "f" and (y < 0).any():
        raise UnsupportedError("no kernel for negative powers of integers")
    return x**y


def _equal(x: Array, y: Array) -> Any:
    if x.dtype.kind == "f" and ((x != y) & (np.abs(x - y) < 1e-8)).any():
        raise UnsupportedError("only some versions of Paddle take floats within 1e-8 of each other as equal")
    return x == y


def _quotient(a: Dim, b: Dim) -> Dim:
    return a // b if is_nonnegative(a) and is_nonnegative(b) else unknown_int()


def _infer_sum(ctx: ShapeContext) -> TensorType:
    terms = ctx.inputs("X")
    shapes = [term.shape for term in terms if term.shape is not None]
    return TensorType(terms[0].dtype, tuple(map(ctx.agree, zip(*shapes, strict=True))) if shapes else None)


def _same_shapes(tensors: list[Array]) -> list[Array]:
    if len({tensor.shape for tensor in tensors}) > 1:
        raise ValueError(f"shapes {[list(tensor.shape) for tensor in tensors]} differ")
    return tensors


def _sum(ctx: ExecutionContext) -> Array:
    return functools.reduce(operator.add, _same_shapes(ctx.inputs("X")))


def _where(ctx: ExecutionContext) -> Any:
    return np.where(*_same_shapes([ctx.input("Condition"), ctx.input("X"), ctx.input("Y")]))


_binary("elementwise_add", np.add, operator.add, traits=(ARITHMETIC, COMMUTATIVE))
_binary("elementwise_sub", np.subtract, operator.sub, traits=(ARITHMETIC,))
_binary("elementwise_mul", np.multiply, operator.mul, traits=(ARITHMETIC, COMMUTATIVE))
_binary("elementwise_div", _divide, _quotient, traits=(ARITHMETIC,))
_binary("elementwise_floordiv", _floor_divide, _quotient, traits=(BINARY, DISCONTINUOUS))
_binary("elementwise_mod", _modulo, lambda a, b: a - _quotient(a, b) * b, traits=(BINARY, DISCONTINUOUS))
_binary("elementwise_max", np.maximum, dim_max)
_binary("elementwise_min", np.minimum, dim_min)
_binary("elementwise_pow", _power)
_binary("equal", _equal, traits=(COMPARISON,))
_binary("not_equal", lambda x, y: ~_equal(x, y), traits=(COMPARISON,))
_binary("less_than", np.less, traits=(COMPARISON,))
_binary("less_equal", np.less_equal, traits=(COMPARISON,))
_binary("greater_than", np.greater, traits=(COMPARISON,))
_binary("greater_equal", np.greater_equal, traits=(COMPARISON,))
_binary("logical_and", np.logical_and)
_binary("logical_or", np.logical_or)
_binary("logical_xor", np.logical_xor)
register(
    OpInfo(
        "logical_not",
        ("X",),
        ("Out",),
        infer=lambda ctx: TensorType("bool", ctx.input("X").shape),
        kernel=lambda ctx: np.logical_not(ctx.input("X")),
        lod_from="X",
    )
)
register(
    OpInfo(
        "sum",
        ("X",),
        ("Out",),
        infer=_infer_sum,
        kernel=_sum,
        identity=has_one_tensor,
        pure=lambda op: not is_guard(op),
        lod_from="X",
    )
)
register(OpInfo("where", ("Condition", "X", "Y"), ("Out",), infer=like(), kernel=_where, lod_from="X"))
