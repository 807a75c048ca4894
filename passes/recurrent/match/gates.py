"""Reads a gate as an affine function of its step's inputs and previous state."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import NamedTuple

from graphopt.ops import main_input, traits
from graphopt.rewrite import Refusal, require

from ..cell import Term
from .columns import Span, is_matrix, is_row, origin, pieces
from .polynomial import Monomial, expansions
from .products import product_of
from .views import known_producer

_MOST_OPS = 24  # How many arithmetic ops of one gate are expanded.


class Addend(NamedTuple):
    """A term whose source is still a span, not yet an input number. Other spans may multiply it elementwise."""

    source: Span | None
    term: Term
    multipliers: Monomial = frozenset()


def activation(span: Span) -> str | None:
    """The type of the activation that computes `span`, if one does."""
    op = known_producer(span.value)
    return op.type if op and op.type in traits.ACTIVATION and is_matrix(span.value) else None


def argument(span: Span) -> Span:
    """What an activation is applied to."""
    assert span.value.producer
    return origin(span.of(main_input(span.value.producer)))


def read_gate(span: Span, multipliers: Collection[Span] = ()) -> list[Addend]:
    """The addends of an activation's argument. Only `multipliers` may multiply them."""
    *_, polynomial = expansions(argument(span), _MOST_OPS, multipliers)
    addends = []
    for factors, coefficient in polynomial.items():
        outer = factors.intersection(multipliers)
        require(len(factors - outer) <= 1, "a gate multiplies two of its terms")
        atom = next(iter(factors - outer), None)
        require(atom is None or atom.width == span.width, "a gate adds a column that is the same for all its units")
        for source, term in _terms(atom):
            addends.append(Addend(source, term._replace(factor=term.factor * coefficient), outer))
    return addends


def _terms(atom: Span | None) -> Iterator[tuple[Span | None, Term]]:
    if atom is None:
        yield None, Term(None, None)
    elif atom.value.is_weight and is_row(atom.value):
        yield None, Term(None, atom.value, atom.start)
    elif not is_matrix(atom.value):
        raise Refusal("the shape of a gate's term is not known")
    elif product := product_of(atom.value):
        term, *biases = product.terms(atom.start)
        for piece in pieces(Span.whole(product.input)):
            yield piece, term
            term = term._replace(row=term.row + piece.width)
        yield from ((None, bias) for bias in biases)
    else:
        require(not atom.value.made_by("layer_norm"), "a gate is normalized by layer_norm")
        require(not atom.value.made_by(traits.PRODUCT), "a gate multiplies by something that is not a weight")
        yield Span.whole(atom.value), Term(0, None, atom.start)
