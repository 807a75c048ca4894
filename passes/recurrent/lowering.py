"""Chooses the op for a recurrence, and gives its results in the forms that a program may have read."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from graphopt.ir import Value
from graphopt.ops import info_of
from graphopt.ops.traits import VIEW as RESHAPES
from graphopt.rewrite import Refusal, Rewriter

from .batch import common_batch
from .build import Builder, uniform_number
from .kernels import Run, run_fused_lstm, run_gru, run_rnn
from .padding import Padding, step_from
from .recurrence import Recurrence
from .series import Series
from .weights import Weights

# From this size on, and beyond a small batch, the matrix products of unrolled steps beat those within rnn and gru.
_WIDE_CELL = 192
_SMALL_BATCH = 4
_MOVES = (*RESHAPES, "assign", "slice", "split", "unstack", "unbind", "expand_v2", "tile", "transpose2")


class _CellStateNeeded(Exception):
    """The op that was chosen gives no cell state."""


Lower = Callable[[Recurrence], "Lowered"]


def plan_fusion(rewrite: Rewriter, plan: Callable[[Builder, Lower], None]) -> None:
    """Plan an edit with the faster ops that keep no cell state, or again with others if it asks for one."""
    try:
        build = Builder(rewrite)
        plan(build, lambda recurrence: Lowered(build, recurrence, with_cell=False))
    except _CellStateNeeded:
        rewrite.start_over()
        build = Builder(rewrite)
        plan(build, lambda recurrence: Lowered(build, recurrence, with_cell=True))


class Lowered:
    """A planned recurrence. States go by number: h is 0, and an LSTM's c is 1."""

    def __init__(self, build: Builder, recurrence: Recurrence, with_cell: bool) -> None:
        self._build, self._recurrence, self._with_cell = build, recurrence, with_cell
        cell, lengths = recurrence.cell, recurrence.lengths
        build.rewrite.require(recurrence.inputs, "the cell has no input")
        self._weights = Weights(build, cell, recurrence.replaces)
        first = recurrence.inputs[0].at_source(build)
        time, backward = (1, lengths.padding_first) if lengths else (first.time, first.backward)
        time = min(time, 1)
        inputs = [each.arranged(build, time, backward) for each in recurrence.inputs]
        build.rewrite.require(not any(each.type.lod for each in inputs), "the input of the cell has a LoD")
        states = [_as_matrix(build, state, cell.size) for state in recurrence.initial]
        counts = [build.reshape(build.cast(lengths.value, "int32"), -1)] if lengths else []
        operands = common_batch(build, [(x, 1 - time) for x in inputs] + [(each, 0) for each in states + counts])
        self._x = Series(build.concat(operands[: len(inputs)], 2), time, backward)
        self._states = operands[len(inputs) :][: len(states)]
        self._initial = [] if all(_is_zero(build, each) for each in states) else self._states
        self._padding = Padding(build, self._x.value, operands[-1]) if lengths else None

    def final(self, state: int) -> Value:
        """A state after the last real step of each row."""
        run, padding = self._run, self._padding
        if run.finals and (not padding or (state == 1 and self._with_cell)):
            return run.finals[state]
        if padding:
            return padding.last(self._from_run(state).arranged(self._build, 1), next(iter(self._initial[state:]), None))
        return self._from_run(state).step(self._build, -1)

    def series(self, state: int, is_held: bool) -> Series:
        """A state after each step: as the next one gets it, or as the cell gave it before padding was discarded."""
        if is_held:
            return self._padded(state, lambda: self._resting(state))
        states = range(len(self._states))
        return self._padded(
            state, lambda: step_from(self._weights, self._x.value, [self._resting(each) for each in states])[state]
        )

    def zero_padded(self, state: int) -> Series:
        return self._padded(state, lambda: None)

    def _resting(self, state: int) -> Value:
        """A state throughout the padding."""
        return self._build.unsqueeze(self._states[state] if self._x.backward else self.final(state), 1)

    def _padded(self, state: int, filling: Callable[[], Value | None]) -> Series:
        build, padding, series = self._build, self._padding, self._from_run(state)
        if not padding:
            return series
        real, other = series.arranged(build, 1), filling()
        real = padding.mirrored(real) if self._x.backward else real
        whole = build.blend(padding.mask, real, other) if other else build.arithmetic("mul", real, padding.mask)
        return Series(whole, 1, self._x.backward)

    def _from_run(self, state: int) -> Series:
        if state < len(self._run.series):
            return self._run.series[state]
        if self._with_cell:
            raise Refusal("the rnn op does not give the cell state of every step; --target cpu allows that")
        raise _CellStateNeeded

    @cached_property
    def _run(self) -> Run:
        x, padding, options = self._x, self._padding, self._build.rewrite.options
        if padding:
            x = Series(padding.mirrored(x.value) if x.backward else x.value, 1)
        cell, require = self._recurrence.cell, self._build.rewrite.require
        if cell.kind == "LSTM" and options.target == "cpu":
            return run_fused_lstm(self._weights, x, self._initial, self._with_cell)
        if self._recurrence.is_unrolled and cell.size >= _WIDE_CELL:
            require(
                options.batch_size and options.batch_size <= _SMALL_BATCH,
                f"at a large batch, Paddle's recurrent ops are slower than unrolled steps of size {cell.size}; "
                f"--batch-size {_SMALL_BATCH} or less allows them",
            )
        if cell.kind == "reset-first GRU":
            require(options.target == "cpu", "the rnn op resets after the product; --target cpu allows this GRU")
            return run_gru(self._weights, x, self._initial)
        mask = padding.mask if padding and cell.kind == "LSTM" and self._with_cell else None
        return run_rnn(self._weights, x, self._initial, mask)


def _as_matrix(build: Builder, state: Value, size: int) -> Value:
    return state if state.type.rank == 2 else build.reshape(state, -1, size)


def _is_zero(build: Builder, state: Value) -> bool:
    """Sees through ops that only move or repeat elements."""
    while (op := build.producer(state)) and info_of(op) and op.type in _MOVES:
        state = op.input("Input" if op.type == "slice" else "X")
    return uniform_number(state, build.producer(state)) == 0
