"""What one step of a recurrence computes, however its author wrote it."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import NamedTuple

from graphopt.ir import Value

HIDDEN = -1  # The `Term.source` that stands for the previous hidden state.
PEEPHOLES = ("ic", "fc", "oc")  # The vectors that weigh the cell state in the gates i, f and o.


class Kind(Enum):
    """A GRU computes z * h + (1 - z) * tanh(n + reset), where z and r are sigmoid gates and nh is an affine map."""

    LSTM = auto()
    GRU = auto()  # reset = r * nh(h)
    RESET_FIRST_GRU = auto()  # reset = nh(r * h)


class Term(NamedTuple):
    """One addend of a gate: `factor` * source @ weight[row:, column:], cut to the source's width and the cell's size.

    A term without a source is a slice of a bias. A term without a weight is a slice of the source's columns.
    A term with neither is just the number `factor`.
    """

    source: int | None  # The index of an input, or HIDDEN.
    weight: Value | None
    column: int = 0
    row: int = 0
    transposed: bool = False
    factor: float = 1.0


class Cell(NamedTuple):
    """Each gate is an activation of the sum of its terms."""

    kind: Kind
    size: int  # The number of hidden units.
    widths: tuple[int, ...]  # The number of columns of each input.
    gates: Mapping[str, tuple[Term, ...]]  # i, f, g, o and any peepholes for an LSTM; r, z, n and nh for a GRU.
    activations: Mapping[str, str] = {}  # The activation attributes of an `lstm` op that are not the default.

    @property
    def terms(self) -> list[Term]:
        return [term for gate in self.gates.values() for term in gate]

    @property
    def has_peepholes(self) -> bool:
        return any(self.gates.get(name) for name in PEEPHOLES)

    @property
    def is_projected(self) -> bool:
        """Whether the cell's only input has already been multiplied by the input weights."""
        return len(self.widths) == 1 and not any(term.weight for term in self.terms if term.source == 0)
