"""Chooses among memory plans, and shares less where sharing loses.

Under `enable_memory_optim()`, Paddle's own planner holds a variable from its first write to its last read. A shared
variable is therefore held for long, and that setting must not end up needing more than it did for the input.
"""

from itertools import chain

from graphopt.ir import Graph, Op, Value
from graphopt.targets import PlannerModel

from .buffers import Plan, values_in, was_shared

_SLACK, _NEGLIGIBLE_BYTES = 1.05, 2**14
_FRACTIONS = (0.75, 0.5, 0.25, 0.1)  # A plan is cut back to this much of the program, from its start.


def choose_plan(graph: Graph, plans: list[Plan], planner: PlannerModel, input_planner: PlannerModel) -> Plan:
    """The best of some plans, cut back if it then needs no more than the input did."""

    def cost(plan: Plan) -> int:
        return min(planner.planned_bytes(_names(plan)), planner.default_bytes(_names(plan)))

    if all(map(was_shared, plans[0])):
        return plans[0]
    input_bytes = input_planner.planned_bytes({})
    if planner.default_bytes(_names(plans[0])) <= input_bytes:
        return plans[0]
    best = min(plans, key=cost)
    # The early tensors are usually the large ones, and Paddle can lay later ones over variables that have ended.
    ops = graph.root.ops
    choices = [plan for plan in (best, *(_before(best, ops[int(len(ops) * share)]) for share in _FRACTIONS)) if plan]
    unshared = cost([])
    chosen_before = (plan for plan in choices if all(map(was_shared, plan)))
    harmless = (plan for plan in choices if _is_within(cost(plan), max(input_bytes, unshared)))
    # Without sharing, Paddle's result depends on the hash order of names. So unless that is safe, share fully.
    return next(chain(chosen_before, harmless), [] if _is_within(unshared, input_bytes) else best)


def _is_within(cost: int, limit: int) -> bool:
    return cost <= limit * _SLACK + _NEGLIGIBLE_BYTES


def _before(plan: Plan, end: Op) -> Plan:
    kept = (
        [each for each in variable if each.first.block is end.block and each.first.position < end.position]
        for variable in plan
    )
    return [variable for variable in kept if len(variable) > 1]


def _names(plan: Plan) -> dict[Value, str]:
    return {value: variable[0].values[0].name for variable in plan for value in values_in(variable)}
