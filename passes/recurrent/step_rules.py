"""The rules for recurrences that a program writes step by step, in a `while` loop or unrolled."""

from collections.abc import Callable, Sequence
from functools import partial

from graphopt.ir import Block, Op, UndecidableError
from graphopt.ops import is_loop
from graphopt.rewrite import Refusal, Rewriter, is_understood

from .build import Builder
from .loops.body import LoopBody, require_plain_body
from .loops.counting import CountedLoop
from .loops.hoisting import hoist_cells
from .loops.removal import remove_loop
from .lower.lowered import plan_fusion
from .match.chains import Chain, link_steps
from .match.stacking import restack, time_axis
from .match.steps import GATE_LIKE, Step, find_steps
from .match.unrolled import last_op, replace_chain

_UNROLLED = "fuse-unrolled-steps"


def fuse_steps(rewrite: Rewriter) -> None:
    graph = rewrite.graph
    for op in list(graph.root.walk()):
        if op.type == "while" and op in graph and is_understood(op) and rewrite.attempt("fuse-loop", op, _fuse_loop):
            # The shapes of the loop's results are known only now, and matching the next layer needs them.
            rewrite.refresh_types()
    for block in list(graph.blocks):
        if block is graph.root or (block.owner and is_understood(block.owner)):
            _fuse_unrolled(rewrite, block)


def _fuse_loop(op: Op, rewrite: Rewriter) -> None:
    """while: h = cell(x[t], h) -> one fused op for each cell"""
    if not any(inner.type in GATE_LIKE for inner in op.blocks[0].ops):
        return
    try:
        loop = CountedLoop(op)
        with loop.step_shapes():
            steps, near_misses = find_steps(loop.body.ops)
            if near_misses:
                raise Refusal(next(iter(near_misses.values())))
            if steps:
                require_plain_body(loop)
                _remove_or_hoist(rewrite, loop, steps)
    except UndecidableError:
        raise Refusal("a shape within the loop is not known") from None


def _remove_or_hoist(rewrite: Rewriter, loop: CountedLoop, steps: Sequence[Step]) -> None:
    """Replace the whole loop if possible. Otherwise move only its cells out."""

    def plan(replace: Callable[[Builder, CountedLoop, LoopBody], None]) -> None:
        plan_fusion(
            rewrite, lambda build, lower: replace(build, loop, LoopBody.with_fused_cells(build, lower, loop, steps))
        )

    try:
        plan(remove_loop)
    except (Refusal, UndecidableError) as obstacle:
        rewrite.start_over()
        plan(hoist_cells)
        why = obstacle if isinstance(obstacle, Refusal) else "a shape within it is not known"
        rewrite.describe(f"the loop stays without its cells: {why}")


def _fuse_unrolled(rewrite: Rewriter, block: Block) -> None:
    """h1 = cell(x[0], h0); h2 = cell(x[1], h1); ... -> one fused op"""
    steps, near_misses = find_steps(block.ops)
    chains = link_steps(steps)
    # In the body of a loop, `_fuse_loop` has already reported why a step was not fused.
    if not is_loop(block.owner):
        lone = [last_op(chain) for chain in chains if len(chain.steps) == 1]
        near_misses |= dict.fromkeys(lone, "the step is not followed by another of the same cell")
        for op, reason in near_misses.items():
            rewrite.decline(_UNROLLED, op, reason)
    fused = [
        rewrite.attempt(_UNROLLED, last_op(chain), partial(_fuse_chain, chain))
        for chain in chains
        if len(chain.steps) > 1
    ]
    for op in list(block.ops) if any(fused) else ():
        if op in rewrite.graph and time_axis(op) is not None:
            rewrite.attempt("restack-steps", op, restack)


def _fuse_chain(chain: Chain, _: Op, rewrite: Rewriter) -> None:
    plan_fusion(rewrite, partial(replace_chain, chain))
