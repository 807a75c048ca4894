"""Runs a cell over a dense batch with the fastest op that is right for it."""

from collections.abc import Sequence
from typing import NamedTuple

from graphopt.ir import Value
from graphopt.targets import is_from_paddle_2

from ..cell import HIDDEN, Kind
from ..series import Series
from .fused_lstm import fuse_lstm
from .packing import Packing
from .padding import Padding
from .weights import Weights

_SATURATING = 1e4  # A sigmoid of this is exactly 1, and float16 holds it.


class Run(NamedTuple):
    """The outputs of a planned op."""

    series: Sequence[Series]  # h, then c if the op gives it
    finals: Sequence[Value]  # Each state after the last real step, likewise.
    is_zero_on_padding: bool = False  # If not, the series may hold anything there.


def run_fused_lstm(
    weights: Weights, x: Series, initial: Sequence[Value], padding: Padding | None, with_cell: bool
) -> Run:
    """The kernel takes its steps by number, so real steps are reversed, and padding is dropped, without a copy."""
    order = padding.numbers(mirrored=True) if padding and x.backward else None
    steps = x.arranged(weights.build, 1, x.backward)
    op, packing = fuse_lstm(weights, steps, initial, x.backward and not padding, with_cell, order)
    states = [op.output(slot) for slot in ("Hidden", "Cell")[: 1 + with_cell]]
    if not padding:
        return _unpacked(packing, states, x.backward)
    series = [Series(padding.unpack(rows, x.backward), 1, x.backward) for rows in states]
    finals = [padding.last(rows, initial[index] if initial else None) for index, rows in enumerate(states)]
    return Run(series, finals, is_zero_on_padding=True)


def _unpacked(packing: Packing, states: Sequence[Value], backward: bool) -> Run:
    series = [Series(packing.unpack(rows), 1, backward) for rows in states]
    return Run(series, [packing.unpack(rows, 0 if backward else -1) for rows in states])


def run_gru(weights: Weights, x: Series, initial: Sequence[Value]) -> Run:
    """Only `gru` applies the reset gate before the product. Its update gate is 1 - z, so z is negated."""
    build, size = weights.build, weights.cell.size
    packing = Packing(build, x.arranged(build, 1, x.backward))

    def joined(update: Value, rest: Value) -> Value:
        return build.concat([build.scale(update, -1), rest], 1)

    input_matrix = weights.store(joined(weights.input_matrix("z"), weights.input_matrix("rn")), "input")
    matrices = joined(weights.matrix(HIDDEN, "z"), weights.matrix(HIDDEN, "r")), weights.matrix(HIDDEN, ["nh"])
    hidden_matrix = build.reshape(build.concat([build.reshape(each, -1) for each in matrices], 0), size, 3 * size)
    hidden = build.emit(
        "gru",
        # The lod_reset keeps Paddle from fusing the product and gru into fusion_gru, which loses the initial state.
        Input=packing.sequences(build.emit("matmul_v2", X=packing.rows, Y=input_matrix)),
        Weight=weights.store(hidden_matrix, "hidden"),
        Bias=weights.store(joined(weights.bias("z"), weights.bias("rn")), "bias"),
        H0=list(map(packing.state, initial)),
        is_reverse=x.backward,
        is_test=True,
    )
    return _unpacked(packing, [hidden], x.backward)


def run_rnn(weights: Weights, x: Series, initial: Sequence[Value], padding: Padding | None) -> Run:
    """With `padding`, an LSTM's final cell state is the one after the last real step."""
    build, cell = weights.build, weights.cell
    build.rewrite.require(
        is_from_paddle_2(build.rewrite.graph) or build.rewrite.target.accepts_newer_ops,
        "this model's version of Paddle has no rnn op",
    )
    build.rewrite.require(not cell.has_peepholes, "the rnn op has no peepholes; --target cpu allows them")
    is_lstm = cell.kind is Kind.LSTM
    gates, hidden_gates = ("ifgo", "ifgo") if is_lstm else ("rzn", ("r", "z", "nh"))
    matrices = {"input": weights.input_matrix(gates), "hidden": weights.matrix(HIDDEN, hidden_gates)}
    biases = {"bias": weights.bias(gates), "reset_bias": weights.bias([None] * 4 if is_lstm else [None, None, "nh"])}
    if padding:
        # paddle2onnx and OpenVINO ignore the op's SequenceLength. Instead, an extra input column is 1 on padding. Its
        # weights shut the input gate and open the forget gate, which keeps the cell state unchanged.
        real = padding.filled(x.arranged(build, 1), None)
        x = Series(build.concat([real, build.scale(padding.mask, -1, 1)], 2), 1)
        hold = build.concat([build.fill([1, cell.size], sign * _SATURATING) for sign in (-1, 1, 0, 0)], 1)
        matrices["input"] = build.concat([matrices["input"], hold], 0)
    steps = x.arranged(build, 0)
    zeros = build.fill([1, build.size(steps, 1), cell.size])
    states = [build.unsqueeze(state, 0) for state in initial] or [zeros] * (1 + is_lstm)
    if not isinstance(steps.type.dims[0], int):
        # Given no step, rnn crashes where the program raised. This division raises too, and otherwise gives 0.
        index = build.arithmetic("floordiv", build.literal([0]), build.size(steps, 0))
        states[0] = build.emit("gather", X=states[0], Index=index)
    operands = {
        "Input": steps,
        "PreState": states,
        "WeightList": [
            *(weights.store(build.emit("transpose2", X=each, axis=[1, 0]), role) for role, each in matrices.items()),
            *(weights.store(build.reshape(each, -1), role) for role, each in biases.items()),
        ],
        "mode": "LSTM" if is_lstm else "GRU",
        "input_size": sum(cell.widths) + bool(padding),
        "hidden_size": cell.size,
        "is_test": True,
    }
    op = build.rewrite.emit_op("rnn", operands, {"State": 1 + is_lstm})
    finals = list(op.outputs["State"])
    if build.rewrite.target.lacks(op, soon_read=finals):  # Paddle Lite leaves them unwritten. h is the last step too.
        last = build.arithmetic("sub", build.size(steps, 0), build.literal([1]))
        finals[0] = build.emit("gather", X=op.output("Out"), Index=last)
    # Each sum is over an axis of size 1. oneDNN's slice and squeeze raise on an empty batch.
    return Run([Series(op.output("Out"), 0)], [build.emit("reduce_sum", X=each, dim=[0]) for each in finals])
