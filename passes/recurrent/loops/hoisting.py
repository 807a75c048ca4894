"""Moves the cells out of a loop that has to stay."""

from graphopt.ir import Value
from graphopt.rewrite import Refusal

from ..build import Builder
from .body import LoopBody
from .counting import CountedLoop


def hoist_cells(build: Builder, loop: CountedLoop, body: LoopBody) -> None:
    """Run the fused cells before the loop. Each iteration then slices its step out of their results."""
    rewrite = build.rewrite
    all_steps = {value: body.series(value).arranged(build, 0) for value in body.results}
    counter, first, stride = _counter(loop)
    rewrite.insert_before(min((value.writers[0] for value in all_steps), key=lambda op: op.position))
    # The counter is first + stride * step, and stride is 1 or -1. These are step and step + 1.
    start, end = (
        rewrite.emit("scale", X=counter, scale=float(stride), bias=float(extra - first * stride)) for extra in (0, 1)
    )
    bounds = {"StartsTensorList": start, "EndsTensorList": end, "starts": [-1], "ends": [-1], "infer_flags": [-1]}
    for value, steps in all_steps.items():
        rewrite.replace(value, rewrite.emit("slice", Input=steps, axes=[0], decrease_axis=[0], **bounds))


def _counter(loop: CountedLoop) -> tuple[Value, int, int]:
    """A value of the body that counts the steps, with its first value and its stride."""
    for value in (value for op in loop.body.ops if not op.blocks for value in op.writes if not value.is_state):
        progression = loop.affine(loop.scalar(value, loop.op))
        if progression and isinstance(progression[0], int):
            return value, progression[0], progression[1]
    raise Refusal("no tensor holds the number of the step")
