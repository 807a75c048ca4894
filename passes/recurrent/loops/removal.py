"""Replaces every result of a loop that is read afterwards, and removes the loop."""

from functools import partial

from graphopt.ir import Op, Value
from graphopt.ops import attr, has_overrides, info_of, is_pure, result, scale_and_shift
from graphopt.rewrite import require

from ..build import Builder
from ..match.views import bounds, pick_of
from ..series import Series
from .accumulators import accumulated
from .body import LoopBody
from .carries import initial_of, written
from .counting import CountedLoop


def remove_loop(build: Builder, loop: CountedLoop, body: LoopBody) -> None:
    rewrite = build.rewrite
    for op in loop.body.ops:
        require(is_pure(op) or op.type == "write_to_array", f"the loop also runs {op.type}")
    finals = {}
    for variable in loop.op.outputs["Out"]:
        readers = [op for op in variable.readers if op.within(loop.op.block) is not loop.op]
        if variable.kind == "array":
            for reader in readers:
                _replace_array_read(build, loop, body, reader)
            for writer in variable.writers:
                if writer.within(loop.op.block) is not loop.op:
                    require(writer in variable.writers_before(loop.op), "an array is written after the loop")
                    rewrite.remove(writer)
        elif variable.is_output or any(_may_follow(reader, loop.op, variable) for reader in readers):
            final = accumulated(build, loop, body, variable) or body.last(written(loop, variable))
            finals[variable] = body.unless_skipped(final, partial(initial_of, build, loop, variable))
    for variable, final in finals.items():  # These come last, since the ops above may read the initial values.
        rewrite.replace(variable, rewrite.emit("assign", X=final))
    rewrite.remove(loop.op)


def _may_follow(reader: Op, loop: Op, variable: Value) -> bool:
    """Whether `reader` may run after the loop, which includes the next iteration of an enclosing loop."""
    outer = reader.within(loop.block)
    return outer is None or outer.position > loop.position or variable.block is not loop.block


def _replace_array_read(build: Builder, loop: CountedLoop, body: LoopBody, op: Op) -> None:
    rewrite, array = build.rewrite, next(each for each in op.reads if each.kind == "array")
    after = op.block is loop.op.block and op.position > loop.op.position and array.block is op.block
    require(info_of(op) and after, "an array of the loop is read elsewhere")
    if op.type == "lod_array_length":
        return  # It is removed with the read that uses it. If it has another use, the rewriter refuses the edit.
    if op.type in ("read_from_array", "slice"):
        require(_takes_last(op), "an element of an array, other than the last, is read after the loop")
        rewrite.replace(result(op), rewrite.emit("assign", X=_last_element(build, loop, body, array)))
        return
    require(op.type == "tensor_array_to_tensor", f"{op.type} reads an array of the loop")
    element, out, axis = written(loop, array), result(op), attr(op, "axis")
    axis %= element.type.rank + attr(op, "use_stack")
    picks = {value: pick_of(value) for reader in out.readers for value in reader.writes}
    only_last = all(
        pick and pick[:3] == (out, axis, -1) and v.type.rank == element.type.rank for v, pick in picks.items()
    )
    if attr(op, "use_stack") and only_last and not out.is_output:
        for value in picks:
            rewrite.replace(value, rewrite.emit("assign", X=_last_element(build, loop, body, array)))
        rewrite.remove(op)
        return
    series = body.series(element)
    if array.writers_before(loop.op):
        first = build.unsqueeze(initial_of(build, loop, array), 0)
        series = Series(body.unless_skipped(build.concat([first, series.arranged(build, 0)], 0), lambda: first), 0)
    dims = element.type.dims
    if attr(op, "use_stack"):
        series.replace(build, out, axis)
    elif dims[axis] == 1:
        series.shaped(build, dims[:axis] + dims[axis + 1 :]).replace(build, out, axis)
    else:
        rewrite.replace(out, series.joined(build, axis))


def _last_element(build: Builder, loop: CountedLoop, body: LoopBody, array: Value) -> Value:
    last = body.last(written(loop, array))
    if not array.writers_before(loop.op):
        return last
    return body.unless_skipped(last, partial(initial_of, build, loop, array))


def _takes_last(op: Op) -> bool:
    """Whether `op` is array[-1] or array[len(array) - 1]."""
    if op.type == "slice":
        cut = bounds(op)
        return bool(cut and cut[0] == -1 and attr(op, "decrease_axis"))
    less = op.input("I").made_by("scale")
    if not less or has_overrides(less) or scale_and_shift(less) != (1, -1):
        return False
    length = less.input("X").made_by("lod_array_length")
    return bool(length and length.input("X") is op.input("X"))
