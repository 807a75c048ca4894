"""Seeded inputs for a model, at small sizes that it is likely to accept."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..errors import GraphoptError
from ..ir import Array, Graph, Lod, Tensor, Value
from ..ir.types import storage_dtype
from ..ops import get, info_of, needs_data

Call = dict[str, Tensor]
_BATCHES = (1, 3, 2, 2)  # Of the calls in turn: it grows, shrinks and stays.
_BATCHES_ABOVE_ONE = (2, 3, 2, 2)  # For a model that squeezes a batch of 1 away.
# Sizes to try for an input's open dims after the batch. The second pair of each entry is for the second call.
_SEQUENCE_SIZES = [((5, 6), (7, 4)), ((5, 5), (7, 7)), ((16, 16), (32, 32)), ((128, 128), (256, 256))]
_IMAGE_SIZES = [((32, 64), (64, 32)), ((32, 32), (64, 64)), ((128, 256), (256, 128)), ((224, 224), (224, 224))]
_SMALL_HINT = 64
_LARGEST_INPUT = 2**28  # elements


@dataclass(frozen=True)
class Sampling:
    """What the user says about the inputs to check with."""

    batch_size: int | None = None
    shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)
    data: Mapping[str, Array] = field(default_factory=dict)  # "NAME.lod" holds the offsets of a LoD input.


class CallSizes(NamedTuple):
    """How to choose the sizes of the open dims in one call. A dim's hint is the size that the file declares for it."""

    batch: int
    others: tuple[int, int]  # For the open dims after the batch, in turn.
    time_major: bool = False  # Whether the batch is the second open dim, and not the first.
    largest_hint: float = float("inf")  # A hint up to this size is used in place of `others`.
    hinted_batch: bool = False  # Whether the first dim's hint is used in place of `batch`.


def candidate_calls(graph: Graph, sampling: Sampling) -> Iterator[list[Call]]:
    """Lists of calls to try, most promising first."""
    size_choices = _IMAGE_SIZES if any(len(value.type.shape or ()) >= 4 for value in graph.inputs) else _SEQUENCE_SIZES
    hint_uses = ((_SMALL_HINT, False), (float("inf"), False), (float("inf"), True))
    seen = set()
    choices = itertools.product((_BATCHES, _BATCHES_ABOVE_ONE), size_choices, hint_uses, (False, True))
    for batches, size_choice, hint_use, time_major in choices:
        calls = [
            CallSizes(sampling.batch_size or batch, size_choice[index == 1], time_major, *hint_use)
            for index, batch in enumerate(batches)
        ]
        shapes = [_shapes(graph, sizes, sampling) for sizes in calls]
        small = all(np.prod(shape, dtype=float) <= _LARGEST_INPUT for each in shapes for shape in each.values())
        if small and repr(shapes) not in seen:
            seen.add(repr(shapes))
            yield [make_call(graph, sizes, sampling, seed) for seed, sizes in enumerate(calls)]


def make_call(graph: Graph, sizes: CallSizes, sampling: Sampling, seed: int = 0) -> Call:
    random = np.random.default_rng(seed)
    shapes = _shapes(graph, sizes, sampling)
    steps = next((shape[not sizes.time_major] for shape in shapes.values() if len(shape) >= 2), sizes.others[0])
    call = {}
    for value, shape in shapes.items():
        dtype = storage_dtype(value.type.dtype or "float32")
        if value.name in sampling.data:
            data = sampling.data[value.name]
        elif dtype.kind in "fc":
            data = random.uniform(-1, 1, shape)
        elif (limit := _index_limit(value)) is not None:
            data = random.integers(0, limit, shape)
        else:
            data = random.integers(1, steps + 1, shape)
            data.flat[:1] = steps
        call[value.name] = Tensor(np.asarray(data, dtype), _lod(value, shape, sizes, sampling))
    return call


def check_sampling(graph: Graph, sampling: Sampling) -> None:
    inputs = {value.name: value for value in graph.inputs}
    given = {name: data.shape for name, data in sampling.data.items() if name.removesuffix(".lod") == name}
    for name, shape in {**sampling.shapes, **given}.items():
        if name not in inputs:
            raise GraphoptError(f"the model has no input {name} to check with. Its inputs: {', '.join(inputs)}.")
        dims = inputs[name].type.shape or ()
        if len(dims) != len(shape) or any(isinstance(d, int) and size not in (d, -1) for d, size in zip(dims, shape)):
            raise GraphoptError(f"input {name} is {inputs[name].declared}, so it cannot be checked at {list(shape)}.")


def _shapes(graph: Graph, sizes: CallSizes, sampling: Sampling) -> dict[Value, tuple[int, ...]]:
    return {value: _shape(value, sizes, sampling) for value in graph.inputs}


def _shape(value: Value, sizes: CallSizes, sampling: Sampling) -> tuple[int, ...]:
    if value.name in sampling.data:
        return tuple(sampling.data[value.name].shape)
    shape = []
    dims = value.type.shape or ()
    declared = value.declared.shape if value.declared and value.declared.shape else dims
    for axis, (dim, size) in enumerate(zip(dims, declared)):
        hint = dim if isinstance(dim, int) else size if isinstance(size, int) and size > 0 else -1
        used = isinstance(dim, int) or (sizes.hinted_batch if axis == 0 else hint <= sizes.largest_hint)
        shape.append(hint if used else -1)
    open_axes = [axis for axis, size in enumerate(shape) if size < 0]
    if sizes.time_major:
        open_axes[:2] = open_axes[1::-1]
    first = sum(_lengths(sizes)) if value.type.lod else sizes.batch
    batch = [first] if open_axes and (open_axes[0] <= 1 and (len(shape) < 4 or open_axes[0] == 0)) else []
    for axis, size in zip(open_axes, itertools.chain(batch, itertools.cycle(sizes.others))):
        shape[axis] = size
    return tuple(size if given < 0 else given for size, given in zip(shape, sampling.shapes.get(value.name, shape)))


def _lengths(sizes: CallSizes) -> list[int]:
    longest = sizes.others[0]
    return [(longest - 1 - 2 * index) % longest + 1 for index in range(sizes.batch)]


def _lod(value: Value, shape: tuple[int, ...], sizes: CallSizes, sampling: Sampling) -> Lod:
    if not value.type.lod or not shape:
        return ()
    offsets = sampling.data.get(f"{value.name}.lod", np.cumsum([0, *_lengths(sizes)]))
    if offsets[-1] != shape[0]:
        offsets = np.linspace(0, shape[0], min(sizes.batch, shape[0]) + 1)
    innermost = tuple(int(offset) for offset in offsets)
    return (tuple(range(len(innermost))),) * (len(value.type.lod) - 1) + (innermost,)


def _index_limit(value: Value) -> int | None:
    """One more than the largest valid element of an integer input, or None if it holds sequence lengths.

    Follows the input through integer ops until it is used as an index or a length.
    """
    limits, pending, seen = [], [value], {value}
    while pending:
        current = pending.pop()
        for op in filter(info_of, current.readers):
            info = get(op.type)
            if any(current in op.inputs.get(slot, ()) for slot in info.length_inputs):
                return None
            if info.index_limit and (limit := info.index_limit(op)) is not None:
                limits.append(limit)
            elif needs_data(op, current):
                derived = {each for each in op.writes if (each.type.dtype or "").startswith("int")} - seen
                seen |= derived
                pending += derived
    return min((limit for limit in limits if limit > 0), default=2)
