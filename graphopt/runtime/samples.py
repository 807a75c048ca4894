"""Seeded inputs for a model, at small sizes that it is likely to accept."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..errors import GraphoptError
from ..ir import Array, Graph, Lod, Op, Tensor, Value
from ..ir.types import storage_dtype
from ..ops import get, info_of, needs_data
from .sample_sizes import Shapes, fit_shapes, size_demands

Call = dict[str, Tensor]
_BATCHES = (1, 3, 2, 2)  # Of the calls in turn: it grows, shrinks and stays.
_FRUGAL_BATCHES = (1, 2, 1, 1)  # For inputs that are not cheap.
_BATCHES_ABOVE_ONE = (2, 3, 2, 2)  # For a model that squeezes a batch of 1 away.
# Sizes to try for an input's open dims after the batch. The second pair of each entry is for the second call.
_SEQUENCE_SIZES = [((5, 6), (7, 4)), ((5, 5), (7, 7)), ((16, 16), (32, 32)), ((128, 128), (256, 256))]
_IMAGE_SIZES = [((32, 64), (64, 32)), ((32, 32), (64, 64)), ((128, 256), (256, 128)), ((224, 224), (224, 224))]
_VOLUME_SIZES = [((16, 8), (8, 16)), *_IMAGE_SIZES]
_SMALL_HINT = 64
_CHEAP_INPUT = 2**16  # elements, at a batch of 1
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
    seen = set()
    for plan, shapes in _candidate_shapes(graph, sampling):
        if max(map(_elements, shapes)) <= _LARGEST_INPUT and repr(shapes) not in seen:
            seen.add(repr(shapes))
            yield [make_call(graph, sizes, sampling, seed, shapes[seed]) for seed, sizes in enumerate(plan)]


def _candidate_shapes(graph: Graph, sampling: Sampling) -> Iterator[tuple[list[CallSizes], list[Shapes]]]:
    """Each plan's shapes as guessed, and then as the ops demand. Most models take the first guess."""
    demands = None
    for plan in _plans(graph, sampling):
        shapes = [_shapes(graph, sizes, sampling) for sizes in plan]
        yield plan, shapes
        if demands is None:
            demands = size_demands(graph, {*sampling.shapes, *sampling.data})
        yield plan, [fit_shapes(each, demands) for each in shapes]


def _plans(graph: Graph, sampling: Sampling) -> Iterator[list[CallSizes]]:
    """The sizes of successive calls. Large inputs come after the small ones, and in smaller batches."""
    rank = max((len(value.type.shape or ()) for value in graph.inputs), default=0)
    size_choices = _SEQUENCE_SIZES if rank < 4 else _IMAGE_SIZES if rank == 4 else _VOLUME_SIZES
    hint_uses = ((_SMALL_HINT, False), (float("inf"), False), (float("inf"), True))
    forms = [
        [CallSizes(1, others, time_major, *hint_use) for others in size_choice]
        for size_choice, hint_use, time_major in itertools.product(size_choices, hint_uses, (False, True))
    ]

    def cost(form: list[CallSizes]) -> int:
        return max(_elements(_shapes(graph, form[0], sampling)), _CHEAP_INPUT)

    forms.sort(key=lambda form: (rank >= 4 and form[0].time_major, cost(form)))  # Images are rarely time-major.
    for usual, frugal in ((_BATCHES, _FRUGAL_BATCHES), (_BATCHES_ABOVE_ONE, _BATCHES_ABOVE_ONE)):
        for form in forms:
            batches = enumerate(frugal if cost(form) > _CHEAP_INPUT else usual)
            yield [form[index == 1]._replace(batch=sampling.batch_size or batch) for index, batch in batches]


def _elements(shapes: Shapes) -> int:
    return max(map(math.prod, shapes.values()), default=0)


def make_call(graph: Graph, sizes: CallSizes, sampling: Sampling, seed: int = 0, shapes: Shapes | None = None) -> Call:
    random = np.random.default_rng(seed)
    shapes = shapes or _shapes(graph, sizes, sampling)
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
            data = random.integers(steps // 2 + 1 if _is_divided(value) else 1, steps + 1, shape)
            data.flat[:1] = steps
        call[value.name] = Tensor(np.asarray(data, dtype), _lod(value, shape, sizes, sampling))
    return call


def check_sampling(graph: Graph, sampling: Sampling) -> None:
    inputs = {value.name: value for value in graph.inputs}
    given = {name: data.shape for name, data in sampling.data.items() if name.removesuffix(".lod") == name}
    for name, shape in {**sampling.shapes, **given}.items():
        if name not in inputs:
            raise GraphoptError(f"the model has no input {name}. Its inputs: {', '.join(inputs)}.")
        dims = inputs[name].type.shape or ()
        if len(dims) != len(shape) or any(isinstance(d, int) and size not in (d, -1) for d, size in zip(dims, shape)):
            raise GraphoptError(f"input {name} is {inputs[name].declared}, so it cannot take the sizes {list(shape)}.")
    for name in sampling.data:
        if name not in given:
            _check_offsets(name, sampling.data, inputs)


def _check_offsets(name: str, data: Mapping[str, Array], inputs: Mapping[str, Value]) -> None:
    owner, offsets = name.removesuffix(".lod"), data[name]
    if owner not in inputs or not inputs[owner].type.lod:
        raise GraphoptError(f"the model has no LoD input {owner}. Leave {name} out.")
    is_list = offsets.ndim == 1 and offsets.size > 1 and offsets.dtype.kind in "iu"
    is_rising = is_list and offsets[0] == 0 and (offsets[:-1] <= offsets[1:]).all()
    if not is_rising or (owner in data and offsets[-1] != len(data[owner])):
        raise GraphoptError(
            f"{name} holds no offsets into {owner}. Give integers that rise from 0 to its count of rows."
        )


def _shapes(graph: Graph, sizes: CallSizes, sampling: Sampling) -> Shapes:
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
    """One more than the largest valid element of an integer input, or None if it holds sequence lengths."""
    uses = list(_integer_uses(value))
    if any(read in op.inputs.get(slot, ()) for op, read in uses for slot in get(op.type).length_inputs):
        return None
    return min((limit for op, _ in uses if (limit := _limit_of(op)) and limit > 0), default=2)


def _is_divided(lengths: Value) -> bool:
    """Whether the model subsamples its sequences, which leaves nothing of a short one."""
    return any(op.type == "elementwise_floordiv" for op, _ in _integer_uses(lengths))


def _integer_uses(value: Value) -> Iterator[tuple[Op, Value]]:
    """Follows an input through integer ops until it is used as an index. Gives each op with what it reads."""
    pending, seen = [value], {value}
    while pending:
        current = pending.pop()
        for op in filter(info_of, current.readers):
            yield op, current
            if _limit_of(op) is None and needs_data(op, current):
                derived = {each for each in op.writes if (each.type.dtype or "").startswith("int")} - seen
                seen |= derived
                pending += derived


def _limit_of(op: Op) -> int | None:
    limit = get(op.type).index_limit
    return limit(op) if limit else None
