"""Moves between dense [batch, time, width] tensors and the LoD tensors that Paddle's fast kernels take.

Those kernels, and most float ops around them, raise or crash on a batch of no rows, which `rnn` accepts. So such a
batch gets one spare row of zeros. Results are looked up by the numbers of the real steps, which leaves it out.
"""

from dataclasses import dataclass

from graphopt.ir import Value

from ..build import Builder


@dataclass(frozen=True)
class Packing:
    """Makes one sequence of each row of `x`. If `x` is a LoD tensor already, it stays as it is."""

    build: Builder
    x: Value
    may_be_empty: bool = True

    @property
    def is_dense(self) -> bool:
        return self.x.type.rank == 3

    def rows(self, value: Value, width: int | None = None) -> Value:
        """The steps of `value`, which has the batch and time of `x`, as one matrix. It may lack the LoD."""
        if not self.is_dense:
            return value
        return self.build.reshape(self.with_spare(value), -1, width or int(value.type.dims[2]))

    def with_spare(self, value: Value) -> Value:
        """Add the spare row, if the batch is empty, to a value that has the batch as its first axis."""
        if not (self.is_dense and self.may_be_empty):
            return value
        return self.build.concat([value, self.build.zeros_like(value, 0, self._spare)], 0)

    def sequences(self, rows: Value) -> Value:
        """Give `rows` the LoD."""
        build = self.build
        if not self.is_dense:
            return with_sequences(build, rows, self.x)
        end = build.arithmetic("add", self._total, build.literal([1]))
        return with_sequences(build, rows, build.emit("range", Start=build.literal([0]), End=end, Step=self._steps))

    def row_numbers(self) -> Value:
        """0, 1, ... as a column with the LoD."""
        return self.sequences(self.build.unsqueeze(self._numbers, 1))

    def unpack(self, rows: Value, step: int | None = None) -> Value:
        """The dense form of a kernel's result, or one step of it."""
        build = self.build
        numbers = build.reshape(self._numbers, self._batch, self._steps)
        numbers = numbers if step is None else build.pick(numbers, 1, step)
        return build.lookup(rows, build.cut(numbers, 0, 0, build.size(self.x, 0)) if self.may_be_empty else numbers)

    @property
    def _numbers(self) -> Value:
        total = self._total if self.is_dense else self.build.size(self.x, 0)
        return self.build.arange(self.build.cast(total, "int64"))

    @property
    def _steps(self) -> Value:
        return self.build.size(self.x, 1)

    @property
    def _spare(self) -> Value:
        """1 for a batch of no rows, and 0 for more. For no steps it raises, where the ops after it would crash."""
        arithmetic = self.build.arithmetic
        count = arithmetic("mul", self.build.size(self.x, 0), self._steps)
        return arithmetic("floordiv", self._steps, arithmetic("add", count, self._steps))

    @property
    def _batch(self) -> Value:
        """The number of rows, with the spare one."""
        rows = self.build.size(self.x, 0)
        return self.build.arithmetic("add", rows, self._spare) if self.may_be_empty else rows

    @property
    def _total(self) -> Value:
        return self.build.arithmetic("mul", self._batch, self._steps)


def with_sequences(build: Builder, x: Value, like: Value) -> Value:
    """Give `x` the LoD of `like`, which is a LoD tensor or a tensor of offsets."""
    return build.emit("lod_reset", X=x, Y=like, target_lod=[0])  # Paddle 3's new IR needs a nonempty target_lod.
