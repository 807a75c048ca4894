"""Lets later results take the variables of finished ones."""

from functools import partial

from graphopt.ir import Op, Value
from graphopt.rewrite import Rewriter

from .buffers import values_in, was_shared
from .choice import RAISES_PEAK, choose_plan
from .declarations import declare_alike


def reuse_buffers(rewrite: Rewriter) -> None:
    root, plan = rewrite.graph.root, choose_plan(rewrite, {})
    if plan is None:
        rewrite.decline("share-variable", root.ops[0], RAISES_PEAK)
    for variable in plan or ():
        share = partial(_share, values_in(variable))
        rewrite.attempt("share-variable", variable[1].first, share, is_news=not was_shared(variable))
    if plan:
        rewrite.attempt("declare-alike", root.ops[0], lambda _, edit: declare_alike(root, edit), is_news=False)


def _share(values: list[Value], op: Op, rewrite: Rewriter) -> None:
    rewrite.rename(values, values[0].name)
    rewrite.describe(f"{len(values)} values share the variable {values[0].name}")
