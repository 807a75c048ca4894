"""Reads the ops that multiply each row of a tensor by a weight."""

from typing import NamedTuple

from graphopt.ir import Op, Value
from graphopt.ops import attr, factor_slots, product_scales, traits, transposes

from ..cell import Term
from .columns import is_row
from .views import known_producer


class Product(NamedTuple):
    """input @ weight + biases"""

    op: Op
    input: Value
    term: Term  # The whole weight, applied to source 0.
    biases: tuple[Term, ...]

    def terms(self, column: int) -> tuple[Term, ...]:
        """The terms for the gate that starts at `column`: the weight, then any bias."""
        return tuple(each._replace(column=column) for each in (self.term, *self.biases))


def product_of(value: Value) -> Product | None:
    op = known_producer(value)
    if op is None or op.type not in traits.PRODUCT or transposes(op)[0]:
        return None
    if op.type == "fc" and attr(op, "activation_type"):
        return None
    x, weight, bias = (op.optional_input(slot) if slot else None for slot in factor_slots(op))
    transposed = transposes(op)[1]
    if weight and (transpose := weight.made_by(traits.TRANSPOSE)) and attr(transpose, "axis") == [1, 0]:
        weight, transposed = transpose.input("X"), not transposed
    if not (x and weight and weight.is_weight and x.type.shape and weight.type.shape and value.type.shape):
        return None
    if weight.type.rank != 2 or not x.type.rank == value.type.rank >= 2:
        return None
    if bias and not (bias.is_weight and is_row(bias) and bias.type.dims[-1] == value.type.dims[-1]):
        return None
    product_scale, bias_scale = product_scales(op)
    term = Term(0, weight, transposed=transposed, factor=product_scale)
    return Product(op, x, term, (Term(None, bias, factor=bias_scale),) if bias else ())
