"""The interface between matching and lowering: what a matcher finds, and what it gets back."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from graphopt.ir import Op, Value

from .cell import Cell
from .series import Series


class Lengths(NamedTuple):
    """The number of real steps in each row of a batch. The other steps are padding, and leave the state unchanged."""

    value: Value
    padding_first: bool = False  # Whether the padding runs before the real steps, as in a reversed layer.


class Recurrence(NamedTuple):
    """A cell applied to each step of its inputs in turn."""

    cell: Cell
    inputs: Sequence[Series]  # Each step is [batch, width].
    initial: Sequence[Value]  # h, then an LSTM's c. Each broadcasts to [batch, size], ignoring axes of size 1.
    replaces: Collection[Op]  # The ops that compute it now. A weight that only they read is freed.
    lengths: Lengths | None = None
    is_unrolled: bool = False
    broadcasts: bool = True  # If not, the program raises unless all operands have one batch size.


class Results(Protocol):
    """The results of a lowered recurrence. Each call plans the ops that it needs. State 0 is h, and state 1 is c."""

    def final(self, state: int) -> Value:
        """A state after the last real step of each row."""

    def series(self, state: int, after_mask: bool) -> Series:
        """A state after each step. On padding it is the unchanged state if `after_mask`, or else the cell's output."""

    def zero_padded(self) -> Series:
        """h after each step, and zeros on padding."""


Lower: TypeAlias = Callable[[Recurrence], Results]
