"""Chooses the op for a recurrence, and derives from its outputs the results that a program reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TypeVar

from graphopt.ir import Value
from graphopt.rewrite import Refusal, Rewriter

from ..build import Builder, is_zero
from ..cell import Kind
from ..recurrence import Lower, Recurrence, Results
from ..series import Series
from .batch import common_batch
from .fused_lstm import has_fused_lstm
from .kernels import Run, run_fused_lstm, run_gru, run_rnn
from .padding import Padding, plan_padding, step_from
from .weights import Weights, prepare_weights

# Unrolled steps are faster than rnn and gru when the cell is at least this wide and the batch is not small.
_WIDE_CELL = 192
_SMALL_BATCH = 4
_Result = TypeVar("_Result")


class _CellStateNeeded(Exception):
    """A result needs the cell state, which the chosen op does not output."""


def plan_fusion(rewrite: Rewriter, plan: Callable[[Builder, Lower], None]) -> None:
    """Run `plan` with the faster ops, which output no cell state. If it reads one, start over with ops that do."""
    try:
        build = Builder(rewrite)
        plan(build, partial(_lower, build, with_cell=False))
    except _CellStateNeeded:
        rewrite.start_over()
        build = Builder(rewrite)
        plan(build, partial(_lower, build, with_cell=True))


def _lower(build: Builder, recurrence: Recurrence, with_cell: bool) -> Results:
    """Plan the operands: one input tensor, and initial states and lengths that have its batch size."""
    cell, lengths = recurrence.cell, recurrence.lengths
    build.rewrite.require(recurrence.inputs, "the cell has no input")
    weights = prepare_weights(build, cell, recurrence.replaces)
    first = recurrence.inputs[0].at_source(build)
    time, backward = (1, lengths.padding_first) if lengths else (min(first.time, 1), first.backward)
    inputs = [each.arranged(build, time, backward) for each in recurrence.inputs]
    build.rewrite.require(not any(each.type.lod for each in inputs), "the input of the cell has a LoD")
    states = [_as_matrix(build, state, cell.size) for state in recurrence.initial]
    counts = [build.reshape(build.cast(lengths.value, "int32"), -1)] if lengths else []
    operands = [*inputs, *states, *counts]
    if recurrence.broadcasts:
        operands = common_batch(build, [(x, 1 - time) for x in inputs] + [(each, 0) for each in states + counts])
    x = Series(build.concat(operands[: len(inputs)], 2), time, backward)
    start_states = operands[len(inputs) :][: len(states)]
    initial = [] if all(is_zero(build, each) for each in states) else start_states
    padding = plan_padding(build, x.value, operands[-1]) if lengths else None
    return _Lowered(build, recurrence, with_cell, weights, x, start_states, initial, padding)


@dataclass
class _Lowered:
    """Implements `Results`. The fused op is planned when the first result is asked for."""

    _build: Builder
    _recurrence: Recurrence
    _with_cell: bool  # Whether the op must output the cell state.
    _weights: Weights
    _x: Series
    _states: list[Value]  # The initial states, each [batch, size].
    _initial: list[Value]  # The same for the op to read, or empty if they are all zero.
    _padding: Padding | None

    def final(self, state: int) -> Value:
        return self._given(self._run.finals, state)

    def series(self, state: int, after_mask: bool) -> Series:
        if after_mask:
            return self._padded(state, lambda: self._during_padding(state))
        states = range(len(self._states))
        return self._padded(
            state,
            lambda: step_from(self._weights, self._x.value, [self._during_padding(each) for each in states])[state],
        )

    def zero_padded(self) -> Series:
        return self._run.series[0] if self._run.is_zero_on_padding else self._padded(0, lambda: None)

    def _during_padding(self, state: int) -> Value:
        """The value that a state keeps on padding: the initial one if padding runs first, or else the final one."""
        return self._build.unsqueeze(self._states[state] if self._x.backward else self.final(state), 1)

    def _padded(self, state: int, filling: Callable[[], Value | None]) -> Series:
        """A state after each step, with the result of `filling` on padding."""
        series = self._given(self._run.series, state)
        return series._replace(value=self._padding.filled(series.value, filling())) if self._padding else series

    def _given(self, results: Sequence[_Result], state: int) -> _Result:
        if state < len(results):
            return results[state]
        if self._with_cell:
            raise Refusal("the rnn op does not give the cell state of every step; --target cpu allows that")
        raise _CellStateNeeded

    @cached_property
    def _run(self) -> Run:
        x, padding = self._x, self._padding
        if self._recurrence.cell.kind is Kind.LSTM and has_fused_lstm(self._build.rewrite.target):
            return run_fused_lstm(self._weights, x, self._initial, padding, self._with_cell)
        if not padding:
            return self._run_standard_op(x)
        run = self._run_standard_op(Series(padding.mirrored(x.value) if x.backward else x.value, 1))
        steps = run.series[0].arranged(self._build, 1)
        held_cell = run.finals[1:] if self._with_cell else ()
        final = padding.last(steps, next(iter(self._initial), None))
        return Run([Series(padding.mirrored(steps) if x.backward else steps, 1, x.backward)], [final, *held_cell])

    def _run_standard_op(self, x: Series) -> Run:
        options, target = self._build.rewrite.options, self._build.rewrite.target
        cell, require = self._recurrence.cell, self._build.rewrite.require
        if self._recurrence.is_unrolled and cell.size >= _WIDE_CELL:
            require(
                options.batch_size and options.batch_size <= _SMALL_BATCH,
                f"at a large batch, Paddle's recurrent ops are slower than unrolled steps of size {cell.size}; "
                f"--batch-size {_SMALL_BATCH} or less allows them",
            )
        if cell.kind is Kind.RESET_FIRST_GRU:
            require(target.accepts("gru"), "the rnn op resets after the product; --target cpu allows this GRU")
            return run_gru(self._weights, x, self._initial)
        holds_cell = cell.kind is Kind.LSTM and self._with_cell
        return run_rnn(self._weights, x, self._initial, self._padding if holds_cell else None)


def _as_matrix(build: Builder, state: Value, size: int) -> Value:
    return state if state.type.rank == 2 else build.reshape(state, -1, size)
