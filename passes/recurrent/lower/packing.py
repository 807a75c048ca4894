"""Moves between dense [batch, time, width] tensors and the LoD tensors that Paddle's fast kernels take.

Those kernels, and most float ops around them, raise or crash on a batch of no rows, which `rnn` accepts. So such a
batch gets one spare row. Results are looked up by the numbers of the real steps, which leaves it out.

A oneDNN op takes as long to call as three plain ones, so rows are moved by look-ups wherever they can be.
"""

from dataclasses import dataclass
from functools import cached_property

from graphopt.ir import Value
from graphopt.ops import attr, axis_of, info_of

from ..build import Builder


@dataclass(frozen=True)
class Packing:
    """Makes one sequence of each row of `x`. If `x` is a LoD tensor already, it stays as it is."""

    build: Builder
    x: Value
    is_filled: bool = False  # Whether the user promises a batch that is not empty.

    @property
    def is_dense(self) -> bool:
        return self.x.type.rank == 3

    @property
    def rows(self) -> Value:
        """The steps of `x` as one matrix. It may lack the LoD."""
        if not self.is_dense:
            return self.x
        op = self.build.producer(self.x)
        parts = op.inputs["X"] if op and op.type == "concat" and info_of(op) and axis_of(op) in (2, -1) else [self.x]
        looked_up = [rows for part in parts if (rows := self._looked_up(part))]
        if len(looked_up) == len(parts):
            return self.build.concat(looked_up, 1)
        # A reshape by tensors keeps off oneDNN.
        filled = self._sequence_rows(self.x) if self._may_be_empty else self.x
        return self.build.reshape(filled, self._total, int(self.x.type.dims[2]))

    def ids(self, numbers: Value) -> Value:
        """Numbers of the shape [batch, time] as a column with the LoD."""
        return self.sequences(self.build.reshape(self._with_spare_ids(self.build.cast(numbers, "int64")), -1, 1))

    def row_numbers(self) -> Value:
        """0, 1, ... as a column with the LoD."""
        return self.sequences(self.build.cast(self.build.unsqueeze(self._numbers, 1), "int64"))

    def sequences(self, rows: Value) -> Value:
        """Give `rows` the LoD."""
        build = self.build
        if not self.is_dense:
            return with_sequences(build, rows, self.x)
        end = build.arithmetic("add", self._total, self._steps)
        return with_sequences(build, rows, build.arange(end, self._steps))

    def state(self, matrix: Value) -> Value:
        """An initial state with a row for each sequence. The kernels would read past the end of a shorter one."""
        return self._sequence_rows(matrix) if self.is_dense else matrix

    def unpack(self, rows: Value, step: int | None = None) -> Value:
        """The dense form of a kernel's result, or one step of it."""
        numbers = self._real_numbers
        return self.build.lookup(rows, numbers if step is None else self.build.pick(numbers, 1, step))

    def _looked_up(self, part: Value) -> Value | None:
        """The rows of an embedding, or of an earlier layer's result, straight from its table."""
        op = self.build.producer(part)
        if not (op and op.type == "lookup_table_v2" and info_of(op)) or any(each.is_state for each in op.reads):
            return None
        if op.input("Ids") is self._real_numbers:
            return op.input("W")
        ids = self.build.reshape(self._with_spare_ids(op.input("Ids")), -1)
        return self.build.emit(op.type, Ids=ids, W=op.input("W"), padding_idx=attr(op, "padding_idx"))

    def _sequence_rows(self, value: Value) -> Value:
        """A row of `value` for each sequence. From an empty tensor, `gather` gives a row of arbitrary numbers."""
        return self.build.emit("gather", X=value, Index=self.build.arange(self._batch))

    def _with_spare_ids(self, ids: Value) -> Value:
        build = self.build
        if not self._may_be_empty:
            return ids
        spare = build.arithmetic("sub", self._batch, build.size(self.x, 0))
        return build.concat([ids, build.fill([spare, self._steps], 0, ids.type.dtype)], 0)

    @property
    def _numbers(self) -> Value:
        """0, 1, ... for all steps, with those of the spare row."""
        return self.build.arange(self._total if self.is_dense else self.build.size(self.x, 0))

    @property
    def _real_numbers(self) -> Value:
        """The numbers of the steps of `x`, in the shape [batch, time]."""
        build = self.build
        numbers = build.reshape(self._numbers, self._batch, self._steps)
        return (
            build.emit("gather", X=numbers, Index=build.arange(build.size(self.x, 0)))
            if self._may_be_empty
            else numbers
        )

    @cached_property
    def _may_be_empty(self) -> bool:
        return self.is_dense and not self.is_filled and self.build.may_be_empty(self.x.type.dims[0])

    @property
    def _steps(self) -> Value:
        return self.build.size(self.x, 1)

    @property
    def _batch(self) -> Value:
        """The number of rows, with the spare one. If there is none, a division raises where the kernels would crash."""
        build, rows, one = self.build, self.build.size(self.x, 0), self.build.literal([1])
        if self._may_be_empty:
            return build.arithmetic("max", rows, one)
        return build.arithmetic("floordiv", rows, build.arithmetic("min", rows, one))

    @property
    def _total(self) -> Value:
        return self.build.arithmetic("mul", self._batch, self._steps)


def with_sequences(build: Builder, x: Value, like: Value) -> Value:
    """Give `x` the LoD of `like`, which is a LoD tensor or a tensor of offsets."""
    return build.emit("lod_reset", X=x, Y=like, target_lod=[0])  # Paddle 3's new IR needs a nonempty target_lod.
