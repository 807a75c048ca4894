"""Recognizes one step of an LSTM or a GRU by its data flow."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from graphopt.ir import Op, UndecidableError
from graphopt.rewrite import Refusal, require

from ..cell import HIDDEN, Cell, Kind
from .columns import Span, is_matrix, origin
from .gates import Addend, activation, argument, read_gate
from .polynomial import blends, expansions, monomial
from .views import known_producer

# hard_sigmoid cannot be fused. It is matched so that the report can say why the cell stays.
GATE_LIKE = ("sigmoid", "hard_sigmoid")


class Step(NamedTuple):
    """One application of a cell. Which source is the previous hidden state shows only once steps are linked."""

    kind: Kind
    gates: Mapping[str, Sequence[Addend]]
    states: tuple[Span, ...]  # h, then an LSTM's c
    carried: Span  # The previous value of the last state, which the step blends into the new one.

    @property
    def sources(self) -> list[Span]:
        return list(dict.fromkeys(each.source for gate in self.gates.values() for each in gate if each.source))

    def previous(self, hidden: Span) -> tuple[Span, ...]:
        return (hidden, self.carried) if self.kind is Kind.LSTM else (self.carried,)

    def cell(self, hidden: Span) -> tuple[Cell, list[Span]]:
        """The cell and its inputs, given which of the sources is the previous hidden state."""
        inputs = [source for source in self.sources if source != hidden]
        numbers = {None: None, hidden: HIDDEN} | {source: index for index, source in enumerate(inputs)}
        gates = {
            name: tuple(each.term._replace(source=numbers[each.source]) for each in gate)
            for name, gate in self.gates.items()
        }
        return Cell(self.kind, self.carried.width, tuple(source.width for source in inputs), gates), inputs


def find_steps(ops: Iterable[Op]) -> tuple[list[Step], dict[Op, str]]:
    """The steps among `ops`, in order, and what is wrong with each near miss."""
    steps, near_misses = [], {}
    for op in ops:
        if op.type not in ("elementwise_add", "elementwise_sub", "sum"):
            continue
        out = op.writes[0]
        if any(value.made_by("elementwise_mul") for value in op.reads) and is_matrix(out):
            try:
                if step := _lstm_step(Span.whole(out)) or _gru_step(Span.whole(out)):
                    require(out.type.dtype == "float32", f"the cell computes in {out.type.dtype}")
                    steps.append(step)
            except Refusal as refusal:
                near_misses[op] = str(refusal)
            except UndecidableError:
                near_misses[op] = "a shape within the cell is not known"
    return steps, near_misses


def _lstm_step(c: Span) -> Step | None:
    """c = f * previous c + i * g, and h = o * tanh(c)"""
    for polynomial in expansions(c, 3):
        products = [pair for factors, n in polynomial.items() if n == 1 and (pair := _gated(factors))]
        if len(polynomial) == len(products) == 2 and (fresh := [pair for pair in products if activation(pair[1])]):
            break
    else:
        return None
    i, g = max(fresh, key=lambda pair: _position(pair[1]))  # The initial c may be the result of an activation too.
    f, carried = next(pair for pair in products if pair != (i, g))
    h, o, squashed = _output(c)
    gates = {"i": i, "f": f, "g": g, "o": o}
    _require_standard({"input": i, "forget": f, "output": o}, {"candidate": g, "cell": squashed}, carried)
    addends: dict[str, list[Addend]] = {}
    for name, gate in gates.items():
        peephole_states = {"i": [carried], "f": [carried], "o": [c]}.get(name, [])
        # One zero tensor may be both the initial h and c. As h it feeds a matrix product, so it is no peephole.
        addends[name], peephole = _split(read_gate(gate, peephole_states))
        require(not any(each.source for each in peephole), "the cell state multiplies an input")
        addends |= {f"{name}c": peephole} if peephole else {}
    return Step(Kind.LSTM, addends, (h, c), carried)


def _position(span: Span) -> tuple[float, ...]:
    return span.value.producer.position if span.value.producer else ()


def _gated(factors: Iterable[Span]) -> tuple[Span, Span] | None:
    """A gate and what it multiplies."""
    pair = sorted(factors, key=lambda span: (activation(span) in GATE_LIKE, _position(span)), reverse=True)
    if len(pair) != 2 or activation(pair[0]) not in GATE_LIKE:
        return None
    return pair[0], pair[1]


def _output(c: Span) -> tuple[Span, Span, Span]:
    """The h that follows from c, its gate, and the activation of c."""
    for squash in c.value.readers:
        if squash.writes and is_matrix(squash.writes[0]) and activation(squashed := Span.whole(squash.writes[0])):
            for op in squashed.value.readers:
                if op.type == "elementwise_mul" and is_matrix(op.writes[0]) and known_producer(op.writes[0]):
                    *_, polynomial = expansions(h := Span.whole(op.writes[0]), 1)
                    for factors in polynomial:
                        if len(factors) == 2 and activation(o := next(iter(factors - {squashed}))):
                            return h, o, squashed
    raise Refusal("the hidden state is not an output gate times an activation of the cell state")


def _gru_step(h: Span) -> Step | None:
    """h = z * previous h + (1 - z) * n, or the same with z and 1 - z exchanged"""
    for z, kept, taken in blends(h):
        if activation(z) in GATE_LIKE and (fresh := [span for span in (kept, taken) if activation(span)]):
            break
    else:
        return None
    n = max(fresh, key=_position)
    carried, sign = (kept, 1) if n == taken else (taken, -1)  # 1 - sigmoid(a) is sigmoid(-a).
    kind, r, free, reset = _candidate(n, carried)
    _require_standard({"update": z, "reset": r}, {"candidate": n}, carried)
    update = [each._replace(term=each.term._replace(factor=sign * each.term.factor)) for each in read_gate(z)]
    return Step(kind, {"r": read_gate(r), "z": update, "n": free, "nh": reset}, (h,), carried)


def _candidate(n: Span, carried: Span) -> tuple[Kind, Span, list[Addend], list[Addend]]:
    """A GRU's kind, its reset gate, and its candidate's addends: those without the reset gate and those with it."""
    *_, polynomial = expansions(argument(n), 8, [carried])
    resets = {span for factors in polynomial if len(factors) > 1 for span in factors if activation(span) in GATE_LIKE}
    free, reset = _split(read_gate(n, resets))
    kind = Kind.GRU
    if not resets:
        kind = Kind.RESET_FIRST_GRU
        for each in list(free):
            if each.source and (gate := _reset_of(each.source, carried)):
                resets.add(gate)
                free.remove(each)
                reset.append(each._replace(source=carried))
    require(len(resets) == 1, "the cell blends its state as a GRU does, but has no single reset gate")
    require(all(each.source != carried for each in free), "part of the state bypasses the reset gate")
    require(all(each.source in (None, carried) for each in reset), "the reset gate multiplies an input")
    return kind, resets.pop(), free, reset


def _reset_of(source: Span, carried: Span) -> Span | None:
    """The gate r, if `source` is r * carried."""
    *_, polynomial = expansions(origin(source), 1)
    gates = [span for factors in polynomial for span in factors if activation(span) in GATE_LIKE]
    return gates[0] if gates and polynomial == {monomial(gates[0], carried): 1} else None


def _split(addends: Sequence[Addend]) -> tuple[list[Addend], list[Addend]]:
    """The addends without multipliers, and those with."""
    return [each for each in addends if not each.multipliers], [each for each in addends if each.multipliers]


def _require_standard(gates: Mapping[str, Span], squashed: Mapping[str, Span], carried: Span) -> None:
    for usual, spans, noun in (("sigmoid", gates, "gate"), ("tanh", squashed, "activation")):
        for name, span in spans.items():
            require(activation(span) == usual, f"the {name} {noun} is {activation(span)}, not {usual}")
            require(span.width == carried.width, f"the {name} {noun} and the state differ in size")
    require(is_matrix(carried.value), "the shape of the state is not known")


def mask_between(later: Span, new: Span, old: Span) -> Span | None:
    """The mask, if `later` is `new` where it is 1 and `old` where it is 0."""
    return next((mask for mask, *branches in blends(later) if branches == [new, old] and later.is_whole), None)
