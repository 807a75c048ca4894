"""Replaces the variables in which a loop accumulates its steps: by sum, max, min, concat or `out[:, t] = h`."""

from graphopt.ir import Op, Value
from graphopt.ops import attr, axis_of, broadcast_axis, overriding, result

from ..build import Builder
from .body import LoopBody
from .carries import initial_of
from .counting import CountedLoop

_REDUCTIONS = {"elementwise_add": "reduce_sum", "elementwise_max": "reduce_max", "elementwise_min": "reduce_min"}


def accumulated(build: Builder, loop: CountedLoop, body: LoopBody, variable: Value) -> Value | None:
    """What `variable` holds after the loop, or None if it is not an accumulator."""
    op = _update_source(loop, variable)
    totals = [each for each in op.reads if each.is_state and _update_source(loop, each) is op] if op else []
    if op is None or len(totals) != 1 or result(op) in body.results:
        return None
    initial, others = initial_of(build, loop, totals[0]), [each for each in op.reads if each is not totals[0]]
    if op.type == "set_value" and op.input("Input") is totals[0]:
        return _assign_all_steps(build, loop, body, op, initial)
    if len(others) != 1:
        return None
    dims = others[0].type.dims
    if op.type in _REDUCTIONS and broadcast_axis(op) == -1:
        steps = body.series(others[0], op)
        # Paddle's reduce_sum widens int32. Narrowing the sum again wraps around just as the additions did.
        dtype = steps.value.type.dtype or ""
        wide = build.cast(steps.value, "int64" if dtype == "int32" else dtype)
        return build.emit(
            op.type, X=build.cast(build.emit(_REDUCTIONS[op.type], X=wide, dim=[steps.time]), dtype), Y=initial
        )
    if op.type == "concat" and (axis := axis_of(op)) is not None:
        axis, appends = axis % len(dims), op.reads[0] is totals[0]
        joined = body.series(others[0], op).mirrored(not appends).joined(build, axis)
        return build.concat([initial, joined] if appends else [joined, initial], axis)
    return None


def _update_source(loop: CountedLoop, variable: Value) -> Op | None:
    """The op in the body that computes a variable's new value, looking through assigns."""
    op = loop.update(variable)
    if op is None or op.type != "assign":
        return op
    source = op.input("X")
    if source.is_state:
        return _update_source(loop, source) if source.writers_before(op) else None
    return source.producer


def _assign_all_steps(build: Builder, loop: CountedLoop, body: LoopBody, op: Op, initial: Value) -> Value | None:
    """Replace `out[:, t] = h` at every step with one assignment of all steps."""
    element, axes = op.optional_input("ValueTensor"), attr(op, "axes")
    start, end = (next(iter(overriding(op, name)), None) for name in ("starts", "ends"))
    if not (element and start and end) or len(op.reads) != 4 or attr(op, "none_axes") or attr(op, "steps") != [1]:
        return None
    position = loop.scalar(start, op)
    is_one_index = position is not None and loop.scalar(end, op) == position + 1 and attr(op, "decrease_axes") == axes
    progression = loop.affine(position)
    if (
        not is_one_index
        or progression not in ((0, 1), (loop.count - 1, -1))
        or element.type.rank != initial.type.rank - 1
    ):
        return None
    steps = body.series(element, op).arranged(build, axes[0] % initial.type.rank, backward=progression != (0, 1))
    bounds = {"StartsTensorList": build.literal([0], "int64"), "EndsTensorList": build.cast(body.count, "int64")}
    return result(build.rewrite.clone(op, Input=initial, ValueTensor=steps, decrease_axes=[], **bounds))
