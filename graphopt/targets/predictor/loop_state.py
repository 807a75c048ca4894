"""Keeps Paddle from misreading the state of a loop, above all by giving it the plain layout.

An exported body writes its state with a plain `assign`. If a oneDNN kernel wrote the first value, the layout changes
from one step to the next, which neither executor expects. The new IR also takes the result of a loop that ran no step
for plain (pd_op_to_kernel_pass).
"""

from ...ir import Op, Value
from ...ops import is_loop, is_pure
from ...ops.control import OVERWRITES_OUTER
from ...ops.traits import FILL
from ...rewrite import Rewriter, rule
from .barriers import keeps_apart, on_any_ir, read_instead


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
    earlier = state.writers_before(reader)
    is_loop_state = any(is_loop(op) and op.block is reader.block for op in state.writers)
    if not (is_loop_state and earlier) or earlier[-1].type != "assign":
        return None
    source = earlier[-1].input("X")
    return None if source.is_state else source


@keeps_apart(on_any_ir)
def feed_before_loop(value: Value, op: Op) -> object:
    """The new executor converts a feed for oneDNN once, and a loop that overwrites the feed goes on reading that.

    It is the fault that `read_ahead_of_copy` avoids, but a feed was copied from nothing, so its reader gets a copy.
    """
    if not value.is_state or value.type.dtype != "float32" or op.blocks or op.is_a("assign", "shape", "fetch"):
        return False
    writers = [each for each in value.writers if each.block is op.block]
    is_fed = op.block.graph.has_names and any(each.type == "feed" for each in writers)
    return is_fed and value not in op.writes and any(is_loop(each) and each.position > op.position for each in writers)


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
