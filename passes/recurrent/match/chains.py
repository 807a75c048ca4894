"""Links unrolled steps into chains in which each applies the same cell to the states of the one before."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import takewhile

import numpy as np

from ..cell import Cell
from .columns import Span, is_matrix
from .polynomial import EXPANDABLE, blends
from .steps import Step, mask_between

_LONGEST_BLEND = 3  # ops


class Chain:
    """Consecutive steps of one cell."""

    def __init__(self, first: Step) -> None:
        self.steps = [first]
        self.cell: Cell | None = None  # Known from the second step on, which shows what the hidden state is.
        # For each step:
        self.previous: list[tuple[Span, ...]] = []  # The states that it starts from.
        self.inputs: list[list[Span]] = []
        # For each masked step. Either no step is masked, or all are, except perhaps the last.
        self.masks: list[Span] = []
        self.masked_states: list[tuple[Span, ...]] = []  # Its states once the mask has been applied.

    def extend(self, step: Step) -> bool:
        """Add `step` if it continues the chain."""
        last, sources = self.steps[-1], step.sources
        if step.kind != last.kind or len(last.sources) != len(sources):
            return False
        for hidden, earlier_hidden in zip(sources, last.sources):
            if last.states[0] in sources and hidden != last.states[0]:
                continue
            previous = step.previous(hidden)
            before = self.previous[-1] if self.previous else last.previous(earlier_hidden)
            mask = None if previous == last.states else _common_mask(previous, last.states, before)
            if previous[0] != hidden or not (mask or previous == last.states):
                continue
            cell, inputs = step.cell(hidden)
            if self.cell is None and _same_cell((first := last.cell(before[0]))[0], cell):
                self.cell, self.previous, self.inputs = first[0], [before], [first[1]]
            elif self.cell is None or not _same_cell(self.cell, cell) or bool(mask) != bool(self.masks):
                continue
            self.steps.append(step)
            self.previous.append(previous)
            self.inputs.append(inputs)
            self._add_mask(previous, mask)
            return True
        return False

    def finish(self) -> None:
        """Search forward for the last step's mask, as no later step leads to it. An unread state may have none."""
        pairs = zip(self.steps[-1].states, self.previous[-1]) if self.masks else ()
        found = [next(_masked(new, old), None) for new, old in pairs]
        masks = {each[1] for each in found if each}
        if len(masks) == 1:
            self._add_mask(tuple(each[0] for each in takewhile(bool, found) if each), masks.pop())

    def _add_mask(self, states: tuple[Span, ...], mask: Span | None) -> None:
        if mask and states:
            self.masks.append(mask)
            self.masked_states.append(states)


def _same_cell(a: Cell, b: Cell) -> bool:
    """Compare weights by content too, since constant folding may have given each step its own copy."""
    if a == b or len(a.terms) != len(b.terms):
        return a == b
    originals = {theirs.weight: ours.weight for ours, theirs in zip(a.terms, b.terms)}
    gates = {name: tuple(t._replace(weight=originals[t.weight]) for t in gate) for name, gate in b.gates.items()}
    return a == b._replace(gates=gates) and all(
        x is y or (x and y and x.weight and y.weight and np.array_equal(x.weight.data, y.weight.data))
        for x, y in originals.items()
    )


def _common_mask(later: Iterable[Span], new: Iterable[Span], old: Iterable[Span]) -> Span | None:
    masks = set(map(mask_between, later, new, old))
    return masks.pop() if len(masks) == 1 else None


def _masked(new: Span, old: Span) -> Iterator[tuple[Span, Span]]:
    """The blends of `new` with `old`, each with its mask."""
    values = [new.value]
    for _ in range(_LONGEST_BLEND):
        values = [op.writes[0] for value in values for op in value.readers if op.type in EXPANDABLE]
        for value in values:
            if (
                is_matrix(value)
                and value.block is new.value.block
                and (mask := mask_between(Span.whole(value), new, old))
            ):
                yield Span.whole(value), mask


def link_steps(steps: Iterable[Step]) -> list[Chain]:
    """The chains, in the order in which they end."""
    by_last_state: dict[Span, Chain] = {}
    for step in steps:
        chain = next((chain for chain in _candidates(step, by_last_state) if chain.extend(step)), None)
        if chain:
            del by_last_state[chain.steps[-2].states[-1]]
        by_last_state[step.states[-1]] = chain or Chain(step)
    for chain in by_last_state.values():
        chain.finish()
    return list(by_last_state.values())


def _candidates(step: Step, by_last_state: dict[Span, Chain]) -> list[Chain]:
    if step.carried in by_last_state:
        return [by_last_state[step.carried]]
    return [by_last_state[new] for _, new, _ in blends(step.carried) if new in by_last_state]
