"""Many look-ups in one table become one. A recommender has hundreds, and each costs more to start than to run."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from typing import NamedTuple

from graphopt.ir import Op, Value
from graphopt.ops import attr, axis_of, has_overrides, is_pure, result, traits, unknown_attribute
from graphopt.pipeline import Pass
from graphopt.rewrite import Rewriter, rule

_FEWEST = 8  # Fewer do not pay for the ops that join the ids and arrange the result.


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
    def kind(self) -> Hashable:
        """Equal for fields that one look-up can serve."""
        table = self.lookup.type, self.lookup.input("W"), attr(self.lookup, "padding_idx")
        pooling = self.merge is _pooled and (attr(self.last, "pooltype"), attr(self.last, "pad_value"))
        return self.merge, table, pooling, self.ids.type.dtype, self.ids.type.rank


_Merge = Callable[[list[_Field], Rewriter], Value]


@rule("concat")
def merge_lookups(concat: Op, rewrite: Rewriter) -> None:
    """concat(table[a], table[b], ...) -> table[concat(a, b, ...)], also with a `sequence_pool` after each look-up"""
    parts, shape = concat.inputs["X"], result(concat).type.shape
    if len(parts) < _FEWEST or not shape or len(shape) < 2 or axis_of(concat) not in (1, 1 - len(shape)):
        return
    fields = {part: field for part in parts if (field := _Field.ending_at(part))}
    merged: list[Value] = []
    for kind, group in itertools.groupby(parts, lambda part: fields[part].kind if part in fields else None):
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
    lookups = [op for part in parts if (op := part.made_by(traits.LOOKUP))]
    if len(lookups) == len(parts) and len({op.input("W") for op in lookups}) == 1:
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
    return _flattened(result(rewrite.clone(lookup, Ids=ids)), 1, rewrite)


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


LOOKUP_MERGING = Pass("lookup-merging", "Merge many look-ups in one table", rules=(merge_lookups, stack_rows_by_concat))
