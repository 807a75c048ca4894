"""Runs a cell over a dense batch with the fastest op that is right for it."""

from collections.abc import Sequence
from typing import NamedTuple

from graphopt.ir import Graph, Value

from ..cell import HIDDEN, Kind
from ..series import Series
from .fused_lstm import fuse_lstm
from .packing import pack, unpack, with_sequences
from .weights import Weights

_FIRST_VERSION_WITH_RNN = 2_000_000
_SATURATING = 1e4  # A sigmoid of this is exactly 1, and float16 holds it.


class Run(NamedTuple):
    """The outputs of a planned op."""

    series: Sequence[Series]  # h, then c if the op gives it
    finals: Sequence[Value] = ()  # Each state after the last step, if the op gives them.


def run_fused_lstm(weights: Weights, x: Series, initial: Sequence[Value], with_cell: bool) -> Run:
    build = weights.build
    dense = x.arranged(build, 1, x.backward)
    op = fuse_lstm(weights, dense, initial, x.backward, with_cell)
    slots = ("Hidden", "Cell")[: 1 + with_cell]
    return Run([Series(unpack(build, op.output(slot), dense), 1, x.backward) for slot in slots])


def run_gru(weights: Weights, x: Series, initial: Sequence[Value]) -> Run:
    """Only `gru` applies the reset gate before the product. Its update gate is 1 - z, so z is negated."""
    build, size = weights.build, weights.cell.size
    dense = x.arranged(build, 1, x.backward)
    rows = pack(build, dense)

    def joined(update: Value, rest: Value) -> Value:
        return build.concat([build.scale(update, -1), rest], 1)

    input_matrix = weights.store(joined(weights.input_matrix("z"), weights.input_matrix("rn")), "input")
    matrices = joined(weights.matrix(HIDDEN, "z"), weights.matrix(HIDDEN, "r")), weights.matrix(HIDDEN, ["nh"])
    hidden_matrix = build.reshape(build.concat([build.reshape(each, -1) for each in matrices], 0), size, 3 * size)
    hidden = build.emit(
        "gru",
        # The lod_reset keeps Paddle from fusing the product and gru into fusion_gru, which loses the initial state.
        Input=with_sequences(build, build.emit("matmul_v2", X=rows, Y=input_matrix), rows),
        Weight=weights.store(hidden_matrix, "hidden"),
        Bias=weights.store(joined(weights.bias("z"), weights.bias("rn")), "bias"),
        H0=list(initial),
        is_reverse=x.backward,
        is_test=True,
    )
    return Run([Series(unpack(build, hidden, dense), 1, x.backward)])


def run_rnn(weights: Weights, x: Series, initial: Sequence[Value], mask: Value | None) -> Run:
    """With a [batch, time, 1] `mask`, an LSTM's final cell state is the one after the last real step."""
    build, cell = weights.build, weights.cell
    build.rewrite.require(
        _has_rnn(build.rewrite.graph) or build.rewrite.target.accepts_newer_ops,
        "this model's version of Paddle has no rnn op",
    )
    build.rewrite.require(not cell.has_peepholes, "the rnn op has no peepholes; --target cpu allows them")
    is_lstm = cell.kind is Kind.LSTM
    gates, hidden_gates = ("ifgo", "ifgo") if is_lstm else ("rzn", ("r", "z", "nh"))
    matrices = {"input": weights.input_matrix(gates), "hidden": weights.matrix(HIDDEN, hidden_gates)}
    biases = {"bias": weights.bias(gates), "reset_bias": weights.bias([None] * 4 if is_lstm else [None, None, "nh"])}
    if mask:
        # paddle2onnx and OpenVINO ignore the op's SequenceLength. Instead, an extra input column is 1 on padding. Its
        # weights shut the input gate and open the forget gate, which keeps the cell state unchanged.
        real = build.arithmetic("mul", x.arranged(build, 1), mask)
        x = Series(build.concat([real, build.scale(mask, -1, 1)], 2), 1)
        hold = build.concat([build.fill([1, cell.size], sign * _SATURATING) for sign in (-1, 1, 0, 0)], 1)
        matrices["input"] = build.concat([matrices["input"], hold], 0)
    steps = x.arranged(build, 0)
    zeros = build.emit(
        "fill_constant_batch_size_like", Input=steps, shape=[1, -1, cell.size], input_dim_idx=1, output_dim_idx=1
    )
    operands = {
        "Input": steps,
        "PreState": [build.unsqueeze(state, 0) for state in initial] or [zeros] * (1 + is_lstm),
        "WeightList": [
            *(weights.store(build.emit("transpose2", X=each, axis=[1, 0]), role) for role, each in matrices.items()),
            *(weights.store(build.reshape(each, -1), role) for role, each in biases.items()),
        ],
        "mode": "LSTM" if is_lstm else "GRU",
        "input_size": sum(cell.widths) + bool(mask),
        "hidden_size": cell.size,
        "is_test": True,
    }
    op = build.rewrite.emit_op("rnn", operands, {"State": 1 + is_lstm})
    return Run([Series(op.output("Out"), 0)], [build.pick(state, 0, 0) for state in op.outputs["State"]])


def _has_rnn(graph: Graph) -> bool:
    """Whether the model's Paddle has `rnn`. A development build records no version, but `matmul_v2` is as new."""
    return graph.paddle_version >= _FIRST_VERSION_WITH_RNN or any(op.type == "matmul_v2" for op in graph.ops())
