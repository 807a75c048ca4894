"""Respells what exporters wrote and Paddle's own passes misread."""

from ...ir import Op, Value, declaration
from ...ops import attr, result
from ...rewrite import Rewriter, rule
from .barriers import read_instead


@rule("fill_constant")
def fill_value_as_number(op: Op, rewrite: Rewriter) -> None:
    """Paddle 1.x may give the value as text alone. The new IR reads only the number, and fills with zeros."""
    if attr(op, "str_value") and not attr(op, "value") and float(attr(op, "str_value")):
        rewrite.update(op, value=float(attr(op, "str_value")))


@rule("fill_constant")
def sizes_of_one_rank(op: Op, rewrite: Rewriter) -> None:
    """The new IR stacks the sizes of a fill. Since Paddle 2.5 a picked element has rank 0, beside others of rank 1."""
    sizes = op.inputs.get("ShapeTensorList", [])
    picked = [each for each in sizes if (cut := each.made_by("slice")) and attr(cut, "decrease_axis")]
    if op.block.graph.has_names and picked and any(each.type.shape == (1,) for each in sizes if each not in picked):
        rows = {each: _as_row(each, op, rewrite) for each in dict.fromkeys(picked)}
        rewrite.update(op, ShapeTensorList=[rows.get(each, each) for each in sizes])


@rule()
def bypass_scratch_weight(op: Op, rewrite: Rewriter) -> None:
    """`self.lengths = lengths` exports a weight that each call overwrites. constant_folding_pass folds its readers."""
    sources = {value: source for value in op.reads if value.persistable and (source := _copied_from(value, op))}
    if sources and not op.blocks:
        read_instead(rewrite, op, sources)


@rule("assign")
def close_scratch_weight(op: Op, rewrite: Rewriter) -> None:
    """memory_optimize_pass aborts on a weight with an open dim. An unread one can take its stored size."""
    scratch = result(op)
    if scratch.weight is not None and not (scratch.readers or scratch.escapes) and -1 in declaration(scratch).dims:
        rewrite.redeclare(scratch, declaration(scratch)._replace(shape=scratch.weight.data.shape))


def repair_scratch_weights(rewrite: Rewriter) -> None:
    graph = rewrite.graph
    if not graph.is_training and any(op.type == "assign" and result(op).persistable for op in graph.ops()):
        rewrite.apply_rules([bypass_scratch_weight])
        rewrite.apply_rules([close_scratch_weight])


def _copied_from(weight: Value, reader: Op) -> Value | None:
    copy = weight.writers[0] if len(weight.writers) == 1 and not weight.escapes else None
    if copy is None or copy.type != "assign" or copy.block is not reader.block or copy.position > reader.position:
        return None
    return None if copy.input("X").is_state else copy.input("X")


def _as_row(number: Value, reader: Op, rewrite: Rewriter) -> Value:
    earlier = (op for op in number.readers if op.block is reader.block and op.position < reader.position)
    known = next((op for op in earlier if op.type == "reshape2" and result(op).type.shape == (1,)), None)
    return result(known) if known else rewrite.emit("reshape2", X=number, shape=[1])
