"""Lets an op write its result over an input.

That is safe when the registry allows it for the op, both have one type, and every other op that needs the
input's data has finished. An op that reads only the shape does not count, as the shape stays.
"""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

from graphopt.ir import Op, Value, graphs_unchanged
from graphopt.ops import (
    info_of,
    marks_output,
    needs_data,
    traits,
)
from graphopt.rewrite import Rewriter, Sizes
from graphopt.targets import MemoryModel

from .choice import RAISES_PEAK, is_better_unshared
from .order import Order

_STILL_NEEDED = "another op may still need the input, once Paddle has sorted and fused the ops"
_LARGE_OUTPUT = 2**20  # bytes


class Pair(NamedTuple):
    source: Value
    output: Value
    swapped: bool = False  # The source is Y, and must first change places with X.


def reuse_in_place(rewrite: Rewriter) -> None:
    with graphs_unchanged():
        chosen = dict(_choose_pairs(rewrite))
        names: dict[Value, str] = {}
        for pair in chosen.values():
            names[pair.output] = names.get(pair.source, pair.source.name)
        news = [op for op, pair in chosen.items() if pair.source.source_name != pair.output.source_name]
        is_harmful = news and is_better_unshared(rewrite, names)
    if is_harmful:
        rewrite.decline("work-in-place", news[0], RAISES_PEAK)
        return
    for op, pair in chosen.items():
        is_news = pair.source.source_name != pair.output.source_name
        rewrite.attempt("work-in-place", op, partial(_share, pair), is_news=is_news)


def _choose_pairs(rewrite: Rewriter) -> Iterator[tuple[Op, Pair]]:
    block, memory = rewrite.graph.root, rewrite.target.memory
    sizes = Sizes(rewrite.graph, rewrite.options.batch_size)
    order, shareable = Order(block, memory), memory.shareable_values(block)
    converted: dict[Value, set[str]] = {}  # For each value, how it and those that it overwrote are converted.
    for op in block.ops:
        pairs = [
            pair
            for pair in _pairs(op, memory)
            if pair.source in shareable
            and (pair.output in shareable or _is_large_output(pair.output, sizes, memory))
            and converted.setdefault(pair.source, memory.conversions(pair.source)).isdisjoint(
                memory.conversions(pair.output)
            )
        ]
        kept = [pair for pair in pairs if pair.source.name == pair.output.name]
        if pair := next(chain(kept, (pair for pair in pairs if _is_free(pair, op, order, memory))), None):
            converted[pair.output] = converted[pair.source] | memory.conversions(pair.output)
            yield op, pair
        elif pairs:
            rewrite.decline("work-in-place", op, _STILL_NEEDED)


def _pairs(op: Op, memory: MemoryModel) -> list[Pair]:
    info = info_of(op)
    slots = info.inplace(op) if info else ()
    pairs = [Pair(op.input(x), op.output(y)) for x, y in slots if op.inputs.get(x) and op.outputs.get(y)]
    if pairs and op.type in traits.COMMUTATIVE:
        x, y = op.input("X"), op.input("Y")
        # With the weight second, Paddle would take an add for a bias, whatever its axis.
        is_bias = x.persistable and op.type == "elementwise_add"
        if x.type.lod == y.type.lod and not is_bias and memory.may_swap_operands(op):
            pairs.append(Pair(y, pairs[0].output, swapped=True))
    # Fusion removes such a value anyway, and Paddle's new IR fuses no op that works in place.
    if any(memory.is_fused_away(pair.source) for pair in pairs):
        return []
    # The new IR would keep the `scale` before a fetch, which it otherwise removes, and crash in it on an empty batch.
    if any(marks_output(reader) for pair in pairs for reader in pair.output.readers):
        return []
    return [pair for pair in pairs if pair.source.type[:3] == pair.output.type[:3]]


def _is_large_output(value: Value, sizes: Sizes, memory: MemoryModel) -> bool:
    """Writing an inner value under an output's name is safe but makes a program harder to read, so it has to pay."""
    is_final = value.is_output and not value.is_state and [op.type for op in value.readers] == ["fetch"]
    return is_final and sizes.nbytes(value) >= _LARGE_OUTPUT and all(map(memory.may_share_result, value.writers))


def _is_free(pair: Pair, op: Op, order: Order, memory: MemoryModel) -> bool:
    source = pair.source
    if op.reads.count(source) > 1 or memory.may_become_residual(source, op):
        return False
    others = (reader for reader in source.readers if reader is not op and needs_data(reader, source))
    return order.all_finish_before(others, op)


def _share(pair: Pair, op: Op, rewrite: Rewriter) -> None:
    rewrite.describe(f"{op.type} writes {pair.output.name} over {pair.source.name}")
    if pair.output.is_output:  # An output keeps its name, so all that was computed in place before it takes that.
        earlier = [pair.source]
        for value in earlier:
            earlier += [each for writer in value.writers for each in writer.reads if each.name == pair.source.name]
        rewrite.rename(earlier, pair.output.name)
    else:
        rewrite.rename([pair.output], pair.source.name)
    if pair.swapped:
        rewrite.swap_operands(op)
