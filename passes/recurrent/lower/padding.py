"""Handles rows of unequal lengths around a kernel that runs every row for all steps."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphopt.ir import Value

from ..build import NO_ROW, Builder
from ..cell import HIDDEN, Kind
from .weights import Weights


@dataclass(frozen=True)
class Padding:
    """Tells real steps from padding in [batch, time, width] tensors whose rows start with their real steps."""

    mask: Value  # [batch, time, 1]: 1 on real steps and 0 on padding.
    _build: Builder
    _is_real: Value  # [batch, time], in int32. In bfloat16 mode, Paddle raises on a cast from a float to a bool.
    _batch: Value  # The size of axis 0.
    _steps: Value  # The size of axis 1.
    _lengths: Value  # [batch], clipped to between 0 and the number of steps.
    _starts: Value  # [batch, 1]: the index of each row's first step once batch and time are flattened.
    _positions: Value  # [1, time]: 0, 1, ...

    def numbers(self, mirrored: bool) -> Value:
        """The number of each step once batch and time are flattened, perhaps with each row's real steps reversed."""
        build, positions = self._build, self._positions
        if mirrored:  # The padding is reversed among itself.
            last = build.unsqueeze(build.scale(build.arithmetic("add", self._lengths, self._steps), 1, -1), 1)
            positions = build.arithmetic("mod", build.arithmetic("sub", last, positions), self._steps)
        return build.arithmetic("add", positions, self._starts)

    def mirrored(self, x: Value) -> Value:
        """`x` with the real steps of each row reversed in place."""
        rows = self._rows(x, self.numbers(mirrored=True))
        return self._build.reshape(rows, self._batch, self._steps, int(x.type.dims[2]))

    def unpack(self, rows: Value, mirrored: bool) -> Value:
        """The dense form of a LoD tensor of all steps, with zeros on padding."""
        build = self._build
        numbers = build.arithmetic("max", self.numbers(mirrored), build.scale(self._is_real, -NO_ROW, NO_ROW))
        return build.lookup(rows, numbers, zeros=True)

    def last(self, x: Value, initial: Value | None) -> Value:
        """The last real step of each row, or its row of `initial` if it has none. `x` may be a kernel's LoD tensor."""
        build = self._build
        position = build.arithmetic("max", build.scale(self._lengths, 1, -1), build.literal([0]))
        last = self._rows(x, build.arithmetic("add", build.unsqueeze(position, 1), self._starts))
        return self._select(build.pick(self._is_real, 1, 0), last, initial, self._batch)

    def filled(self, x: Value, filling: Value | None) -> Value:
        """`x` with `filling`, which broadcasts to it, on padding. None stands for zeros."""
        shape = self._batch, self._steps, int(x.type.dims[2])
        return self._select(self._is_real, x, filling and self._build.expand(filling, *shape), self._batch, self._steps)

    def _select(self, mask: Value, x: Value, other: Value | None, *rows: Value) -> Value:
        """`x` where `mask` is 1. A product with the mask would let through a NaN or an infinity from padding."""
        build = self._build
        shape: tuple[int | Value, ...] = (*rows, int(x.type.dims[-1]))
        condition = build.cast(build.expand(build.unsqueeze(mask, len(rows)), *shape), "bool")
        return build.emit("where", Condition=condition, X=x, Y=other or build.fill(shape))

    def _rows(self, x: Value, numbers: Value) -> Value:
        """The steps of these numbers, as one matrix."""
        build = self._build
        if x.type.lod:
            return build.lookup(x, build.reshape(numbers, -1))
        return build.emit("gather", X=build.reshape(x, -1, int(x.type.dims[2])), Index=build.reshape(numbers, -1))


def plan_padding(build: Builder, x: Value, lengths: Value) -> Padding:
    """Plan the mask and the indices for a [batch, time, width] input with these row lengths."""
    steps, batch = build.size(x, 1), build.size(x, 0)
    capped = build.arithmetic("min", lengths, steps)
    lengths = build.arithmetic("max", capped, build.literal([0]))
    # The product comes last, because Paddle 3's new IR loses an unsqueeze that follows one.
    starts = build.arithmetic("mul", build.unsqueeze(build.arange(batch), 1), steps)
    positions = build.unsqueeze(build.arange(steps), 0)
    is_real = build.cast(build.emit("less_than", X=positions, Y=build.unsqueeze(lengths, 1)), "int32")
    mask = build.cast(build.unsqueeze(is_real, 2), "float32")
    return Padding(mask, build, is_real, batch, steps, lengths, starts, positions)


def step_from(weights: Weights, x: Value, states: Sequence[Value]) -> list[Value]:
    """Apply the cell to every step of `x` independently, each time from `states`, which are [batch, 1, size].

    This is what a cell outputs on padding, where its state does not advance.
    """
    build, cell = weights.build, weights.cell

    def add(a: Value, b: Value) -> Value:
        return build.arithmetic("add", a, b)

    def times(a: Value, b: Value) -> Value:
        return build.arithmetic("mul", a, b)

    def recurrent(gate: str, h: Value) -> Value:
        product = build.emit("matmul_v2", X=h, Y=weights.store(weights.matrix(HIDDEN, [gate]), f"hidden_{gate}"))
        return add(product, weights.store(build.reshape(weights.bias([gate]), -1), f"bias_{gate}"))

    def affine(gate: str, peephole_state: Value | None = None) -> Value:
        product = build.emit("matmul_v2", X=x, Y=weights.store(weights.input_matrix([gate]), f"input_{gate}"))
        total = add(product, recurrent(gate, states[0]))
        if peephole_state and cell.gates.get(f"{gate}c"):
            return add(total, times(peephole_state, weights.store(weights.bias([f"{gate}c"]), f"peephole_{gate}")))
        return total

    def sigmoid(gate: str, peephole_state: Value | None = None) -> Value:
        return build.emit("sigmoid", X=affine(gate, peephole_state))

    if cell.kind is Kind.LSTM:
        old = states[1]
        c = add(times(sigmoid("f", old), old), times(sigmoid("i", old), build.emit("tanh", X=affine("g"))))
        return [times(sigmoid("o", c), build.emit("tanh", X=c)), c]
    h, r = states[0], sigmoid("r")
    reset = times(r, recurrent("nh", h)) if cell.kind is Kind.GRU else recurrent("nh", times(r, h))
    n = build.emit("tanh", X=add(affine("n"), reset))
    # Each first operand has the result's shape, since oneDNN fails on some that broadcast.
    return [add(times(build.arithmetic("sub", n, h), build.scale(sigmoid("z"), -1, 1)), h)]
