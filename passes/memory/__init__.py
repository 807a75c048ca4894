"""The memory plan. Paddle has one buffer for each variable, so a plan is a choice of names."""

from collections.abc import Callable

from graphopt.pipeline import Pass
from graphopt.rewrite import Rewriter

from .inplace import reuse_in_place
from .reuse import reuse_buffers


def _where_safe(run: Callable[[Rewriter], None]) -> Callable[[Rewriter], None]:
    def guarded(rewrite: Rewriter) -> None:
        if reason := rewrite.target.memory.obstacle(rewrite.graph):
            rewrite.decline("share-variable", rewrite.graph.root.ops[0], reason)
        else:
            run(rewrite)

    return guarded


INPLACE_REUSE = Pass(
    "inplace-reuse",
    "Write results over inputs that are done with",
    run=_where_safe(reuse_in_place),
    targets=("cpu",),
    chooses_names=True,
)
BUFFER_REUSE = Pass(
    "buffer-reuse",
    "Reuse the memory of finished results",
    run=_where_safe(reuse_buffers),
    targets=("cpu",),
    chooses_names=True,
)
