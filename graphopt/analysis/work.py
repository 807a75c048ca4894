"""Counts the arithmetic and the memory traffic of one call, for when it cannot be timed."""

import math
from typing import NamedTuple

from ..ir import Graph, Op, Value
from ..ir.dims import symbols
from ..ops import factor_slots, info_of, is_loop, may_alias, needs_data, result, traits, transposes
from .inputs import step_count
from .sizes import Sizes

_RECURRENT_WEIGHTS = ("Weight", "WeightX", "WeightH", "WeightList")  # The slots of matrices that each step applies.


class Work(NamedTuple):
    multiply_adds: int  # In products, convolutions and recurrent ops.
    bytes_moved: int  # What all ops read and write, weights included, before any fusion.
    is_complete: bool  # False if an op, a size or a loop's length is not known, so that the figures are too low.


def count_work(graph: Graph, sizes: Sizes) -> Work:
    multiply_adds, moved, is_complete = 0, 0, True
    runs: dict[Op | None, int] = {None: 1}  # How often the blocks of an op run.
    for op in graph.root.walk():
        times = runs[op.block.owner]
        if op.blocks:
            steps = step_count(op) if is_loop(op) else 1
            runs[op] = times * (1 if steps is None else sizes.of_dim(steps))
            is_complete &= steps is not None and all(each.feed_axis or each.hint for each in symbols(steps))
        elif not op.is_a("feed", "fetch"):
            moved += times * _bytes_moved(op, sizes)
            if factors := _factors(op):
                is_known = all(map(sizes.is_known, factors))
                multiply_adds += times * _multiply_adds(op, sizes) if is_known else 0
                is_complete &= is_known
            is_complete &= info_of(op) is not None
    return Work(multiply_adds, moved, is_complete)


def _bytes_moved(op: Op, sizes: Sizes) -> int:
    if (info := info_of(op)) is None:
        return sum(map(sizes.nbytes, (*op.reads, *op.writes)))
    if may_alias(op):
        return 0
    written = sum(
        sizes.nbytes(v) for slot, values in op.outputs.items() if slot not in info.side_outputs for v in values
    )
    reads = [sizes.nbytes(value) for value in op.reads if needs_data(op, value)]
    if op.is_a(traits.LOOKUP, traits.GATHER, "slice", "fused_embedding_fc_lstm"):  # They read only what they pick.
        reads = [min(each, written) for each in reads]
    return written + sum(reads)


def _factors(op: Op) -> list[Value]:
    """The values whose shapes decide an op's multiply-adds. Empty if it has none."""
    if info_of(op) is None:
        return []
    if op.type in traits.PRODUCT or "Filter" in op.inputs:
        return [result(op), *op.reads]
    matrices = [value for slot in _RECURRENT_WEIGHTS for value in op.inputs.get(slot, ())]
    return [result(op), *matrices] if matrices and (op.type == "rnn" or "Hidden" in op.outputs) else []


def _multiply_adds(op: Op, sizes: Sizes) -> int:
    def shape(value: Value) -> list[int]:
        return list(map(sizes.of_dim, value.type.dims))

    out = shape(result(op))
    if op.type in traits.PRODUCT:
        y = shape(op.input(factor_slots(op).weight))
        if op.type in traits.MATMUL:
            return math.prod(out) * y[-1 if len(y) < 2 or transposes(op)[1] else -2]
        return math.prod(out[:-1]) * math.prod(y)
    if filter := op.optional_input("Filter"):
        pixels = shape(op.input("Input")) if op.type.endswith("_transpose") else out
        return math.prod(pixels) * math.prod(shape(filter)[1:] if len(out) > 2 else shape(filter)[:1])
    matrices = [shape(value) for value in _factors(op)[1:]]
    return math.prod(out[:-1]) * sum(math.prod(each) for each in matrices if len(each) == 2)
