"""Reads arithmetic by what it computes, whichever ops and kinds of constant spell it."""

import math
from typing import NamedTuple

from numpy.polynomial import Polynomial

from graphopt.ir import Op, OpKind, Value
from graphopt.ops import attr, has_overrides, is_pure, traits
from graphopt.rewrite import Rewriter, constant_of, is_constant, is_understood

from ..common.affine_maps import Affine, Step

_DEEPEST = 8  # ops
_EXPONENTS = {"square": 2.0, "sqrt": 0.5, "rsqrt": -0.5, "reciprocal": -1.0}


class Scaled(NamedTuple):
    """value * scale + shift"""

    value: Value
    scale: float = 1
    shift: float = 0


def made_by(value: Value, *kinds: OpKind) -> Op | None:
    """The producer, if it is of one of these kinds, and depends only on operands that never change."""
    op = value.made_by(*kinds)
    return op if op and is_understood(op) and is_pure(op) and not any(each.is_state for each in op.reads) else None


def without_scalars(value: Value, rewrite: Rewriter, most_ops: int = _DEEPEST) -> Scaled:
    """`value` in terms of the one before the ops that multiply or shift it by single numbers."""
    total = Affine()
    for _ in range(most_ops):
        step = Step.of(value.producer)
        if step is None or step.axis is not None or step.input.is_state:
            break
        if any(constant_of(each) is None for each in step.op.reads if each is not step.input):
            break
        parts = step.parts(rewrite)
        if not all(math.isfinite(part.scale.item() + part.shift.item()) for part in parts):
            break
        for part in reversed(parts):
            total = part.then(total)
        value = step.input
    return Scaled(value, total.scale.item(), total.shift.item())


def as_power(value: Value) -> tuple[Value, float] | None:
    """The base and the constant exponent whose power `value` is."""
    op = made_by(value, *_EXPONENTS, "pow", "elementwise_pow", "elementwise_mul")
    if op is None or has_overrides(op) or op.input("X").type.shape != value.type.shape:
        return None
    x = op.input("X")
    if op.type == "elementwise_mul":
        return (x, 2) if op.input("Y") is x else None
    if op.type == "elementwise_pow":
        exponent = scalar_of(op.input("Y"))
        return None if exponent is None else (x, exponent)
    return x, attr(op, "factor") if op.type == "pow" else _EXPONENTS[op.type]


def scalar_of(value: Value) -> float | None:
    data = constant_of(value) if is_constant(value) and value.type.size == 1 else None
    return None if data is None else float(data.item())


def polynomial_in(x: Value, value: Value, rewrite: Rewriter, depth: int = _DEEPEST) -> Polynomial | None:
    """`value` as a polynomial in `x`, if it is one."""
    if value is x:
        return Polynomial([0, 1])
    if not depth or value.type.shape != x.type.shape:
        return None
    if (scaled := without_scalars(value, rewrite, most_ops=1)).value is not value:
        inner = polynomial_in(x, scaled.value, rewrite, depth - 1)
        return None if inner is None else inner * scaled.scale + scaled.shift
    if power := as_power(value):
        inner = polynomial_in(x, power[0], rewrite, depth - 1) if power[1] in (2, 3) else None
        return inner ** int(power[1]) if inner is not None and inner.degree() == 1 else None
    op = made_by(value, traits.ARITHMETIC)
    if op is None or op.type == "elementwise_div":
        return None
    a, b = (polynomial_in(x, op.input(slot), rewrite, depth - 1) for slot in "XY")
    if a is None or b is None:
        return None
    return a * b if op.type == "elementwise_mul" else a + b if op.type == "elementwise_add" else a - b
