"""Gives a loop its state in the plain layout.

An exported body writes its state with a plain `assign`. If a oneDNN kernel wrote the first value, the layout changes
from one step to the next, which neither executor expects. The new IR also takes the result of a loop that ran no step
for plain (pd_op_to_kernel_pass).
"""

from ...ir import Op, Value
from ...ops import is_loop, is_pure
from ...ops.control import OVERWRITES_OUTER
from ...ops.traits import FILL
from ...rewrite import Rewriter, rule
from .barriers import on_any_ir, read_instead


@rule()
def start_loop_from_copy(op: Op, rewrite: Rewriter) -> None:
    """state = op(x) -> state = assign(op(x))"""
    if not any(v.is_state for v in op.writes) or not (is_pure(op) and op.reads) or op.is_a("assign", FILL):
        return
    state = next(value for value in op.writes if value.is_state)
    loops = [each for each in state.writers if is_loop(each) and each.block is op.block]
    inner = [each for each in state.writers if each.block is not op.block and not each.blocks]
    if (
        loops
        and all(each.type == "assign" for each in inner)
        and state.kind == "tensor"
        and state.type.dtype == "float32"
    ):
        rewrite.replace(state, on_any_ir(rewrite, rewrite.clone(op).writes[op.writes.index(state)]))


@rule()
def read_ahead_of_copy(op: Op, rewrite: Rewriter) -> None:
    """An op before the loop reads what was copied, or the new executor would reuse its converted state in the body."""
    sources = {value: source for value in op.reads if value.is_state and (source := _copied_from(value, op))}
    if sources and is_pure(op):
        read_instead(rewrite, op, sources)


def _copied_from(state: Value, reader: Op) -> Value | None:
    earlier = [op for op in state.writers if op.block is reader.block and op.position < reader.position]
    copy = max(earlier, key=lambda op: op.position, default=None)
    is_loop_state = any(is_loop(op) and op.block is reader.block for op in state.writers)
    return (
        copy.input("X") if is_loop_state and copy and copy.type == "assign" and not copy.input("X").is_state else None
    )


@rule("while")
def carry_overwritten_values(loop: Op, rewrite: Rewriter) -> None:
    """constant_folding_pass takes a counter that the body overwrites for a constant, so the loop never ends."""
    if OVERWRITES_OUTER in loop.attrs:
        rewrite.drop_attributes(loop, [OVERWRITES_OUTER])
        rewrite.describe("made loop variables of the values that the body overwrites")


def make_loop_state_plain(rewrite: Rewriter) -> None:
    if len(rewrite.graph.blocks) > 1:
        rewrite.apply_rules([start_loop_from_copy])
        rewrite.apply_rules([read_ahead_of_copy])
