"""Feeds, fetches and control flow."""

from .context import ExecutionContext, UnsupportedError
from .registry import Computed, Control, OpInfo, never, register

_MOST_ITERATIONS = 10_000
# An attribute of a loop whose JSON overwrites outer values, such as its counter. Without it, they are loop variables.
OVERWRITES_OUTER = "overwrites_outer_values"


def _while(ctx: ExecutionContext) -> Computed:
    for _ in range(_MOST_ITERATIONS):
        if not ctx.input("Condition").item():
            return {}
        ctx.run_block()
    raise UnsupportedError(f"a while loop runs more than {_MOST_ITERATIONS} times")


def _conditional_block(ctx: ExecutionContext) -> Computed:
    if ctx.attr("is_scalar_condition"):
        taken = ctx.input("Cond").item()
    else:
        taken = all(data.size for data in ctx.inputs("Input"))
    if taken:
        ctx.run_block()
    return {}


# The executor itself moves data in and out.
register(OpInfo("feed", ("X",), ("Out",), {"col": 0}, pure=never))
register(OpInfo("fetch", ("X",), ("Out",), {"col": 0}, pure=never))
register(
    OpInfo(
        "while",
        ("X", "Condition"),
        ("Out", "StepScopes"),
        ignored_attrs=("sub_block", "skip_eager_deletion_vars", OVERWRITES_OUTER),
        pure=never,
        kernel=_while,
        control=Control("X", "Out", loops=True),
    )
)
register(
    OpInfo(
        "conditional_block",
        ("Input", "Cond"),
        ("Out", "Scope"),
        {"is_scalar_condition": False},
        ignored_attrs=("sub_block", "skip_eager_deletion_vars"),
        pure=never,
        kernel=_conditional_block,
        control=Control("Input", "Out", loops=False),
    )
)
