"""Elementwise arithmetic in a canonical form, in which z * h + (1 - z) * n and (h - n) * z + n are the same."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from functools import reduce
from typing import TypeAlias

from graphopt.ir import Op, Value
from graphopt.ops import aligned_shapes, broadcast_axis, get, has_overrides, scale_and_shift

from ..build import uniform_number
from .columns import Span, is_matrix, origin
from .views import known_producer

Monomial: TypeAlias = frozenset[Span]  # A set is enough, since no cell squares a value.
Polynomial: TypeAlias = dict[Monomial, float]

# The ops for which `_expand` has a formula.
EXPANDABLE = ("elementwise_add", "elementwise_sub", "elementwise_mul", "sum", "scale", "where")
_MOST_MONOMIALS = 24
_ONE: Polynomial = {frozenset(): 1.0}


def monomial(*factors: Span) -> Monomial:
    return frozenset(factors)


def expansions(span: Span, most_ops: int, opaque: Collection[Span] = ()) -> Iterator[Polynomial]:
    """Yield `span` as a polynomial, with one more op expanded each time. Spans in `opaque` are never expanded.

    The latest op is expanded first, so one of the polynomials covers exactly this step and nothing of the one before.
    """
    polynomial = {monomial(origin(span)): 1.0}
    leaves = set(opaque)
    yield polynomial
    while most_ops and len(polynomial) <= _MOST_MONOMIALS:
        atoms = dict.fromkeys(atom for factors in polynomial for atom in factors if atom not in leaves)
        ops = {atom: op for atom in atoms if (op := atom.value.producer) and op.type in EXPANDABLE}
        leaves.update(atoms.keys() - ops.keys())
        if not ops:
            return
        latest = max(ops, key=lambda atom: (ops[atom].block.parent is not None, ops[atom].position, atom.start))
        expanded = _expand(latest, ops[latest])
        deeper = None if expanded is None else _substitute(polynomial, latest, expanded)
        if deeper is None:
            leaves.add(latest)
        else:
            polynomial, most_ops = deeper, most_ops - 1
            yield polynomial


def _expand(span: Span, op: Op) -> Polynomial | None:
    if not known_producer(span.value) or not is_matrix(span.value) or any(v.type.shape is None for v in op.reads):
        return None
    operands = [_operand(span, op, value) for slot in get(op.type).inputs for value in op.inputs.get(slot, ())]
    match op.type:
        case "elementwise_add" | "sum":
            return reduce(_add, operands)
        case "elementwise_sub":
            return _add(operands[0], operands[1], -1)
        case "elementwise_mul":
            return _multiply(operands[0], operands[1])
        case "scale" if not has_overrides(op):
            scale, shift = scale_and_shift(op)
            return _add(_add({}, operands[0], scale), _ONE, shift)
        case "where":
            condition, new, old = operands
            change = _multiply(condition, _add(new, old, -1))
            return None if change is None else _add(old, change)
    return None


def _operand(span: Span, op: Op, value: Value) -> Polynomial:
    """The columns of an operand that contribute to `span` of the result. A single column is broadcast."""
    shape = aligned_shapes(span.value.type.dims, value.type.dims, broadcast_axis(op))[1]
    is_scalar, one_row = shape.count(1) == len(shape), shape[:-1].count(1) == len(shape) - 1
    if is_scalar or (one_row and not value.is_weight) or value.made_by("fill_any_like"):
        number = uniform_number(value)
        if number or (number == 0 and is_scalar):  # A wider tensor of zeros may be an initial state, so keep it.
            return _add({}, _ONE, number)
    if shape[-1] == 1:
        return {monomial(Span(value, 0, 1)): 1.0}
    return {monomial(origin(span.of(value))): 1.0}


def _add(a: Polynomial, b: Polynomial, factor: float = 1.0) -> Polynomial:
    total = dict(a)
    for factors, coefficient in b.items():
        total[factors] = total.get(factors, 0.0) + factor * coefficient
    return {factors: coefficient for factors, coefficient in total.items() if coefficient}


def _multiply(a: Polynomial, b: Polynomial) -> Polynomial | None:
    total: Polynomial = {}
    for left, coefficient in a.items():
        if any(left & right for right in b):
            return None
        total = _add(total, {left | right: other for right, other in b.items()}, coefficient)
    return total


def _substitute(polynomial: Polynomial, atom: Span, replacement: Polynomial) -> Polynomial | None:
    cofactor = {factors - {atom}: coefficient for factors, coefficient in polynomial.items() if atom in factors}
    product = _multiply(cofactor, replacement)
    rest = {factors: coefficient for factors, coefficient in polynomial.items() if atom not in factors}
    return None if product is None else _add(rest, product)


def blends(span: Span) -> Iterator[tuple[Span, Span, Span]]:
    """Each way to read `span` as share * new + (1 - share) * old, as (share, new, old)."""
    for polynomial in expansions(span, 6):
        by_form = {(len(factors), coefficient): factors for factors, coefficient in polynomial.items()}
        if len(polynomial) == 3 and by_form.keys() == {(1, 1), (2, 1), (2, -1)}:
            old, share = by_form[1, 1], by_form[2, -1] - by_form[1, 1]
            if len(share) == 1 and share < by_form[2, 1]:
                yield next(iter(share)), next(iter(by_form[2, 1] - share)), next(iter(old))
