"""Finding the best sequence of tags under a linear-chain CRF."""

import itertools
from typing import Any

import numpy as np

from ..ir import Array, TensorType
from ..ir.dims import unknown_dim
from .common import shape_of_rank
from .context import ExecutionContext, ShapeContext, UnsupportedError
from .registry import Computed, Inferred, OpInfo, register
from .sequence import sequence_offsets


def _best_path(emissions: Array, transitions: Array, start: Any, stop: Any) -> tuple[list[int], Any]:
    """The tags with the highest score, and that score."""
    scores, origins = emissions[0] + start, []
    for emission in emissions[1:]:
        moves = scores[:, None] + transitions
        origins.append(moves.argmax(0))
        scores = moves.max(0) + emission
    scores = scores + stop
    path = [scores.argmax()]
    for origin in reversed(origins):
        path.append(origin[path[-1]])
    return path[::-1], scores.max()


def _infer_crf_decoding(ctx: ShapeContext) -> TensorType:
    if ctx.has_input("Length"):
        return TensorType("int64", shape_of_rank(ctx, "Emission", 3)[:2])
    return TensorType("int64", (shape_of_rank(ctx, "Emission", 2)[0], 1))


def _crf_decoding(ctx: ExecutionContext) -> Array:
    if ctx.has_input("Label"):
        raise UnsupportedError("no kernel for crf_decoding with labels")
    emissions, weights = ctx.input("Emission"), ctx.input("Transition")
    if ctx.has_input("Length"):
        shape, steps = emissions.shape[:2], emissions.shape[1]
        spans = [(row * steps, row * steps + length) for row, length in enumerate(ctx.ints("Length"))]
    else:
        shape, spans = (len(emissions), 1), list(itertools.pairwise(sequence_offsets(ctx.tensor("Emission"))))
    rows = emissions.reshape(-1, emissions.shape[-1])
    tags = np.zeros(len(rows), np.int64)
    for start, end in spans:
        if end > start:
            tags[start:end] = _best_path(rows[start:end], weights[2:], weights[0], weights[1])[0]
    return tags.reshape(shape)


def _infer_viterbi_decode(ctx: ShapeContext) -> Inferred:
    batch = shape_of_rank(ctx, "Input", 3)[0]
    return {
        "Path": TensorType("int64", (batch, unknown_dim())),
        "Scores": TensorType(ctx.input("Input").dtype, (batch,)),
    }


def _viterbi_decode(ctx: ExecutionContext) -> Computed:
    emissions, transitions, lengths = ctx.input("Input"), ctx.input("Transition"), ctx.ints("Length")
    if min(lengths) < 1:
        raise UnsupportedError("no kernel for viterbi_decode of an empty sequence")
    start, stop = (transitions[-1], transitions[-2]) if ctx.attr("include_bos_eos_tag") else (0, 0)
    paths, scores = np.zeros((len(emissions), max(lengths)), np.int64), np.empty(len(emissions), emissions.dtype)
    for row, length in enumerate(lengths):
        paths[row, :length], scores[row] = _best_path(emissions[row, :length], transitions, start, stop)
    return {"Path": paths, "Scores": scores}


register(
    OpInfo(
        "crf_decoding",
        ("Emission", "Transition", "Label", "Length"),
        ("ViterbiPath",),
        infer=_infer_crf_decoding,
        kernel=_crf_decoding,
        lod_from="Emission",
    )
)
register(
    OpInfo(
        "viterbi_decode",
        ("Input", "Transition", "Length"),
        ("Path", "Scores"),
        {"include_bos_eos_tag": True},
        infer=_infer_viterbi_decode,
        kernel=_viterbi_decode,
        length_inputs=("Length",),
    )
)
