"""Many look-ups become one. A recommender has hundreds, and each costs more to start than to run."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import numpy as np

from graphopt.ir import DTYPE_CODES, Array, Op, Value
from graphopt.ops import attr, axis_of, has_overrides, is_pure, result, traits, unknown_attribute
from graphopt.pipeline import Pass
from graphopt.rewrite import Rewriter, rule

_FEWEST = 8  # Fewer do not pay for the ops that join the ids and arrange the result.
_LARGEST_JOINED_TABLE = 2**26  # bytes. Joining reads a table into memory.


class _Field(NamedTuple):
    """A part of a concat that holds rows of a table."""

    merge: _Merge
    lookup: Op
    last: Op  # The pool or the view after the look-up, or else the look-up itself

    @staticmethod
    def ending_at(value: Value) -> _Field | None:
        last = _private_producer(value)
        if last is None or not value.type.shape or value.type.lod:
            return None
        lookup = _private_producer(last.input("X")) if last.is_a("sequence_pool", traits.VIEW) else last
        if lookup is None or lookup.type not in traits.LOOKUP or not lookup.input("W").is_weight:
            return None
        merge = _merge_for(lookup, last)
        return _Field(merge, lookup, last) if merge else None

    @property
    def ids(self) -> Value:
        return self.lookup.input("Ids")

    @property
    def table(self) -> Value:
        return self.lookup.input("W")

    def kind(self, rewrite: Rewriter) -> Hashable:
        """Equal for fields that one look-up can serve."""
        table: Hashable = self.table, attr(self.lookup, "padding_idx")
        if self.merge is _one_id_each and _is_joinable(self.table, rewrite):
            table = self.table.type.dtype, self.table.type.dims[1:]
        pooling = self.merge is _pooled and (attr(self.last, "pooltype"), attr(self.last, "pad_value"))
        return self.merge, self.lookup.type, table, pooling, self.ids.type.dtype, self.ids.type.rank


_Merge = Callable[[list[_Field], Rewriter], Value]


@rule("concat")
def merge_lookups(concat: Op, rewrite: Rewriter) -> None:
    """concat(table[a], table[b], ...) -> table[concat(a, b, ...)], also with a `sequence_pool` after each look-up"""
    parts, shape = concat.inputs["X"], result(concat).type.shape
    if len(parts) < _FEWEST or not shape or len(shape) < 2 or axis_of(concat) not in (1, 1 - len(shape)):
        return
    fields = {part: field for part in parts if (field := _Field.ending_at(part))}
    merged: list[Value] = []
    for kind, group in itertools.groupby(parts, lambda part: fields[part].kind(rewrite) if part in fields else None):
        run = list(group)
        if kind is None or len(run) < _FEWEST:
            merged += run
        else:
            alike = [fields[part] for part in run]
            merged.append(alike[0].merge(alike, rewrite))
    if len(merged) == 1:
        rewrite.replace(result(concat), merged[0])
    elif len(merged) < len(parts):
        rewrite.update(concat, X=merged)


@rule("stack")
def stack_rows_by_concat(stack: Op, rewrite: Rewriter) -> None:
    """stack(table[a], table[b], ...) -> reshape(concat(...)), which `merge_lookups` takes further"""
    parts = stack.inputs["X"]
    if len(parts) < _FEWEST or result(stack).type.rank != 3 or axis_of(stack) not in (1, -2) or result(stack).type.lod:
        return
    tables = [op.input("W") for part in parts if (op := part.made_by(traits.LOOKUP))]
    if len(tables) == len(parts) and (len(set(tables)) == 1 or all(_is_joinable(each, rewrite) for each in tables)):
        shape = [0, len(parts), int(parts[0].type.dims[1])]
        rewrite.replace(result(stack), rewrite.emit("reshape2", X=rewrite.emit("concat", X=parts, axis=1), shape=shape))


def _merge_for(lookup: Op, last: Op) -> _Merge | None:
    ids, rows, part = lookup.input("Ids").type, result(lookup).type, result(last).type
    if not ids.shape or not rows.shape:
        return None
    if last.type == "sequence_pool":
        return _pooled if len(ids.lod) == 1 and rows.rank == 2 else None
    if ids.lod:
        return None
    if part.rank == 2 and part.dims[1] == rows.dims[-1] and (rows.rank == 2 or lookup.type == "lookup_table_v2"):
        return _one_id_each
    is_flattened = (rows.rank, part.rank) == (3, 2) and part.dims[0] == rows.dims[0]
    return _many_ids_each if last is lookup or is_flattened else None


def _pooled(fields: list[_Field], rewrite: Rewriter) -> Value:
    """A concat of rows also joins their LoDs, so each sequence stays one, even if it is empty."""
    rewrite.require(rewrite.target.has_onednn, "other runtimes may not join LoDs in a concat")
    ids = rewrite.emit("concat", X=[field.ids for field in fields], axis=0)
    rows = result(rewrite.clone(fields[0].lookup, Ids=ids))
    pooled = result(rewrite.clone(fields[0].last, X=rows))
    by_field = rewrite.emit("reshape2", X=pooled, shape=[len(fields), -1, pooled.type.dims[1]])
    return _flattened(rewrite.emit("transpose2", X=by_field, axis=[1, 0, 2]), 1, rewrite)


def _one_id_each(fields: list[_Field], rewrite: Rewriter) -> Value:
    lookup, columns = fields[0].lookup, [field.ids for field in fields]
    if result(lookup).type.rank > 2:
        columns = [_flattened(ids, 0, rewrite) for ids in columns]
    ids = _cut_whole(columns, rewrite) or rewrite.emit("stack", X=columns, axis=1)
    has_one_table = len({field.table for field in fields}) == 1
    operands: dict[str, Any] = {"Ids": ids} if has_one_table else _in_joined_table(fields, ids, rewrite)
    return _flattened(result(rewrite.clone(lookup, **operands)), 1, rewrite)


def _is_joinable(table: Value, rewrite: Rewriter) -> bool:
    is_own = table.is_weight and table.sole_reader and rewrite.graph.has_weights
    return bool(is_own and rewrite.target.has_onednn and int(table.type.nbytes) <= _LARGEST_JOINED_TABLE)


def _in_joined_table(fields: list[_Field], ids: Value, rewrite: Rewriter) -> dict[str, Any]:
    """The operands of one look-up in all the fields' tables, end to end.

    An id outside its own table is moved outside the joined one, so that it still raises and reads no other field's row.
    """
    sizes = np.array([int(field.table.type.dims[0]) for field in fields])
    starts, joined = sizes.cumsum() - sizes, np.concatenate([rewrite.constant(field.table) for field in fields])
    for field, start, size in zip(fields, starts, sizes):
        if (padding := attr(field.lookup, "padding_idx")) != -1:
            rewrite.require(0 <= padding < size, "padding_idx lies outside its table")
            joined[start + padding] = 0
    name = fields[0].table.name

    def by_field(numbers: Array, role: str) -> Value:
        return rewrite.weight(numbers.astype("int64").reshape(1, -1, *[1] * (ids.type.rank - 2)), f"{name}.{role}")

    if ids.type.dtype != "int64":
        ids = rewrite.emit("cast", X=ids, in_dtype=DTYPE_CODES["int32"], out_dtype=DTYPE_CODES["int64"])
    excess = rewrite.emit(
        "elementwise_sub", X=ids, Y=rewrite.emit("elementwise_mod", X=ids, Y=by_field(sizes, "sizes"))
    )
    away = rewrite.emit("elementwise_mul", X=excess, Y=by_field(np.full(len(fields), len(joined)), "total"))
    rows = rewrite.emit(
        "elementwise_add", X=rewrite.emit("elementwise_add", X=ids, Y=by_field(starts, "starts")), Y=away
    )
    return {"Ids": rows, "W": rewrite.weight(joined, f"{name}.joined"), "padding_idx": -1}


def _cut_whole(columns: list[Value], rewrite: Rewriter) -> Value | None:
    """x[:, a:b], if the columns are x[:, a], ..., x[:, b - 1]"""
    slices = [op for column in columns if (op := column.made_by("slice")) and not has_overrides(op)]
    if len(slices) < len(columns):
        return None
    x, first = slices[0].input("Input"), attr(slices[0], "starts")[0]
    for index, op in enumerate(slices, first):
        cut = [attr(op, name) for name in ("axes", "decrease_axis", "starts", "ends")]
        if op.input("Input") is not x or cut != [[1], [1], [index], [index + 1]]:
            return None
    if x.is_state or x.type.rank != 2 or first < 0:
        return None
    ids = result(rewrite.clone(slices[0], ends=[first + len(slices)], decrease_axis=[]))
    return rewrite.emit("reshape2", X=ids, shape=[0, len(slices)])  # It raises on too few columns, as the slices did.


def _many_ids_each(fields: list[_Field], rewrite: Rewriter) -> Value:
    ids = rewrite.emit("concat", X=[field.ids for field in fields], axis=1)
    rows = result(rewrite.clone(fields[0].lookup, Ids=ids))
    return _flattened(rows, 1, rewrite) if result(fields[0].last).type.rank == 2 else rows


def _flattened(value: Value, axis: int, rewrite: Rewriter) -> Value:
    rewrite.require(rewrite.target.accepts_newer_ops, "the model's version of Paddle may lack flatten_contiguous_range")
    return rewrite.emit("flatten_contiguous_range", X=value, start_axis=axis, stop_axis=value.type.rank - 1)


def _private_producer(value: Value) -> Op | None:
    """The op that computes `value`, if it would go with the one op that reads it."""
    op, reader = value.producer, value.sole_reader
    if not op or not reader or op.block is not reader.block or not is_pure(op) or value is not result(op):
        return None
    is_read = any(other.readers or other.is_output for other in op.writes if other is not value)
    return None if is_read or has_overrides(op) or unknown_attribute(op) else op


LOOKUP_MERGING = Pass(
    "lookup-merging", "Merge many embedding look-ups into one", rules=(merge_lookups, stack_rows_by_concat)
)
