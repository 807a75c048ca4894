"""Activations that are spelt out as x times a gate become the one op that oneDNN fuses into the layer before it."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Polynomial

from graphopt.ir import Op, Value
from graphopt.ops import attr, has_overrides
from graphopt.rewrite import Rewriter, rule

from ..common.affine_maps import Affine, emit_affine
from ..common.layers import Layer
from ..common.rounding import require_in_range, require_tolerant_readers
from .formulas import Scaled, made_by, polynomial_in, without_scalars

_CURVES = ("erf", "tanh", "sigmoid", "hard_sigmoid", "relu6", "clip")
_GELU_SLOPE, _GELU_CUBE = math.sqrt(2 / math.pi), 0.044715
_LINEAR_SOFTPLUS = 15  # Above this, tanh(softplus(x)) is 1 in float32, whichever formula is used.


class _Gate(NamedTuple):
    """A curve equals `low + height * g(stretch * x)`, where the op `type` computes x * g(x)."""

    type: str
    stretch: float
    low: float = 0
    height: float = 1
    attrs: dict[str, Any] = {}  # noqa: RUF012


@rule("elementwise_mul", "elementwise_div")
def recognize_activation(op: Op, rewrite: Rewriter) -> None:
    """x * sigmoid(x) -> swish(x), and likewise gelu, mish and hard_swish"""
    y = op.writes[0]
    is_wanted = rewrite.target.has_onednn or (rewrite.target.accepts_newer_ops and not rewrite.target.accepts("erf"))
    if not is_wanted or y.type.dtype != "float32" or y.type.lod or not y.type.shape:
        return
    if any(value.type.shape != y.type.shape for value in op.reads):
        return
    divides = op.type == "elementwise_div"
    for linear, other in [("X", "Y")] if divides else [("X", "Y"), ("Y", "X")]:
        gated = without_scalars(op.input(other), rewrite)
        curve = made_by(gated.value, *(("exp",) if divides else _CURVES))
        if curve is None or curve.block is not op.block:
            continue
        for x, factor in _multiples(op.input(linear), rewrite):
            gate = _logistic(curve, gated, x, rewrite) if divides else _gate(curve, x, rewrite)
            if gate is None or not (divides or _is_close(gated.shift, -gated.scale * gate.low)):
                continue
            stretch = 1 if _is_close(gate.stretch, 1) else gate.stretch
            if stretch != 1 and not (stretch > 0 and Layer.ending_at(x)):
                continue  # Only a layer's weights take in the stretch for free.
            gain = factor * gate.height * (1 if divides else gated.scale) / stretch
            require_in_range(abs(gain))
            require_in_range(stretch)
            require_tolerant_readers(y)
            activation = rewrite.emit(gate.type, X=_times(rewrite, x, stretch), **gate.attrs)
            rewrite.replace(y, _times(rewrite, activation, gain))
            rewrite.absorb(curve)
            return


def _multiples(value: Value, rewrite: Rewriter) -> list[tuple[Value, float]]:
    """Each x and factor for which `value` is x * factor, nearest first."""
    found = [(value, 1.0)]
    while (earlier := without_scalars(value, rewrite, most_ops=1)).value is not value and not earlier.shift:
        value = earlier.value
        found.append((value, found[-1][1] * earlier.scale))
    return [(x, factor) for x, factor in found if not x.is_state]


def _gate(curve: Op, x: Value, rewrite: Rewriter) -> _Gate | None:
    if curve.type == "tanh" and _softplus_input(curve.input("X"), rewrite) is x:
        return _Gate("mish", 1)
    inner = polynomial_in(x, curve.input("X"), rewrite)
    if inner is None or inner.degree() not in (1, 3):
        return None
    offset, slope, *higher = map(float, inner.coef)
    if curve.type == "tanh" and higher and not offset and not higher[0]:
        stretch = slope / _GELU_SLOPE
        is_gelu = _is_close(higher[1], _GELU_SLOPE * _GELU_CUBE * stretch**3, 1e-5)
        return _Gate("gelu", stretch, -1, 2, {"approximate": True}) if is_gelu else None
    if higher or curve.type == "tanh":
        return None
    if curve.type == "erf":
        return None if offset else _Gate("gelu", slope * math.sqrt(2), -1, 2)
    if curve.type == "sigmoid":
        return None if offset else _Gate("swish", slope)
    return _ramp(curve, inner)


def _ramp(curve: Op, inner: Polynomial) -> _Gate | None:
    """The gate of hard swish rises in a straight line from -3 to 3."""
    if curve.type == "hard_sigmoid":
        inner, low, high = inner * attr(curve, "slope") + attr(curve, "offset"), 0, 1
    elif curve.type == "relu6" and attr(curve, "threshold") == 6:
        low, high = 0, 6
    elif curve.type == "clip" and not has_overrides(curve):
        low, high = attr(curve, "min"), attr(curve, "max")
    else:
        return None
    if inner.degree() != 1 or high <= low or not _is_close(inner.coef[0], (low + high) / 2):
        return None
    return _Gate("hard_swish", 6 * float(inner.coef[1]) / (high - low), low, high - low)


def _logistic(exp: Op, divisor: Scaled, x: Value, rewrite: Rewriter) -> _Gate | None:
    """The gate of x / (1 + exp(-x))."""
    inner = polynomial_in(x, exp.input("X"), rewrite)
    if inner is None or inner.degree() != 1 or inner.coef[0] or not divisor.scale == divisor.shift != 0:
        return None
    return _Gate("swish", -float(inner.coef[1]), height=1 / divisor.scale)


def _softplus_input(value: Value, rewrite: Rewriter) -> Value | None:
    """The x for which `value` is log(1 + exp(x))."""
    if op := made_by(value, "softplus"):
        return op.input("X") if attr(op, "beta") == 1 and attr(op, "threshold") >= _LINEAR_SOFTPLUS else None
    if op := made_by(value, "log", "log1p"):
        inner = without_scalars(op.input("X"), rewrite)
        if (exp := made_by(inner.value, "exp")) and (inner.scale, inner.shift) == (1, op.type == "log"):
            return exp.input("X")
    return None


def _times(rewrite: Rewriter, x: Value, factor: float) -> Value:
    return x if _is_close(factor, 1) else emit_affine(rewrite, x, Affine(np.array([factor])), None)


def _is_close(a: float, b: float, tolerance: float = 1e-6) -> bool:
    """Whether two constants differ only as roundings of one number do."""
    return math.isclose(a, b, rel_tol=tolerance)
