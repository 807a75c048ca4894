"""Reads the `lstm` op, which runs over the sequences of a LoD tensor."""

from graphopt.ir import Op, Value
from graphopt.ops import attr, get
from graphopt.rewrite import require

from ..cell import HIDDEN, PEEPHOLES, Cell, Kind, Term

_ACTIVATION_ATTRS = ("gate_activation", "cell_activation", "candidate_activation")


def require_fusable_lstm(op: Op) -> None:
    require(op.input("Weight").is_weight and op.input("Bias").is_weight, "the weights of lstm are computed")
    require(len(op.input("Input").type.lod) == 1, "the input of lstm is not known to have one level of LoD")
    require(len(initial_states(op)) != 1, "lstm has only one of H0 and C0")
    require(
        all(attr(op, name) != "identity" for name in _ACTIVATION_ATTRS),
        "the fused kernels get an identity activation wrong",
    )


def initial_states(op: Op) -> list[Value]:
    return [state for slot in ("H0", "C0") if (state := op.optional_input(slot))]


def lstm_cell(op: Op) -> Cell:
    """The op's cell. Its input is already multiplied by the input weights."""
    weight, bias = op.input("Weight"), op.input("Bias")
    size = int(weight.type.dims[0])
    gates: dict[str, tuple[Term, ...]] = {
        gate: (Term(0, None, index * size), Term(HIDDEN, weight, index * size), Term(None, bias, index * size))
        for index, gate in enumerate("gifo")
    }
    if attr(op, "use_peepholes"):
        gates |= {name: (Term(None, bias, index * size),) for index, name in enumerate(PEEPHOLES, 4)}
    activations = {name: attr(op, name) for name in _ACTIVATION_ATTRS if attr(op, name) != get("lstm").attrs[name]}
    return Cell(Kind.LSTM, size, (4 * size,), gates, activations)
