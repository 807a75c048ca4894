"""Recognizes a `while` loop over one or more cells."""

from collections.abc import Sequence

from graphopt.ir import Expr, Op, UndecidableError
from graphopt.rewrite import Refusal, Rewriter
from graphopt.rewrite.edit import require

from .build import Builder
from .counting import CountedLoop
from .loop_body import LoopBody
from .loop_removal import remove_loop
from .lowering import plan_fusion
from .steps import GATE_LIKE, Step, find_steps


def fuse_loop(op: Op, rewrite: Rewriter) -> None:
    """while: h = cell(x[t], h) -> one fused op for each cell"""
    if not any(inner.type in GATE_LIKE for inner in op.blocks[0].ops):
        return
    try:
        loop = CountedLoop(op)
        with loop.exact_slices():
            steps, near_misses = find_steps(loop.body.ops)
            for reason in near_misses.values():
                raise Refusal(reason)
            if steps:
                _require_plain_body(loop)
                _plan(rewrite, loop, steps)
    except UndecidableError:
        raise Refusal("a shape within the loop is not known") from None


def _require_plain_body(loop: CountedLoop) -> None:
    require(isinstance(loop.count, Expr) or loop.count > 0, "the loop runs no step")
    for value in loop.op.writes:
        require(not (value.persistable or value.escapes), "the loop writes a variable that outlives the call")
    for op in loop.body.ops:
        # So that a float variable means the same throughout the arithmetic of a step.
        for value in op.reads if op.type not in ("assign", "write_to_array") or not op.writes[0].is_state else ():
            if value.is_state and value.kind == "tensor" and not (value.type.dtype or "").startswith(("int", "bool")):
                require(not loop.writers_before(value, op), "the loop reads a state again after updating it")


def _plan(rewrite: Rewriter, loop: CountedLoop, steps: Sequence[Step]) -> None:
    try:
        plan_fusion(rewrite, lambda build, lower: remove_loop(build, loop, LoopBody(build, lower, loop, steps)))
    except (Refusal, UndecidableError) as obstacle:
        rewrite.start_over()
        plan_fusion(rewrite, lambda build, lower: _hoist_cells(build, loop, LoopBody(build, lower, loop, steps)))
        why = obstacle if isinstance(obstacle, Refusal) else "a shape within it is not known"
        rewrite.describe(f"the loop stays without its cells: {why}")


def _hoist_cells(build: Builder, loop: CountedLoop, body: LoopBody) -> None:
    """Run the cells ahead of a loop that must stay, which then takes their results step by step."""
    rewrite = build.rewrite
    wholes = {value: body.series(value).arranged(build, 0) for value in body.results}
    counters = (value for op in loop.body.ops for value in op.writes if not value.is_state and not op.blocks)
    walks = ((value, loop.affine(loop.scalar(value, loop.op))) for value in counters)
    counter, walk = next((pair for pair in walks if pair[1] and isinstance(pair[1][0], int)), (None, None))
    if counter is None or walk is None:
        raise Refusal("no tensor holds the number of the step")
    rewrite.insert_before(min((value.writers[0] for value in wholes), key=lambda op: op.position))
    start, end = (
        rewrite.emit("scale", X=counter, scale=float(walk[1]), bias=float(extra - int(walk[0]) * walk[1]))
        for extra in (0, 1)
    )
    bounds = {"StartsTensorList": start, "EndsTensorList": end, "starts": [-1], "ends": [-1], "infer_flags": [-1]}
    for value, whole in wholes.items():
        rewrite.replace(value, rewrite.emit("slice", Input=whole, axes=[0], decrease_axis=[0], **bounds))
