"""LSTM and GRU layers over the sequences of a LoD tensor.

Paddle's LSTM gates come in the order candidate, input, forget, output. Its GRU gates are update, reset, candidate.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..ir import Array, Tensor, TensorType
from .activation import relu, sigmoid
from .common import like, rows_of, shape_of_rank
from .context import ExecutionContext, ShapeContext, UnsupportedError
from .registry import Computed, Inferred, OpInfo, register
from .sequence import sequence_offsets

_ACTIVATIONS: dict[str, Callable[[Array], Any]] = {
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "relu": relu,
    "identity": np.asarray,
}
_LSTM = {
    "use_peepholes": True, "is_reverse": False, "gate_activation": "sigmoid", "cell_activation": "tanh",
    "candidate_activation": "tanh",
}  # fmt: skip
_GRU = {"activation": "tanh", "gate_activation": "sigmoid", "is_reverse": False, "origin_mode": False}
_FUSED = {"use_seq": True, "Scale_data": 1.0, "Shift_data": 0.0, "Scale_weights": [1.0], "force_fp32_output": False}
_FUSED_LSTM_SCRATCH = ("XX", "BatchedInput", "BatchedHidden", "BatchedCell", "ReorderedH0", "ReorderedC0")


def _steps(ctx: ExecutionContext) -> Iterator[tuple[Array, Array]]:
    """For each time step, the sequences that have it, and its row in each of them."""
    offsets = np.array(sequence_offsets(ctx.tensor(ctx.info.inputs[0])))
    lengths = np.diff(offsets)
    for step in range(lengths.max()):
        active = np.flatnonzero(lengths > step)
        yield active, offsets[active + 1] - 1 - step if ctx.attr("is_reverse") else offsets[active] + step


def _initial_state(ctx: ExecutionContext, slot: str, weight: Array) -> Array:
    shape = (len(sequence_offsets(ctx.tensor(ctx.info.inputs[0]))) - 1, len(weight))
    return ctx.input(slot).reshape(shape).copy() if ctx.has_input(slot) else np.zeros(shape, weight.dtype)


def _run_lstm(ctx: ExecutionContext, projected: Array, weight: Array) -> Computed:
    """`projected` holds each row's share of the gates, bias included."""
    gate, squash, candidate = (_ACTIVATIONS[ctx.attr(f"{name}_activation")] for name in ("gate", "cell", "candidate"))
    size = len(weight)
    peepholes = ctx.input("Bias").reshape(7, size)[4:] if ctx.attr("use_peepholes") else np.zeros((3, 1), weight.dtype)
    h, c = _initial_state(ctx, "H0", weight), _initial_state(ctx, "C0", weight)
    hidden, cell = np.empty((2, len(projected), size), weight.dtype)
    for active, rows in _steps(ctx):
        g, i, f, o = (projected[rows] + h[active] @ weight).reshape(-1, 4, size).swapaxes(0, 1)
        old = c[active]
        new = candidate(g) * gate(i + old * peepholes[0]) + old * gate(f + old * peepholes[1])
        cell[rows] = c[active] = new
        hidden[rows] = h[active] = gate(o + new * peepholes[2]) * squash(new)
    lod = ctx.lod(ctx.info.inputs[0])
    return {"Hidden": Tensor(hidden, lod), "Cell": Tensor(cell, lod)}


def _with_lstm_bias(ctx: ExecutionContext, projected: Array) -> Any:
    return projected + ctx.input("Bias").reshape(7 if ctx.attr("use_peepholes") else 4, -1)[:4].ravel()


def _lstm(ctx: ExecutionContext) -> Computed:
    return _run_lstm(ctx, _with_lstm_bias(ctx, ctx.input("Input")), ctx.input("Weight"))


def _fusion_lstm(ctx: ExecutionContext) -> Computed:
    return _run_lstm(ctx, _with_lstm_bias(ctx, ctx.input("X") @ ctx.input("WeightX")), ctx.input("WeightH"))


def _embedding_lstm(ctx: ExecutionContext) -> Computed:
    ids, table = ctx.input("Ids"), ctx.input("Embeddings")
    if ids.dtype != np.int64 or ids.shape[1:] != (1,) or ((ids < 0) | (ids >= len(table))).any():
        raise ValueError(f"Ids must be a column of int64 below {len(table)}")
    return _run_lstm(ctx, table[ids[:, 0]], ctx.input("WeightH"))


def _run_gru(ctx: ExecutionContext, projected: Array, weight: Array) -> Array:
    gate, activation = _ACTIVATIONS[ctx.attr("gate_activation")], _ACTIVATIONS[ctx.attr("activation")]
    size = len(weight)
    # The weight is two matrices one after the other, not blocks of columns.
    gate_weight, candidate_weight = (part.reshape(size, -1) for part in np.split(weight.ravel(), [2 * size * size]))
    if ctx.has_input("Bias"):
        projected = projected + ctx.input("Bias").ravel()
    h, hidden = _initial_state(ctx, "H0", weight), np.empty((len(projected), size), weight.dtype)
    for active, rows in _steps(ctx):
        old, x = h[active], projected[rows]
        gates = gate(x[:, : 2 * size] + old @ gate_weight)
        update, reset = gates[:, :size], gates[:, size:]
        new = activation(x[:, 2 * size :] + (reset * old) @ candidate_weight)
        kept, taken = (new, old) if ctx.attr("origin_mode") else (old, new)
        hidden[rows] = h[active] = (1 - update) * kept + update * taken
    return hidden


def _fusion_gru(ctx: ExecutionContext) -> Array:
    if ctx.attr("origin_mode"):
        raise UnsupportedError("only oneDNN's fusion_gru obeys origin_mode")
    return _run_gru(ctx, ctx.input("X") @ ctx.input("WeightX"), ctx.input("WeightH"))


def _infer(ctx: ShapeContext) -> Inferred:
    source, weight = ctx.info.inputs[0], "WeightH" if ctx.has_input("WeightH") else "Weight"
    (rows, features), (size, width) = shape_of_rank(ctx, source, 2), shape_of_rank(ctx, weight, 2)
    if source != "Ids":
        ctx.agree([features, shape_of_rank(ctx, "WeightX", 2)[0] if ctx.has_input("WeightX") else width])
    dtype = ctx.input(weight).dtype
    state = TensorType(dtype, (rows, size), ctx.sequence_counts(source))
    shapes = {"XX": (rows, width), "BatchGate": (rows, width), "CheckedCell": (2, size)}
    # Sequence by sequence, a fused op leaves its other scratch outputs empty.
    unused = ctx.info.attrs.get("use_seq") and ctx.attr("use_seq")
    scratch = {
        slot: TensorType(dtype, shapes.get(slot, (0 if unused else rows, size))) for slot in ctx.info.side_outputs
    }
    return {"Hidden": state, "Cell": state, **scratch}


def _layer(
    type: str,
    inputs: tuple[str, ...],
    scratch: tuple[str, ...],
    attrs: dict[str, Any],
    kernel: Callable[[ExecutionContext], Computed],
) -> None:
    results = ("Hidden", "Cell") if "C0" in inputs else ("Hidden",)
    register(
        OpInfo(
            type,
            inputs,
            results + scratch,
            attrs,
            infer=_infer,
            kernel=kernel,
            lod_from=inputs[0],
            side_outputs=scratch,
            index_limit=rows_of("Embeddings") if "Embeddings" in inputs else None,
        )
    )


_layer(
    "lstm",
    ("Input", "Weight", "Bias", "H0", "C0"),
    ("BatchGate", "BatchCellPreAct"),
    {**_LSTM, "is_test": False},
    _lstm,
)
_layer(
    "fusion_lstm",
    ("X", "WeightX", "WeightH", "Bias", "H0", "C0"),
    (*_FUSED_LSTM_SCRATCH, "CheckedCell"),
    _LSTM | _FUSED,
    _fusion_lstm,
)
_layer(
    "fused_embedding_fc_lstm",
    ("Ids", "Embeddings", "WeightH", "Bias", "H0", "C0"),
    _FUSED_LSTM_SCRATCH,
    {**_LSTM, "use_seq": True},
    _embedding_lstm,
)
_layer(
    "gru",
    ("Input", "Weight", "Bias", "H0"),
    ("BatchGate", "BatchResetHiddenPrev", "BatchHidden"),
    {**_GRU, "is_test": False},
    lambda ctx: _run_gru(ctx, ctx.input("Input"), ctx.input("Weight")),
)
_layer(
    "fusion_gru",
    ("X", "WeightX", "WeightH", "Bias", "H0"),
    ("XX", "BatchedInput", "BatchedOut", "ReorderedH0"),
    _GRU | _FUSED,
    _fusion_gru,
)
# One step, with gates in the order input, forget, output, candidate. Paddle 2.6 has dropped it, so it needs no kernel.
register(
    OpInfo(
        "lstm_unit",
        ("X", "C_prev"),
        ("H", "C"),
        {"forget_bias": 0.0},
        infer=lambda ctx: dict.fromkeys(("H", "C"), like("C_prev")(ctx)),
    )
)
