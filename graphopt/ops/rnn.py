"""The `rnn` op: stacked, and perhaps bidirectional, recurrent layers over a dense [time, batch, features] tensor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..ir import Array, Op, TensorType
from .accessors import attr
from .activation import relu, sigmoid
from .common import shape_of_rank
from .context import ExecutionContext, ShapeContext, UnsupportedError
from .registry import Computed, Inferred, OpInfo, register


def _lstm_cell(from_input: Array, from_hidden: Array, states: list[Array]) -> list[Array]:
    i, f, g, o = np.split(from_input + from_hidden, 4, 1)
    cell = sigmoid(f) * states[1] + sigmoid(i) * np.tanh(g)
    return [sigmoid(o) * np.tanh(cell), cell]


def _gru_cell(from_input: Array, from_hidden: Array, states: list[Array]) -> list[Array]:
    (x_r, x_z, x_c), (h_r, h_z, h_c) = np.split(from_input, 3, 1), np.split(from_hidden, 3, 1)
    update = sigmoid(x_z + h_z)
    return [update * states[0] + (1 - update) * np.tanh(x_c + sigmoid(x_r + h_r) * h_c)]


_CELLS: dict[str, Callable[[Array, Array, list[Array]], list[Array]]] = {
    "LSTM": _lstm_cell,
    "GRU": _gru_cell,
    "RNN_TANH": lambda from_input, from_hidden, states: [np.tanh(from_input + from_hidden)],
    "RNN_RELU": lambda from_input, from_hidden, states: [relu(from_input + from_hidden)],
}


def _is_deterministic(op: Op) -> bool:
    return bool(attr(op, "is_test") or not attr(op, "dropout_prob"))


def _infer(ctx: ShapeContext) -> Inferred:
    steps, batch, features = shape_of_rank(ctx, "Input", 3)
    ctx.agree([features, ctx.inputs("WeightList")[0].dims[1]])
    dtype, size, directions = ctx.input("Input").dtype, ctx.attr("hidden_size"), 1 + ctx.attr("is_bidirec")
    state = TensorType(dtype, (ctx.attr("num_layers") * directions, batch, size))
    for given in ctx.inputs("PreState"):
        ctx.equal_sizes += zip(given.shape or (), state.dims)
    return {
        "Out": TensorType(dtype, (steps, batch, size * directions)),
        "State": [state] * ctx.output_count("State"),
        "Reserve": TensorType(dtype, (0,)),
        "DropoutState": TensorType("uint8", (0,)),
    }


def _run_cell(ctx: ExecutionContext, x: Array, index: int, backwards: bool) -> tuple[Array, list[Array]]:
    """The outputs and the final states of one layer in one direction."""
    weights, cell = ctx.inputs("WeightList"), _CELLS[ctx.attr("mode")]
    (w_input, w_hidden), (b_input, b_hidden) = (weights[start + 2 * index :][:2] for start in (0, len(weights) // 2))
    states, lengths = [state[index] for state in ctx.inputs("PreState")], ctx.optional_input("SequenceLength")
    if len(states[0]) != x.shape[1]:
        raise ValueError(f"the initial state has {len(states[0])} rows for a batch of {x.shape[1]}")
    from_input = x @ w_input.T + b_input
    out = np.zeros((*x.shape[:2], ctx.attr("hidden_size")), x.dtype)
    for step in range(len(x))[:: -1 if backwards else 1]:
        new = cell(from_input[step], states[0] @ w_hidden.T + b_hidden, states)
        active: Any = True if lengths is None else (step < lengths)[:, None]
        out[step] = np.where(active, new[0], 0)
        states = [np.where(active, after, before) for after, before in zip(new, states)]
    return out, states


def _rnn(ctx: ExecutionContext) -> Computed:
    if not _is_deterministic(ctx.op):
        raise UnsupportedError("rnn with dropout is random in training")
    x, directions = ctx.input("Input"), 1 + ctx.attr("is_bidirec")
    final_states: list[list[Array]] = []
    for layer in range(ctx.attr("num_layers")):
        runs = [_run_cell(ctx, x, layer * directions + side, side == 1) for side in range(directions)]
        x = np.concatenate([out for out, _ in runs], 2)
        final_states += [states for _, states in runs]
    return {"Out": x, "State": [np.stack(states) for states in zip(*final_states)]}


register(
    OpInfo(
        "rnn",
        ("Input", "PreState", "WeightList", "SequenceLength"),
        ("Out", "State", "Reserve", "DropoutState"),
        {
            "mode": "RNN_TANH",
            "input_size": 10,
            "hidden_size": 100,
            "num_layers": 1,
            "is_bidirec": False,
            "dropout_prob": 0.0,
            "seed": 0,
            "is_test": False,
        },
        pure=_is_deterministic,
        infer=_infer,
        kernel=_rnn,
        length_inputs=("SequenceLength",),
        side_outputs=("Reserve", "DropoutState"),
    )
)
