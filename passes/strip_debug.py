"""Removes attributes that describe the author's code. They hold file paths, and can be most of a program's bytes."""

from graphopt.ir import Op
from graphopt.ops import DEBUG
from graphopt.pipeline import Pass
from graphopt.rewrite import Rewriter

_TRAINING_SCHEDULE = {"op_role", "op_role_var", "op_device"}


def _strip(rewrite: Rewriter) -> None:
    graph = rewrite.graph
    names = DEBUG - _TRAINING_SCHEDULE if graph.is_training else DEBUG
    marked = [op for op in graph.ops() if not names.isdisjoint(op.attrs)]

    def plan(_: Op, rewrite: Rewriter) -> None:
        for op in marked:
            rewrite.drop_attributes(op, names)
        rewrite.describe(f"stripped the debug attributes of {len(marked)} ops")

    if marked:
        rewrite.attempt("strip-attributes", marked[0], plan)


STRIP_DEBUG = Pass("strip-debug", "Remove call stacks and other debug data", run=_strip, needs_outputs=False)
