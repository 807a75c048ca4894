"""Analyzes a `while` op as a counted loop: finds its trip count, and its integers as functions of the step."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property

from graphopt.ir import Dim, Op, TensorType, Value, is_nonnegative, symbols, unknown_dim, unknown_int
from graphopt.ops import attr, fill_value, has_overrides, info_of, main_input, replace_axis, scale_and_shift, traits
from graphopt.rewrite import Refusal, infer_op, require

from ..match.views import is_trivial_view, pick_of, static_scalar

# Each comparison holds while sign * (Y - X) + slack is positive.
_COMPARISONS = {"less_than": (1, 0), "less_equal": (1, 1), "greater_than": (-1, 0), "greater_equal": (-1, 1)}
_OPERATORS: dict[str, Callable[[Dim, Dim], Dim]] = {
    "elementwise_add": operator.add,
    "elementwise_sub": operator.sub,
    "elementwise_mul": operator.mul,
}


class CountedLoop:
    """Integers are symbolic dims, in which the symbol `step` stands for the number of the iteration."""

    def __init__(self, op: Op) -> None:
        self.op = op
        self.body = op.blocks[0]
        self.step = unknown_dim()  # Counts from 0.
        self.holders: dict[Dim, Value] = {}  # Values from outside the loop, by the integer that they hold.
        self._counters: dict[Value, Dim | None] = {}
        self._unknowns: dict[Value, Dim] = {}

    @contextmanager
    def step_shapes(self) -> Iterator[None]:
        """Temporarily give the body the shapes of a step in mid-loop, which shape inference cannot assume.

        x[t:t + 1] has a length of 1, as t is in range. A fed state has the width that each step gives it.
        """
        before: dict[Value, TensorType] = {}
        for op in self.body.ops:
            if op.type != "assign" or not (state := op.writes[0]).is_state:
                continue
            old, new = state.type.shape or (), op.input("X").type.shape or ()
            if old and len(old) == len(new) and isinstance(new[-1], int) and not isinstance(old[-1], int):
                before.setdefault(state, state.type)
                state.type = state.type._replace(shape=(*old[:-1], new[-1]))
        for op in self.body.ops:
            if op.blocks or any(value.is_state for value in op.writes):
                continue
            types = {value: value.type for value in op.writes}
            if not before.keys().isdisjoint(op.reads):
                infer_op(op)
            out = op.writes[0] if op.type == "slice" and not attr(op, "decrease_axis") else None
            if out and out.type.shape and (pick := pick_of(out, self.scalar)):
                out.type = out.type._replace(shape=replace_axis(out.type.dims, pick.axis, 1))
            before |= {value: type for value, type in types.items() if value.type != type}
        try:
            yield
        finally:
            for value, type in before.items():
                value.type = type

    def update(self, state: Value) -> Op | None:
        """The op in the body that writes a variable."""
        writers = [op for op in state.writers if op.block is self.body]
        require(len(writers) <= 1, "the loop writes a variable twice in one step")
        return writers[0] if writers else None

    def affine(self, dim: Dim | None) -> tuple[Dim, int] | None:
        """(start, stride), if an integer moves by 1 or -1 at each step."""
        for stride in (1, -1) if dim is not None else ():
            assert dim is not None
            if symbols(self.step).isdisjoint(symbols(start := dim - stride * self.step)):
                return start, stride
        return None

    def scalar(self, value: Value, reader: Op) -> Dim | None:
        """The integer that `value` holds when `reader` runs. The reader is in the loop or before it."""
        if not value.is_state:
            found = static_scalar(value)
            if found is None and value.producer:
                found = self._result(value.producer)
            if value.block is not self.body and value.type.dtype in ("int32", "int64") and value.type.size == 1:
                found = self._unknowns.setdefault(value, unknown_int()) if found is None else found
                self.holders.setdefault(found, value)
            return found
        if writers := value.writers_before(reader):
            return self._result(writers[-1])
        if reader.block is not self.body:
            return None
        return self._counter(value) if self.update(value) else self.scalar(value, self.op)

    def _counter(self, state: Value) -> Dim | None:
        """The value of an induction variable at the start of a step. None unless each step adds the same number."""
        if state not in self._counters:
            update = self.update(state)
            assert update
            self._counters[state] = before = unknown_int()
            after, initial = self._result(update), self.scalar(state, self.op)
            stride = None if after is None else after - before
            self._counters[state] = (
                initial + stride * self.step if isinstance(stride, int) and initial is not None else None
            )
        return self._counters[state]

    def _result(self, op: Op) -> Dim | None:
        """The integer that an op computes."""
        if not info_of(op) or op.blocks:
            return None
        if op.type == "lod_array_length":
            return self._length(op.input("X"), op)
        if any(value.type.dtype not in ("int32", "int64", None) for value in (*op.reads, op.writes[0])):
            return None
        if op.type == "fill_constant" and not op.reads and set(attr(op, "shape")) <= {1}:
            return int(fill_value(op))
        if op.is_a("slice", traits.GATHER):
            return self._element(op)
        return self._arithmetic(op)

    def _arithmetic(self, op: Op) -> Dim | None:
        if op.is_a("assign", "cast") or is_trivial_view(op):
            return self.scalar(main_input(op), op)
        if op.type in _OPERATORS:
            x, y = self.scalar(op.input("X"), op), self.scalar(op.input("Y"), op)
            return None if x is None or y is None else _OPERATORS[op.type](x, y)
        if op.type == "increment" and (x := self.scalar(main_input(op), op)) is not None:
            return x + int(attr(op, "step"))
        if op.type == "scale" and (x := self.scalar(main_input(op), op)) is not None and not has_overrides(op):
            scale, shift = scale_and_shift(op)
            return x * int(scale) + int(shift) if scale % 1 == shift % 1 == 0 else None
        return None

    def _element(self, op: Op) -> Dim | None:
        """An element of a range, which is how a Python `for` gets its variable."""
        pick = pick_of(op.writes[0], self.scalar)
        numbers = pick and pick.tensor.made_by("range")
        if not (pick and numbers and is_nonnegative(pick.position)):
            return None
        start, stride = (self.scalar(numbers.input(slot), numbers) for slot in ("Start", "Step"))
        return None if start is None or stride is None else start + stride * pick.position

    def _length(self, array: Value, reader: Op) -> Dim | None:
        """The length of an array that grows by one element at each step. `carries.written` checks that it does."""
        if reader.block is not self.body or not self.update(array):
            return None
        return self.step + len(array.writers_before(self.op)) + len(array.writers_before(reader))

    @cached_property
    def count(self) -> Dim:
        """The number of steps."""
        condition = self.op.input("Condition")
        first, update = condition.writers_before(self.op), self.update(condition)
        count = self._steps_left(first[-1]) if first else None
        left = self._steps_left(update) if update else None
        if count is None or left != count - 1 - self.step:
            raise Refusal("the loop does not run a number of steps that is known when it starts")
        return count

    def _steps_left(self, op: Op) -> Dim | None:
        """The integer that must be positive for the condition which `op` writes to hold."""
        if op.type == "assign" and (source := op.input("X").producer):
            return self._steps_left(source)
        if op.type not in _COMPARISONS:
            return None
        (sign, slack), x, y = _COMPARISONS[op.type], self.scalar(op.input("X"), op), self.scalar(op.input("Y"), op)
        return None if x is None or y is None else sign * (y - x) + slack
