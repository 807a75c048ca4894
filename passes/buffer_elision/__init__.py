"""Removes buffers that nothing needs: copies, dead results, and tensors read only for their shape."""

from graphopt.ir import Op, Value
from graphopt.ops import get, info_of, is_identity, is_pure, main_input, result
from graphopt.pipeline import Pass
from graphopt.rewrite import Rewriter, is_unused, rule

from .shape_reads import SHAPE_RULES


@rule()
def remove_identity(op: Op, rewrite: Rewriter) -> None:
    """identity(x) -> x"""
    if not (is_identity(op) and is_pure(op)):
        return
    source, copy = main_input(op), result(op)
    # A copy into state or out of it fixes when the state is read or written, and an output cannot be an input too.
    if source.is_state or copy.is_state or (copy.is_output and source.keeps_name):
        return
    rewrite.require(not rewrite.target.needs_copy(op), "the copy converts oneDNN's layout for what reads it")
    rewrite.replace(copy, source)
    rewrite.absorb(op)


@rule()
def remove_dead(op: Op, rewrite: Rewriter) -> None:
    """An op whose results nothing reads goes, with all that only it needed."""
    if all(map(_is_dead, op.writes)) and op.type != "feed" and _has_no_effect(op):
        rewrite.remove(op)


def _is_dead(value: Value) -> bool:
    if value.is_state:
        wanted = value.is_output or value.persistable or value.escapes
        return not wanted and all(_only_lists(reader, value) for reader in value.readers)
    return not (value.is_output or value.reader_count)


def _only_lists(op: Op, value: Value) -> bool:
    """Whether `op` is a control-flow op that names `value` only on behalf of its block."""
    control = get(op.type).control
    return control is not None and all(slot == control.reads or value not in op.inputs[slot] for slot in op.inputs)


def _has_no_effect(op: Op) -> bool:
    return all(is_pure(inner) or (inner.blocks and info_of(inner)) for inner in op.walk())


def _remove_unused_variables(rewrite: Rewriter) -> None:
    graph = rewrite.graph
    # An op that graphopt does not know may name a variable in a string attribute.
    attrs = [value for op in graph.ops() if not is_pure(op) for value in op.attrs.values()]
    named = {
        each for value in attrs for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)
    }
    unused = [value for value in graph.values() if is_unused(value) and not value.escapes and value.name not in named]

    def plan(_: Op, rewrite: Rewriter) -> None:
        weights = sum(value.persistable for value in unused)
        rewrite.forget(unused)
        rewrite.describe(f"removed {len(unused)} unused variables, {weights} of them weights")

    if unused:
        rewrite.attempt("remove-unused-variables", graph.root.ops[0], plan)


BUFFER_ELISION = Pass(
    "buffer-elision",
    "Remove copies, unused ops and unused weights",
    rules=(remove_dead, remove_identity, *SHAPE_RULES),
    run=_remove_unused_variables,
)
