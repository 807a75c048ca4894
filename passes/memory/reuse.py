"""Lets a buffer take the variable of one that is no longer needed.

Paddle's default predictor frees nothing, so a variable costs as much as its largest value. Buffers are placed
largest first, so that none adds to the cost of the variable that it joins.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Hashable
from functools import partial
from itertools import islice

from graphopt.ir import Block, Graph, Op, Value, declaration
from graphopt.ops import (
    get,
    is_pure,
)
from graphopt.rewrite import Rewriter, Sizes
from graphopt.targets import MemoryModel

from .buffers import Buffer, Plan, Variable, values_in, was_shared
from .choice import choose_plan
from .declarations import declare_alike, sharing_classes
from .order import Order

_MOST_CANDIDATES = 48  # Variables to try for one buffer, which keeps the cost linear in a very wide program.
_SMALLEST_SCRATCH = 2**14  # bytes


def reuse_buffers(rewrite: Rewriter) -> None:
    variables = _make_plan(rewrite)
    for variable in variables:
        plan = partial(_share, values_in(variable))
        rewrite.attempt("share-variable", variable[1].first, plan, is_news=not was_shared(variable))
    for block in dict.fromkeys(variable[0].first.block for variable in variables):
        rewrite.attempt("declare-alike", block.ops[0], lambda op, edit: declare_alike(op.block, edit), is_news=False)


def _make_plan(rewrite: Rewriter) -> Plan:
    graph, memory = rewrite.graph, rewrite.target.memory
    sizes, excluded = Sizes(graph, rewrite.options.batch_size), _may_have_lod(graph)
    blocks = [
        (sharing_classes(_reusable_buffers(block, excluded, memory), memory), Order(block, memory))
        for block in graph.blocks
    ]
    scratch = _scratch_variables(graph.root, sizes)
    plans = [
        scratch + [each for classes, order in blocks for each in _place(classes, order, sizes, memory, tightest)]
        for tightest in (False, True)
    ]
    chosen = choose_plan(graph, plans, memory.planner(graph, sizes), rewrite.run.baseline.memory)
    if chosen not in plans:
        rewrite.decline("share-variable", plans[0][0][0].first, "it would raise the peak under enable_memory_optim()")
    return chosen


def _reusable_buffers(block: Block, excluded: set[Value], memory: MemoryModel) -> list[Buffer]:
    shareable = memory.shareable_values(block) - excluded
    return [each for each in Buffer.all_in(block, memory) if shareable.issuperset(each.values)]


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


def _share(values: list[Value], op: Op, rewrite: Rewriter) -> None:
    rewrite.rename(values, values[0].name)
    rewrite.describe(f"{len(values)} values share the variable {values[0].name}")
