"""Chooses among memory plans, so that `enable_memory_optim()` needs no more than it did for the input.

Under that setting, Paddle's own planner holds a variable from its first write to its last read, so a shared variable
is held for long. What it makes of a program without shared variables depends on the hash order of their names, by
several times. Sharing nothing is therefore safe only where the large variables are the input's own.
"""

from collections.abc import Mapping

from graphopt.ir import Value, graphs_unchanged
from graphopt.rewrite import Rewriter, Sizes

from .buffers import Plan, values_in, was_shared
from .placement import candidate_plans

RAISES_PEAK = "sharing would raise the peak under enable_memory_optim()"
_SLACK, _NEGLIGIBLE_BYTES = 1.05, 2**16
_WORTH_ALL_SHARING = 2**20  # The excess, in bytes, from which it pays to give up the gain under the default predictor.


@graphs_unchanged()
def choose_plan(rewrite: Rewriter, in_place: Mapping[Value, str]) -> Plan | None:
    """The first plan that is harmless, or else the least harmful. None if it is better to share nothing at all."""
    sizes = Sizes(rewrite.graph, rewrite.options.batch_size)
    planner, baseline = rewrite.target.memory.planner(rewrite.graph, sizes), rewrite.run.baseline.memory
    plans = candidate_plans(rewrite, sizes, in_place)
    first = next(plans)
    if not in_place and all(map(was_shared, first)):
        return first

    def names(plan: Plan) -> dict[Value, str]:
        return {**in_place, **{value: each[0].values[0].name for each in plan for value in values_in(each)}}

    def cost(plan: Plan) -> int:
        return min(planner.planned_bytes(names(plan)), planner.default_bytes(names(plan)))

    # Where the two are alike, the program stands for its input, so that a second run decides as the first did.
    is_like_input = planner.large_variables == baseline.large_variables
    limit = (planner if is_like_input else baseline).luckiest_bytes() * _SLACK + _NEGLIGIBLE_BYTES
    if planner.default_bytes(names(first)) * _SLACK <= limit and not any(map(was_shared, first)):
        return first
    candidates = [first, *plans]
    if earlier := next((plan for plan in candidates if plan and all(map(was_shared, plan))), None):
        return earlier  # An earlier run chose it.
    costs = list(map(cost, candidates))
    if harmless := [plan for plan, nbytes in zip(candidates, costs) if nbytes <= limit]:
        return harmless[0]
    return None if is_like_input and min(costs) > limit + _WORTH_ALL_SHARING else candidates[costs.index(min(costs))]


def is_better_unshared(rewrite: Rewriter, in_place: Mapping[Value, str]) -> bool:
    """Whether no plan that starts with these values in place is harmless, while sharing nothing is."""
    planner = rewrite.target.memory.planner(rewrite.graph, Sizes(rewrite.graph, rewrite.options.batch_size))
    is_like_input = planner.large_variables == rewrite.run.baseline.memory.large_variables
    return is_like_input and choose_plan(rewrite, in_place) is None
