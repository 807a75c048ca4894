"""Inputs far from [-1, 1], which show a rewrite that overflows or loses precision."""

from collections.abc import Container, Iterator

import numpy as np

from ..analysis.constants import constant_of
from ..ir import Array, Graph, Op, Value
from ..ops import attr, get, has_overrides, info_of, is_loop, needs_data
from ..ops.traits import ARITHMETIC, TRANSPOSE, VIEW
from .samples import Call

_LARGE = 1000
_MOST_OFFSETS = 3
_SMALLEST_OFFSET = 2  # Ordinary inputs already come near a smaller one.
_KEEPS_VALUES = (VIEW, TRANSPOSE, "assign", "cast", "concat", "slice", "split")


def extreme_calls(graph: Graph, call: Call, given: Container[str] = ()) -> list[Call]:
    """Variants of `call`: with large floats, then with floats near the constants that the model subtracts.

    An input that the user has `given`, or that decides how much work the model does, stays as it is.
    """
    steering = _steering_values(graph)
    free = [
        v for v in graph.inputs if call[v.name].data.dtype.kind == "f" and v.name not in given and v not in steering
    ]
    variants = [{value.name: call[value.name].data * _LARGE for value in free}]
    offsets = {v.name: [each for each in _offsets(v) if np.abs(each).max() > _SMALLEST_OFFSET] for v in free}
    for index in range(_MOST_OFFSETS):
        if near := {name: _near(each[index], call[name].data) for name, each in offsets.items() if index < len(each)}:
            variants.append(near)
    return [call | {name: call[name]._replace(data=np.asarray(data)) for name, data in v.items()} for v in variants]


def _near(offset: Array, data: Array) -> Array:
    """Within 1 of the offset, or within a few steps of float32 where those are wider."""
    if offset.ndim > data.ndim or any(a not in (1, b) for a, b in zip(offset.shape[::-1], data.shape[::-1])):
        offset = offset.flat[np.abs(offset).argmax()]
    with np.errstate(over="ignore"):
        return np.asarray(offset + data * np.maximum(1, np.abs(offset) * 2.0**-20), data.dtype)


def _offsets(feed: Value) -> Iterator[Array]:
    """The inputs at which the first constant that is added to the feed, or to a multiple of it, cancels it."""
    pending, seen = [(feed, 1.0)], {feed}
    while pending:
        value, gain = pending.pop()
        for op in filter(info_of, value.readers):
            factor, addend = _as_affine(op, value)
            if not factor * gain:
                continue
            if addend.any():
                if np.isfinite(offset := -addend.astype(np.float64) / (factor * gain)).all():
                    yield np.asarray(offset)
            else:
                pending += [(each, factor * gain) for each in op.writes if each not in seen]
                seen.update(op.writes)


def _as_affine(op: Op, value: Value) -> tuple[float, Array]:
    """The factor and addend with which an op maps `value`, up to a common factor. The factor is 0 for other ops."""
    zero = np.zeros(())
    if op.is_a(*_KEEPS_VALUES):
        return 1, zero
    if op.type == "scale" and not has_overrides(op):
        factor, bias = attr(op, "scale"), attr(op, "bias")
        return factor, np.array(bias if attr(op, "bias_after_scale") else bias * factor)
    if op.type == "batch_norm" and (mean := constant_of(op.input("Mean"))) is not None:
        return 1, -mean
    if op.is_a(ARITHMETIC):
        is_first = value is op.input("X")
        constant = constant_of(op.input("Y" if is_first else "X"))
        if constant is not None and constant.size and constant.dtype.kind == "f":
            if op.is_a("elementwise_add", "elementwise_sub"):
                return 1, constant if op.type == "elementwise_add" else -constant
            if (first := float(constant.flat[0])) and (is_first or op.type == "elementwise_mul"):
                return first if op.type == "elementwise_mul" else 1 / first, zero
    return 0, zero


def _steering_values(graph: Graph) -> set[Value]:
    """The values whose elements can decide a size or a loop's trip count. Large ones could exhaust the machine."""
    pending: list[Value] = []
    for op in filter(info_of, graph.ops()):
        if op.is_a("range", "linspace", "sequence_mask"):
            pending += op.reads
        elif is_loop(op):
            pending += op.inputs.get("Condition", ())
        pending += [v for slots in get(op.type).overrides.values() for slot in slots for v in op.inputs.get(slot, ())]
    reached = set(pending)
    while pending:
        writers = [op for op in pending.pop().writers if not op.blocks]
        sources = {source for op in writers for source in op.reads if needs_data(op, source)} - reached
        reached |= sources
        pending += sources
    return reached
