"""Lowers an LSTM to one of Paddle's two fused CPU kernels.

fusion_lstm is the faster, but oneDNN's version of it never writes the cell state, caches the initial state, has only
the standard activations, and goes wrong when the number of sequences changes. fused_embedding_fc_lstm has none of
these faults. It looks its input up in a table. That is either an embedding multiplied by the input weights ahead of
time, or the projected input itself, indexed by row number.
"""

from collections.abc import Sequence
from typing import Any

from graphopt.ir import Op, Value, evaluate, symbols
from graphopt.ops import attr, info_of, traits
from graphopt.targets import Target

from ..build import Builder
from ..cell import HIDDEN, PEEPHOLES
from .packing import Packing, with_sequences
from .weights import Weights

_GATES = ("g", "i", "f", "o")


def has_fused_lstm(target: Target) -> bool:
    """Whether the target accepts the kernel that can run any LSTM."""
    return target.accepts("fused_embedding_fc_lstm")


def fuse_lstm(
    weights: Weights, x: Value, initial: Sequence[Value], reverse: bool, with_cell: bool, order: Value | None = None
) -> tuple[Op, Packing]:
    """`x` is a LoD tensor, or dense and batch-major. `initial` is h and c, or empty for zeros.

    `order`, of the shape [batch, time], gives the numbers of the steps of `x` in the order in which to run them.
    """
    build, cell = weights.build, weights.cell
    operands: dict[str, Any] = {
        "WeightH": weights.store(weights.matrix(HIDDEN, _GATES), "hidden"),
        "Bias": weights.store(weights.bias(_GATES + PEEPHOLES * cell.has_peepholes), "bias"),
        "use_peepholes": cell.has_peepholes,
        "is_reverse": reverse,
        **cell.activations,
    }
    suits_onednn = not (initial or with_cell or cell.activations or cell.is_projected)
    count = _fixed_count(build, x) if suits_onednn and build.rewrite.target.accepts("fusion_lstm") else None
    if count and not build.rewrite.offer("without fusion_lstm"):
        packing = Packing(build, x, is_filled=True)
        rows = build.lookup(packing.rows, build.reshape(order, -1)) if order else packing.rows
        rows = packing.sequences(rows) if packing.is_dense else x
        # The lod_reset makes a call with any other number of sequences raise an error, not give wrong results.
        zeros = with_sequences(build, _zeros(build, rows, cell.size), build.literal([0, count]))
        operands |= {"X": rows, "WeightX": weights.store(weights.input_matrix(_GATES), "input")}
        # The plain kernel is slower than the ops that it replaces, and Paddle 3's new IR chooses it unless told.
        return build.rewrite.emit_op("fusion_lstm", {**operands, "H0": zeros, "C0": zeros, "use_mkldnn": True}), packing
    packing = Packing(build, x)
    if order:
        ids, table = packing.ids(order), _runtime_table(weights, packing)
    else:
        ids, table = _precomputed_table(weights, packing) or (packing.row_numbers(), _runtime_table(weights, packing))
    states = list(map(packing.state, initial))
    if not (states or packing.is_dense):  # Without a state, the kernel crashes on an empty sequence.
        states = [_zeros(build, ids, cell.size)] * 2
    operands |= {"Ids": ids, "Embeddings": table, **dict(zip(("H0", "C0"), states))}
    return build.rewrite.emit_op("fused_embedding_fc_lstm", operands), packing


def _zeros(build: Builder, rows: Value, size: int) -> Value:
    """A zero state, with one row for each sequence."""
    return build.emit("fill_constant_batch_size_like", Input=rows, shape=[-1, size])


def _fixed_count(build: Builder, x: Value) -> int | None:
    """The number of sequences, if --batch-size fixes it."""
    count, batch_size = x.type.lod[0] if x.type.rank == 2 else x.type.dims[0], build.rewrite.options.batch_size
    batches = {(value.name, -1 if value.type.lod else 0) for value in build.rewrite.graph.inputs}
    if any(symbol.feed_axis not in batches for symbol in symbols(count)):
        return None
    if batch_size is None:
        build.rewrite.advise("--batch-size N would allow fusion_lstm, which is faster, if every call has N sequences")
        return None
    return evaluate(count, lambda _: batch_size)


def _runtime_table(weights: Weights, packing: Packing) -> Value:
    """A table that is computed on each call: the projected input plus the bias."""
    build, rows = weights.build, packing.rows
    if weights.cell.is_projected:
        product = weights.gate_inputs(rows, _GATES)
    else:
        product = build.emit("matmul_v2", X=rows, Y=weights.store(weights.input_matrix(_GATES), "input"))
    bias = weights.store(build.reshape(weights.bias(_GATES), -1), "shift")
    return build.arithmetic("add", product, bias)


def _precomputed_table(weights: Weights, packing: Packing) -> tuple[Value, Value] | None:
    """The ids and a stored table, if `x` is an embedding lookup and its product with the input weights fits."""
    build, x = weights.build, packing.x
    lookup = build.producer(x)
    if not (lookup and lookup.type in traits.LOOKUP and info_of(lookup)):
        return None
    ids, embedding = lookup.input("Ids"), lookup.input("W")
    if not (embedding.is_weight and weights.are_stored) or ids.is_state or weights.cell.is_projected:
        return None
    if build.rewrite.offer("without a stored table"):  # A large one may not fit the cache.
        return None
    vectors = build.data(embedding)
    is_freed = x.type.rank == 2 and x.sole_reader and embedding.sole_reader is lookup
    growth = len(vectors) * len(_GATES) * weights.cell.size * vectors.itemsize - (vectors.nbytes if is_freed else 0)
    if not build.claim_room(growth):
        build.rewrite.advise("a larger --max-growth would allow an embedding to be multiplied into its LSTM")
        return None
    table = vectors @ build.data(weights.input_matrix(_GATES))
    if (padding := attr(lookup, "padding_idx")) >= 0:
        table[padding] = 0
    table += build.data(weights.bias(_GATES))
    if packing.is_dense:
        column = packing.ids(ids)
    else:
        column = build.cast(ids if ids.type.dims[1:] == (1,) else build.reshape(ids, -1, 1), "int64")
    return column, build.rewrite.weight(table, f"{embedding.name}.gates")
