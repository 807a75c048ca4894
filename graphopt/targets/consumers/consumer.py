"""What one consumer of a program can take."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...ir import Graph, Op, OpKind, UndecidableError, Value
from ...ops import info_of
from ..remedy import Remedy


class BadForm(NamedTuple):
    """A form of an op that a consumer refuses, or runs and gets wrong."""

    kinds: tuple[OpKind, ...]
    words: str  # They follow the op's type: "as a GRU".
    matches: Callable[[Op], object] = lambda op: True
    if_read: str | None = None  # An output slot. The form is bad only if that output is used.
    # Whether a target for several consumers writes this form all the same, to be rid of a loop that most would refuse.
    # The consumer must then raise on it.
    yields_to_fusion: bool = False


class Lack(NamedTuple):
    words: str  # "rnn as a GRU"
    yields_to_fusion: bool


@dataclass(frozen=True)
class Consumer:
    name: str  # As the summary gives it.
    has_op: Callable[[str], bool]
    reads_json: bool
    bad_forms: Sequence[BadForm] = ()
    repairs: Sequence[Remedy] = ()  # The passes tidy up after them.
    guards: Sequence[Remedy] = ()  # They run last of all, so no pass undoes them.
    oldest_release: int = 0  # It refuses a program that records an earlier version of Paddle.

    def lacks_in(self, graph: Graph) -> tuple[str, ...]:
        """All that keeps the consumer from running a program right."""
        lacks = sorted({lack.words for op in graph.ops() for lack in self.lacks(op)})
        return (*["old version of Paddle"] * (0 < graph.paddle_version < self.oldest_release), *lacks)

    def lacks(self, op: Op, soon_read: Container[Value] = ()) -> list[Lack]:
        """Why the consumer does not run an op right, if it does not. `soon_read` serves a planned op."""
        if not self.has_op(op.type.removeprefix("pd_op.")):
            return [Lack(op.type, yields_to_fusion=False)]
        forms = (form for form in self.bad_forms if op.is_a(*form.kinds) and info_of(op) and _matches(form, op))
        return [
            Lack(f"{op.type} {form.words}", form.yields_to_fusion)
            for form in forms
            if not form.if_read or any(v in soon_read or _is_read(v) for v in op.outputs.get(form.if_read, ()))
        ]


def _is_read(value: Value) -> bool:
    return value in value.block.graph.flow and bool(value.readers or value.is_output)


def _matches(form: BadForm, op: Op) -> object:
    try:
        return form.matches(op)
    except UndecidableError:
        return False
