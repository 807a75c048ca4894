"""The rules for recurrences that a program writes as one op."""

from functools import partial

from graphopt.ir import Op, Value
from graphopt.ops import attr
from graphopt.rewrite import Rewriter, rule

from .build import Builder
from .cell import Cell
from .lower.fused_lstm import fuse_lstm, has_fused_lstm
from .lower.lowered import plan_fusion
from .lower.weights import prepare_weights
from .match.lstm_op import initial_states, lstm_cell, require_fusable_lstm
from .match.projection import absorb_projection
from .match.rnn_op import replace_rnn, require_fusable_rnn, require_slower_rnn


@rule("rnn")
def fuse_rnn_op(op: Op, rewrite: Rewriter) -> None:
    """rnn(x) -> a fused op for each layer and direction"""
    # For a GRU, or a target without the fused LSTM ops, rnn is already the fastest op.
    if attr(op, "mode") != "LSTM" or not has_fused_lstm(rewrite.target):
        return
    require_fusable_rnn(op)
    require_slower_rnn(op, Builder(rewrite))
    plan_fusion(rewrite, partial(replace_rnn, op))
    rewrite.remove(op)


@rule("rnn")
def simplify_rnn(op: Op, rewrite: Rewriter) -> None:
    """rnn(x) -> an rnn for each layer and direction, for a consumer that ignores lengths or misreads the last states"""
    are_read = [bool(each.readers or each.is_output) for each in op.outputs.get("State", ())]
    can_simplify = (
        op.optional_input("SequenceLength") or attr(op, "num_layers") > 1 or are_read in ([True], [True, False])
    )
    if can_simplify and attr(op, "mode") in ("LSTM", "GRU") and rewrite.target.lacks(op):
        require_fusable_rnn(op)
        plan_fusion(rewrite, partial(replace_rnn, op))
        rewrite.remove(op)


@rule("lstm")
def fuse_lstm_op(op: Op, rewrite: Rewriter) -> None:
    """lstm(x @ W + b) -> one fused op"""
    rewrite.require(has_fused_lstm(rewrite.target), "the fused LSTM ops need --target cpu")
    require_fusable_lstm(op)
    x, initial = op.input("Input"), initial_states(op)
    slots = ("Hidden", "Cell")[: 1 + any(each.readers or each.is_output for each in op.outputs.get("Cell", ()))]

    def fuse(cell: Cell, rows: Value, replaces: set[Op]) -> Op:
        weights = prepare_weights(Builder(rewrite), cell, replaces)
        return fuse_lstm(weights, rows, initial, attr(op, "is_reverse"), with_cell="Cell" in slots)[0]

    cell, source, absorbed = absorb_projection(lstm_cell(op), x)
    is_shared = x.sole_reader is not op
    fused = fuse(cell, source, {op} if is_shared else {op, *absorbed})
    if is_shared and (table := fused.optional_input("Embeddings")):
        if table.is_weight:
            rewrite.replace(x, _input_from_table(Builder(rewrite), op, fused))
        else:  # Other readers keep the product alive, so reuse it and do not compute it twice.
            rewrite.start_over()
            fused = fuse(lstm_cell(op), x, {op})
    for slot in slots:
        rewrite.replace(op.output(slot), fused.output(slot))
    rewrite.absorb(op)


def _input_from_table(build: Builder, op: Op, fused: Op) -> Value:
    """Recover the input of `op` for its other readers. The fused op's precomputed table holds it plus the bias."""
    rows = build.emit("lookup_table", Ids=fused.input("Ids"), W=fused.input("Embeddings"))
    bias = build.part(build.reshape(op.input("Bias"), -1), 0, 0, int(rows.type.dims[1]))
    return build.arithmetic("sub", rows, build.folded(bias, f"{op.input('Bias').name}.gates"))
