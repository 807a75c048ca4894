"""A value at every step, held in one tensor. Transposes and flips are planned only once a layout is asked for."""

from __future__ import annotations

from typing import NamedTuple

from graphopt.ir import Op, Shape, Value
from graphopt.ops import attr, info_of, result, traits

from .build import Builder
from .shapes import without_units


class Series(NamedTuple):
    value: Value
    time: int  # The axis that indexes the steps.
    backward: bool = False  # Whether the steps are stored in reverse order.

    @property
    def step_shape(self) -> Shape:
        dims = self.value.type.dims
        return dims[: self.time] + dims[self.time + 1 :]

    def mirrored(self, condition: bool = True) -> Series:
        """The same tensor read in the opposite order, if `condition` holds."""
        return self._replace(backward=self.backward != condition)

    def at_source(self, build: Builder) -> Series:
        """The same steps, traced back through any ops that only move or flip the time axis."""
        op = build.producer(self.value)
        source = self._across(op, forward=False) if op else None
        return source.at_source(build) if source else self

    def arranged(self, build: Builder, time: int, backward: bool = False) -> Value:
        """A tensor that has the steps along this axis and in this order."""
        if (time, backward) == self[1:]:
            return self.value
        value, source_time, source_backward = self.at_source(build)
        if backward != source_backward:
            value = build.emit("flip", X=value, axis=[source_time])
        order = [axis for axis in range(value.type.rank) if axis != source_time]
        order.insert(time, source_time)
        return value if time == source_time else build.emit("transpose2", X=value, axis=order)

    def shaped(self, build: Builder, shape: Shape) -> Series:
        """Add or drop axes of size 1, so that each step has them where `shape` does."""
        have, want = self.step_shape, shape
        surplus = len(without_units(have)) - len(without_units(want))
        if surplus:  # The batch is known to be 1 in one shape, and is symbolic in the other.
            have, want = (_with_unit_batch(have), want) if surplus > 0 else (have, _with_unit_batch(want))
        units = [[axis for axis, dim in enumerate(dims, 1) if dim == 1] for dims in (have, want)]
        build.rewrite.require(
            len(have) - len(units[0]) == len(want) - len(units[1]), "the shape of a step is not known"
        )
        if units[0] == units[1]:
            return self
        value = self.arranged(build, 0, self.backward)
        for axis in reversed(units[0]):
            value = build.pick(value, axis, 0)  # Paddle 3's new IR fails on a squeeze that a transpose follows.
        return Series(build.unsqueeze(value, *units[1]), 0, self.backward)

    def joined(self, build: Builder, axis: int) -> Value:
        """The steps concatenated along one of their own axes."""
        return build.emit("flatten_contiguous_range", X=self.arranged(build, axis), start_axis=axis, stop_axis=axis + 1)

    def step(self, build: Builder, index: int) -> Value:
        return build.pick(self.value, self.time, -1 - index if self.backward else index)

    def replace(self, build: Builder, old: Value, time: int) -> None:
        """Replace `old`, which has the steps along `time`, together with any transposes and flips that follow it."""
        target = Series(old, time)
        while (op := target.value.sole_reader) and (onward := target._across(op, forward=True)):
            if onward.value.is_state or op.block is not old.block:
                break
            target = onward
        build.rewrite.replace(target.value, self.arranged(build, target.time, target.backward))

    def _across(self, op: Op, forward: bool) -> Series | None:
        """The same steps on the other side of an op that only moves or flips the time axis."""
        if not op.is_a(traits.FLIP, traits.TRANSPOSE) or not info_of(op) or op.input("X").is_state:
            return None
        other, rank = result(op) if forward else op.input("X"), self.value.type.rank
        axes = [axis % rank for axis in attr(op, "axis")]
        if op.type in traits.FLIP:
            return Series(other, self.time, not self.backward) if axes == [self.time] else None
        before, after = (self.time, axes.index(self.time)) if forward else (axes[self.time], self.time)
        axes.remove(before)
        return Series(other, after if forward else before, self.backward) if axes == sorted(axes) else None


def _with_unit_batch(shape: Shape) -> Shape:
    return tuple(dim if isinstance(dim, int) else 1 for dim in shape)
