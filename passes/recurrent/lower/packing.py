"""Moves between dense [batch, time, width] tensors and the LoD tensors that Paddle's fast kernels take."""

from graphopt.ir import Value

from ..build import Builder


def pack(build: Builder, x: Value) -> Value:
    """One sequence for each row of a dense tensor. A LoD tensor stays as it is."""
    if x.type.rank == 2:
        return x
    width = int(x.type.dims[2])
    # Unlike an unsqueeze, this reshape raises on an empty tensor, on which the ops after it would crash.
    return build.emit("im2sequence", X=build.reshape(x, 0, 1, -1, width), kernels=[1, width])


def pack_ids(build: Builder, ids: Value, like: Value) -> Value:
    """The ids that were looked up to give `like`, as a column with the LoD of its sequences."""
    column = build.cast(ids if ids.type.dims[1:] == (1,) else build.reshape(ids, -1, 1), "int64")
    if like.type.rank == 2:
        return column
    as_floats = build.reshape(build.cast(ids, "float32"), 0, 0, 1)  # im2sequence takes no integers.
    return with_sequences(build, column, pack(build, as_floats))


def row_numbers(build: Builder, rows: Value) -> Value:
    """0, 1, ... as a column with the LoD of `rows`."""
    numbers = build.arange(build.cast(build.size(rows, 0), "int64"))
    return with_sequences(build, build.unsqueeze(numbers, 1), rows)


def with_sequences(build: Builder, x: Value, like: Value) -> Value:
    """Give `x` the LoD of `like`, which is a LoD tensor or a tensor of offsets."""
    return build.emit("lod_reset", X=x, Y=like, target_lod=[0])  # Paddle 3's new IR needs a nonempty target_lod.


def unpack(build: Builder, rows: Value, like: Value) -> Value:
    """The dense form of `rows`, which has the batch of `like`."""
    dense = build.reshape(rows, 1, build.size(like, 0), -1, int(rows.type.dims[1]))
    return build.unstack(dense, 0, 1)[0]  # A reshape keeps the LoD. This is the cheapest op that drops it.
