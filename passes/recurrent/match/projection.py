"""Moves an input projection, which is a product computed for all steps before a recurrence, into its cell."""

from graphopt.ir import Op, Value
from graphopt.ops import aligned_shapes, broadcast_axis

from ..cell import Cell, Term
from .columns import is_row
from .products import product_of
from .views import known_producer


def absorb_projection(cell: Cell, projected: Value) -> tuple[Cell, Value, list[Op]]:
    """If `projected` is x @ W + b, return a cell that includes W and b, its input x, and the ops absorbed.

    Otherwise return the arguments and no ops.
    """
    value, biases, ops = projected, [], []
    while (op := known_producer(value)) and op.type == "elementwise_add" and (parts := _bias_addition(op)):
        value, bias = parts
        biases.append(bias)
        ops.append(op)
        if not value.sole_reader:
            return cell, projected, []
    product = product_of(value)
    if not cell.is_projected or product is None or product.input.is_state:
        return cell, projected, []

    def expanded(term: Term) -> list[Term]:
        if term.source != 0:
            return [term]
        terms = [*product.terms(term.column), *(Term(None, bias, term.column) for bias in biases)]
        return [each._replace(factor=each.factor * term.factor) for each in terms]

    gates = {name: tuple(each for term in gate for each in expanded(term)) for name, gate in cell.gates.items()}
    return cell._replace(gates=gates, widths=(int(product.input.type.dims[-1]),)), product.input, [*ops, product.op]


def _bias_addition(op: Op) -> tuple[Value, Value] | None:
    """The operands of an addition of one weight to every row."""
    x, bias = sorted(op.reads, key=lambda value: value.is_weight)
    if not (bias.is_weight and is_row(bias)) or x.type.shape is None or x.type.shape != op.writes[0].type.shape:
        return None
    aligned = aligned_shapes(x.type.dims, bias.type.dims, broadcast_axis(op))[1]
    return (x, bias) if aligned[-1] == bias.type.dims[-1] == x.type.dims[-1] else None
