"""Copies that stand between two ops, so that Paddle cannot fuse them."""

from collections.abc import Callable, Mapping

from ...ir import Op, OpKind, Value
from ...ops.unary import GUARD_NAME
from ...rewrite import Rewriter, Rule

Barrier = Callable[[Rewriter, Value], Value]
Hazard = Callable[[Value, Op], object]  # True where Paddle goes wrong if the op reads the value directly.


def on_any_ir(rewrite: Rewriter, value: Value) -> Value:
    return as_guard(rewrite.emit("assign", X=value))


def on_new_ir(rewrite: Rewriter, value: Value) -> Value:
    """The old IR removes a dropout as it loads it (simplify_with_basic_ops_pass), so there this one costs nothing."""
    attrs = {"is_test": True, "dropout_prob": 0.0, "dropout_implementation": "upscale_in_train"}
    return as_guard(rewrite.emit("dropout", X=value, **attrs))


def as_second_reader(rewrite: Rewriter, value: Value) -> Value:
    """The new IR fuses no value that has two readers, and removes an unread copy only after it has fused.

    So a copy beside the two ops costs nothing there. On the old IR it would run, and a dropout is the free one.
    """
    if not rewrite.target.on_new_ir:
        return on_new_ir(rewrite, value)
    # Not `as_guard`: this edit replaces nothing, and without the renaming the rewriter would take it for empty.
    rewrite.rename([rewrite.emit("assign", X=value)], rewrite.graph.unique_name(GUARD_NAME))
    return value


def keeps_apart(barrier: Barrier, *readers: OpKind) -> Callable[[Hazard], Rule]:
    """Make a rule, op(x) -> op(barrier(x)), of a function that says where ops of these kinds need it."""

    def make(hazard: Hazard) -> Rule:
        def insert(op: Op, rewrite: Rewriter) -> None:
            value = next((value for value in op.reads if hazard(value, op)), None)
            if value is not None and (copy := barrier(rewrite, value)) is not value:
                slot = next(slot for slot, values in op.inputs.items() if value in values)
                rewrite.update(op, **{slot: [copy if each is value else each for each in op.inputs[slot]]})

        return Rule(hazard.__name__.replace("_", "-"), readers, insert)

    return make


def read_instead(rewrite: Rewriter, op: Op, sources: Mapping[Value, Value]) -> None:
    """Have an op read past copies: `sources` gives what each was copied from."""
    slots = {slot: values for slot, values in op.inputs.items() if not sources.keys().isdisjoint(values)}
    rewrite.update(op, **{slot: [sources.get(each, each) for each in values] for slot, values in slots.items()})


def as_guard(copy: Value) -> Value:
    copy.name = copy.block.graph.unique_name(GUARD_NAME)
    return copy
