"""Finds for each buffer a variable that is no longer needed.

Paddle's default predictor frees nothing, so a variable costs as much as its largest value. Buffers are placed
largest first, so that none adds to the cost of the variable that it joins.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import islice

from graphopt.ir import Block, Graph, Value, declaration
from graphopt.ops import (
    get,
    is_pure,
)
from graphopt.rewrite import Rewriter, Sizes
from graphopt.targets import MemoryModel

from .buffers import Buffer, Plan, Variable
from .declarations import sharing_classes
from .order import Order

_MOST_CANDIDATES = 48  # Variables to try for one buffer, which keeps the cost linear in a very wide program.
_SMALLEST_SCRATCH = 2**14  # bytes


def candidate_plans(rewrite: Rewriter, sizes: Sizes, new_names: Mapping[Value, str]) -> Iterator[Plan]:
    """Plans from the one that shares most, given the values that are computed in place."""
    graph, memory = rewrite.graph, rewrite.target.memory
    shareable = memory.shareable_values(graph.root) - _may_have_lod(graph)
    buffers = [each for each in Buffer.all_in(graph.root, memory, new_names) if shareable.issuperset(each.values)]
    classes, order = sharing_classes(buffers, memory), Order(graph.root, memory)
    scratch = _scratch_variables(graph.root, sizes)
    for tightest in (False, True):
        yield scratch + _place(classes, order, sizes, memory, tightest)
    # Variables of one shape live for only one stage of a network, and keep the declared sizes that Paddle plans by.
    by_shape: dict[Buffer, Hashable] = {each: (kind, each.values[0].type.shape) for each, kind in classes.items()}
    yield scratch + _place(by_shape, order, sizes, memory, False)


def _place(
    classes: dict[Buffer, Hashable], order: Order, sizes: Sizes, memory: MemoryModel, tightest: bool
) -> list[Variable]:
    """Place each buffer in the largest variable that is free for it, or in the smallest. Neither always wins."""
    step = -1 if tightest else 1
    variables: dict[Hashable, list[Variable]] = {}
    converted: dict[int, set[str]] = defaultdict(set)
    for buffer in sorted(list(classes)[::step], key=lambda buffer: -sizes.nbytes(buffer.values[0])):
        # Values that fusion removes take no memory, so they share only with each other and leave the rest free.
        kind = (classes[buffer], all(map(memory.is_fused_away, buffer.values)))
        candidates = variables.setdefault(kind, [])
        tried = islice(reversed(candidates) if tightest else candidates, _MOST_CANDIDATES)
        free = (each for each in tried if buffer.conversions.isdisjoint(converted[id(each)]))
        variable = next((each for each in free if _insert(buffer, each, order)), None)
        if variable is None:
            candidates.append(variable := [buffer])
        converted[id(variable)] |= buffer.conversions
    return [variable for candidates in variables.values() for variable in candidates if len(variable) > 1]


def _scratch_variables(block: Block, sizes: Sizes) -> list[Variable]:
    """Like results that nothing reads can be one variable whatever the order of the ops."""
    variables: dict[Hashable, Variable] = {}
    for op in block.ops:
        for slot in get(op.type).outputs[1:] if is_pure(op) else ():
            for value in op.outputs.get(slot, ()):
                if not (value.readers or value.keeps_name) and sizes.nbytes(value) >= _SMALLEST_SCRATCH:
                    key = (op.type, slot, declaration(value))
                    variables.setdefault(key, []).append(Buffer([value], op, {op}, set()))
    return [variable for variable in variables.values() if len(variable) > 1]


def _insert(buffer: Buffer, variable: Variable, order: Order) -> bool:
    place = bisect(variable, order.index[buffer.first], key=lambda other: order.index[other.first])
    if place > 0 and not order.all_finish_before(variable[place - 1].users, buffer.first):
        return False
    if place < len(variable) and not order.all_finish_before(buffer.users, variable[place].first):
        return False
    variable.insert(place, buffer)
    return True


def _may_have_lod(graph: Graph) -> set[Value]:
    """Dense values computed from sequences. A LoD that one of them left in a variable would stick to the next."""
    tainted: set[Value] = set()
    for op in graph.root.walk():
        if any(value.type.lod or value in tainted for value in op.reads):
            tainted.update(value for value in op.writes if not value.type.lod)
    return tainted
