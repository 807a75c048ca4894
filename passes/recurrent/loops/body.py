"""Expresses the values of a loop's body without the loop, as tensors that hold all steps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from graphopt.ir import Dim, Expr, Op, Value
from graphopt.ops import has_overrides, is_pure, result
from graphopt.rewrite import Refusal, require

from ..build import Builder
from ..match.columns import Span, origin
from ..match.inputs import columns_of, simplified, state_of
from ..match.lifting import lift, varying_operands, window
from ..match.masks import NOT_A_LENGTH, read_mask
from ..match.steps import Step, mask_between
from ..match.views import Pick, pick_of, unviewed
from ..recurrence import Lengths, Lower, Recurrence, Results
from ..series import Series
from .carries import Carry, carry_of, initial_of
from .counting import CountedLoop


def require_plain_body(loop: CountedLoop) -> None:
    """Refuse a loop that `LoopBody` cannot describe."""
    require(isinstance(loop.count, Expr) or loop.count > 0, "the loop runs no step")
    for value in loop.op.writes:
        require(not (value.persistable or value.escapes), "the loop writes a variable that outlives the call")
    for op in loop.body.ops:
        # Matching assumes that a float variable has one value throughout a step's arithmetic.
        for value in op.reads if op.type not in ("assign", "write_to_array") or not op.writes[0].is_state else ():
            if value.is_state and value.kind == "tensor" and not (value.type.dtype or "").startswith(("int", "bool")):
                require(not value.writers_before(op), "the loop reads a state again after updating it")


class LoopBody:
    """Plans, on demand, the ops that compute a value of the body outside the loop."""

    def __init__(self, build: Builder, loop: CountedLoop) -> None:
        self._build, self._loop = build, loop
        self._series: dict[tuple[Value, bool], Series] = {}
        self._invariants: dict[Value, Value | None] = {}
        # For each value that a cell computes: its recurrence, the index of the state, and whether it is after the mask.
        self.results: dict[Value, tuple[Results, int, bool]] = {}

    @classmethod
    def with_fused_cells(cls, build: Builder, lower: Lower, loop: CountedLoop, steps: Sequence[Step]) -> LoopBody:
        """Lower the cell of each step, in order, since one may read the results of those before it."""
        body = cls(build, loop)
        for step in steps:
            body._add_cell(lower, step)
        return body

    def series(self, value: Value, reader: Op | None = None) -> Series:
        """What `value` holds at every step. A variable is taken as `reader` sees it, or else as the step starts."""
        reader = reader or self._loop.body.ops[0]
        key = value, value.is_state and bool(value.writers_before(reader))
        if key not in self._series:
            found = self._step_numbers(value, reader) or self._find_series(unviewed(value))
            self._series[key] = found.shaped(self._build, value.type.dims)
        return self._series[key]

    def last(self, value: Value, reader: Op | None = None) -> Value:
        """What `value` holds at the last step."""
        build = self._build
        lowered, state, after_mask = self.results.get(unviewed(value), (None, 0, False))
        if lowered and after_mask:
            return build.shaped_like(lowered.final(state), value)
        if invariant := self.invariant(value):
            return invariant
        op = value.producer
        if op and op.type == "concat" and not has_overrides(op):
            return result(build.rewrite.clone(op, X=[self.last(each, op) for each in op.reads]))
        return self.series(value, reader).step(build, -1)

    def invariant(self, value: Value) -> Value | None:
        """An equal value outside the loop, if `value` is loop-invariant."""
        if value not in self._invariants:
            self._invariants[value] = self._hoisted(value)
        return self._invariants[value]

    def _hoisted(self, value: Value) -> Value | None:
        op = value.producer
        if value.is_state:
            return None if self._loop.update(value) else value
        if op is None or op.block is not self._loop.body:
            return value
        if not is_pure(op) or not all(map(self.invariant, op.reads)):
            return None
        operands = {slot: [self.invariant(each) for each in values] for slot, values in op.inputs.items()}
        return self._build.rewrite.clone(op, **operands).writes[op.writes.index(value)]

    def _require_invariant(self, value: Value) -> Value:
        invariant = self.invariant(value)
        if invariant is None:
            raise Refusal("an operand that must be the same at every step is not")
        return invariant

    def _find_series(self, value: Value) -> Series:
        build, loop, op = self._build, self._loop, value.producer
        if value in self.results:
            lowered, state, after_mask = self.results[value]
            return lowered.series(state, after_mask)
        if invariant := self.invariant(value):
            return Series(build.expand(build.unsqueeze(invariant, 0), self.count, *[-1] * invariant.type.rank), 0)
        if op is None or op.type == "read_from_array":
            raise Refusal("a step uses a result of the previous one, other than as the state of a cell")
        pick = pick_of(value, loop.scalar)
        if pick and (tensor := self.invariant(pick.tensor)):
            if progression := loop.affine(pick.position):
                first = pick._replace(tensor=tensor, position=progression[0])
                if series := window(build, self._with_a_step(first), progression[1], loop.count, lambda: self.count):
                    return series
            raise Refusal("the loop does not take the steps of its input one after the other")
        varying = varying_operands(op)
        if varying is None or value is not result(op):
            raise Refusal(f"the loop also runs {op.type}, which cannot take all steps at once")
        operands = {each: self.series(each, op) for each in varying if op.type == "concat" or not self.invariant(each)}
        require(operands, f"a parameter of {op.type} changes from step to step")
        return lift(build, op, operands, self._require_invariant)

    def _with_a_step(self, first: Pick) -> Pick:
        """If the loop may run no step, lengthen the tensor that it reads, so that there is one to compute."""
        tensor, axis, start, _ = first
        if not self._may_run_no_step or tensor.is_state or tensor.kind != "tensor":
            return first
        if isinstance(start, int) and start < 0:
            start += tensor.type.dims[axis]
        lowest = start if isinstance(start, int) else start - self._loop.count + 1
        if not isinstance(lowest, int) or lowest < 0:
            return first
        build = self._build
        spare = build.zeros_like(tensor, axis, build.scale(self._ran, -lowest - 1, lowest + 1))
        if tensor.type.dtype != "float32":
            return Pick(build.concat([tensor, spare], axis), axis, start)
        # oneDNN's concat crashes on an empty batch, and it leaves float64 to the plain kernel. Paddle's bfloat16 mode
        # raises on such a cast if it follows a oneDNN op, so the steps are joined in reverse, after a plain flip.
        parts = [build.cast(each, "float64") for each in (spare, build.emit("flip", X=tensor, axis=[axis]))]
        return Pick(build.emit("flip", X=build.cast(build.concat(parts, axis), "float32"), axis=[axis]), axis, start)

    def _step_numbers(self, value: Value, reader: Op) -> Series | None:
        """The series of an integer that counts the steps."""
        build, loop, dtype = self._build, self._loop, value.type.dtype or ""
        progression = loop.affine(loop.scalar(value, reader)) if dtype.startswith("int") else None
        if progression is None or (first := self._as_tensor(progression[0], dtype)) is None:
            return None
        numbers = build.scale(build.arange(build.cast(self.count, dtype)), progression[1])
        return Series(build.arithmetic("add", numbers, first), 0)

    @cached_property
    def count(self) -> Value:
        """The number of steps to compute, as a tensor. Fused ops need one, even if the loop runs none."""
        build = self._build
        return build.arithmetic("max", self._count, build.literal([1])) if self._may_run_no_step else self._count

    def unless_skipped(self, final: Value, initial: Callable[[], Value]) -> Value:
        """A result of the loop: `final`, or its initial value if the loop runs no step."""
        if not self._may_run_no_step:
            return final
        build, start = self._build, initial()
        if len(start.type.shape or ()) != final.type.rank or start.type.dtype != final.type.dtype:
            return final  # It is the exporter's placeholder for a variable that only the loop defines.
        if not final.type.rank:
            return build.reshape(self.unless_skipped(build.reshape(final, 1), lambda: build.reshape(start, 1)))
        if start.type.dims == final.type.dims and start.type.dtype != "bool":
            everywhere = build.emit("expand_v2", X=self._ran, Shape=build.emit("shape", Input=start))
            return build.emit("where", Condition=build.cast(everywhere, "bool"), X=final, Y=start)
        # The two may differ in size, as when a state of one row is broadcast. So join them, and take one out.
        axis, *others = [each for each, dim in enumerate(start.type.dims) if dim != final.type.dims[each]] or [0]
        require(not others, "a result may have another shape if the loop runs no step")
        ran, size = self._ran, build.size(start, axis)
        first, end = build.arithmetic("mul", ran, size), build.arithmetic("mul", ran, build.size(final, axis))
        numbers = build.emit("range", Start=first, End=build.arithmetic("add", end, size), Step=build.literal([1]))
        joined = build.concat([start, final, build.zeros_like(start, axis, 1)], axis)  # It crashes if all are empty.
        return build.emit("gather", X=joined, Index=numbers, axis=axis)

    @cached_property
    def _ran(self) -> Value:
        """1 if the loop runs a step, and 0 if not."""
        return self._build.cast(self._build.emit("less_than", X=self._build.literal([0]), Y=self._count), "int32")

    @cached_property
    def _may_run_no_step(self) -> bool:
        """Whether the program may give a result without a step. It cannot stack an empty array."""
        loop = self._loop
        return isinstance(loop.count, Expr) and not any(
            reader.type == "tensor_array_to_tensor" and reader.block is loop.op.block
            for array in loop.op.outputs["Out"]
            if array.kind == "array" and all(op.within(loop.op.block) is loop.op for op in array.writers)
            for reader in array.readers
        )

    @cached_property
    def _count(self) -> Value:
        count = self._as_tensor(self._loop.count, "int32")
        if count is None:
            raise Refusal("no tensor holds the number of steps")
        return count

    def _as_tensor(self, number: Dim, dtype: str) -> Value | None:
        """A tensor of shape [1] that holds a number."""
        build = self._build
        if isinstance(number, int):
            return build.literal([number], dtype)
        for held, value in self._loop.holders.items():
            if isinstance(extra := number - held, int):
                tensor = build.reshape(build.cast(value, dtype), 1)
                return build.arithmetic("add", tensor, build.literal([extra], dtype)) if extra else tensor
        return None

    def _add_cell(self, lower: Lower, step: Step) -> None:
        build = self._build
        hidden = next((source for source in step.sources if self._link(source, step.states[0])), None)
        require(hidden, "the hidden state that the cell gives is not the one that its gates read next")
        assert hidden
        previous = step.previous(hidden)
        links = [link for spans in zip(previous, step.states) if (link := self._link(*spans))]
        require(len(links) == len(previous) and previous[0] == hidden, "the cell's state is changed between steps")
        cell, sources = step.cell(hidden)
        inputs = [columns_of(build, self.series(span.value), span) for span in sources]
        initial = [
            state_of(build, initial_of(build, self._loop, carry.variable), span)
            for span, (carry, _, _) in zip(previous, links)
        ]
        lengths = {self._lengths(mask) for _, _, mask in links}
        require(len(lengths) == 1, "h and c are held by different masks")
        recurrence = Recurrence(cell, inputs, initial, set(self._loop.op.walk()), lengths.pop())
        lowered = lower(simplified(build, recurrence))
        for state, (new, (_, carried, _)) in enumerate(zip(step.states, links)):
            self.results |= {new.value: (lowered, state, False)} | {carried.value: (lowered, state, True)}

    def _link(self, old: Span, new: Span) -> tuple[Carry, Span, Span | None] | None:
        """If `new` becomes the next step's `old`, return the carry, the span stored in it, and any mask applied."""
        carry = carry_of(self._loop, old.value)
        if carry is None or carry.next.type.dims[-1:] != old.value.type.dims[-1:]:
            return None
        carried = origin(old.of(carry.next))
        mask = None if carried == new else mask_between(carried, new, old)
        return (carry, carried, mask) if carried == new or mask else None

    def _lengths(self, mask: Span | None) -> Lengths | None:
        if mask is None:
            return None
        lengths, position = read_mask(mask, self._loop.scalar)
        progression = self._loop.affine(position)
        require(progression in ((0, 1), (self._loop.count - 1, -1)), NOT_A_LENGTH)
        return Lengths(self._require_invariant(lengths), padding_first=progression != (0, 1))
