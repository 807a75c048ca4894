"""Computes only the rows that are read: a slice or a gather moves up through the ops that act row by row."""

import heapq

from graphopt.ir import Op, Value
from graphopt.ops import is_pure, result, traits, unknown_attribute
from graphopt.pipeline import Pass
from graphopt.rewrite import Rewriter, rule

from ..common.linear import Linear
from .cuts import Cut
from .rows import Rows, rows_of

_FEWEST_MULTIPLICATIONS = 2**19  # For each sample. Less does not pay for the ops that cut the inputs.


@rule("slice", traits.GATHER)
def compute_only_read_rows(op: Op, rewrite: Rewriter) -> None:
    """f(x @ W)[:, i] -> f(x[:, i] @ W)"""
    cut = Cut.of(op)
    if cut is None:
        return
    region = _from_products_on(_region(cut))
    weights = sum(int(linear.weight.type.size) for each in region if (linear := Linear.of(each)))
    if not region or weights * cut.unread_rows < _FEWEST_MULTIPLICATIONS:
        return
    narrow: dict[tuple[Value, int], Value] = {}
    for each, rows in region.items():
        changes = dict(rows.attrs)
        for slot, axis in rows.inputs.items():
            key = each.input(slot), axis
            if key not in narrow:
                narrow[key] = cut.take(rewrite, *key)
            changes[slot] = narrow[key]
        narrow[result(each), rows.axis] = result(rewrite.clone(each, **changes))
    rewrite.replace(result(op), cut.finish(rewrite, narrow[cut.source, cut.axis]))
    rewrite.absorb(*region)


def _region(cut: Cut) -> dict[Op, Rows]:
    """The ops, in program order, whose results are read only at the rows of the cut."""
    region: dict[Op, Rows] = {}
    wanted: dict[Value, set[int | None]] = {}  # The axes along which readers cut a value. None if one reads all of it.
    pending: list[tuple[list[float], Op]] = []  # Latest first, so that an op comes after all its readers.

    def want(value: Value, axis: int | None) -> None:
        op = value.producer
        if value not in wanted and op and op.block is cut.op.block and is_pure(op) and value is result(op):
            heapq.heappush(pending, ([-each for each in op.position], op))
        wanted.setdefault(value, set()).add(axis)

    want(cut.source, cut.axis)
    while pending:
        _, op = heapq.heappop(pending)
        out = result(op)
        axis, *other_axes = wanted[out]
        if axis is None or other_axes or unknown_attribute(op) or any(value.keeps_name for value in op.writes):
            continue
        is_private = all(reader is cut.op or reader in region for reader in out.readers)
        if is_private and not any(v.readers for v in op.writes if v is not out) and (rows := rows_of(op, axis, cut)):
            region[op] = rows
            for slot, values in op.inputs.items():
                for value in values:
                    want(value, rows.inputs.get(slot))
    return dict(reversed(region.items()))


def _from_products_on(region: dict[Op, Rows]) -> dict[Op, Rows]:
    """Without the ops ahead of the first products. They are cheap, and may be fused into what comes before them."""
    kept: dict[Op, Rows] = {}
    for op, rows in region.items():
        if op.type in traits.PRODUCT or any(op.input(slot).producer in kept for slot in rows.inputs):
            kept[op] = rows
    return kept


NARROWING = Pass("narrowing", "Compute only the rows that are read", rules=(compute_only_read_rows,))
