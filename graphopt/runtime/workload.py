"""Chooses the inputs to time a model on."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..analysis.sizes import Sizes
from ..errors import GraphoptError
from ..ir import Graph, Value
from .sample_sizes import fit_shapes, size_demands
from .samples import Call, CallSizes, Sampling, candidate_calls, check_sampling, make_call

ShapeSet = Mapping[str, Sequence[int]]
ShapeSets = ShapeSet | Sequence[ShapeSet]

_SHORT_SEQUENCE = 8  # steps
_SHORT_LINE = 320  # Pixels. OCR pipelines pad a line of text to this width.
_OTHER_IMAGES = ((48, 320), (32, 320), (224, 224))  # For a model that needs a size which it does not declare.
_MOST_SMALL_TRIES = 4
_LARGEST_INPUT = 2**30  # bytes


class Workload(NamedTuple):
    calls: Sequence[Call]  # Made in turn on one predictor.
    short: Call | None = None  # For a sequence model whose length the user left open. It is timed apart.


def samplings_for(graph: Graph, sampling: Sampling, shapes: ShapeSets | None) -> list[Sampling]:
    """One for each set of sizes. Without any, `sampling` itself."""
    sets = [shapes] if isinstance(shapes, Mapping) else shapes or ()
    samplings = [Sampling(sampling.batch_size, each) for each in sets if each] or [sampling]
    for each in samplings:
        check_sampling(graph, each)
    return samplings


def workloads(graph: Graph, samplings: Sequence[Sampling]) -> Iterator[Workload]:
    """The typical sizes, and then others for a model that refuses those. The user's sizes hold in all."""
    first = samplings[0]
    short = _call(graph, first, _short_sizes(graph, first)) if len(samplings) == 1 else None
    others = itertools.chain(
        ([_call(graph, each, _image_sizes(graph, image)) for each in samplings] for image in _OTHER_IMAGES),
        itertools.islice(zip(*((c[0] for c in candidate_calls(graph, s)) for s in samplings)), _MOST_SMALL_TRIES),
    )
    typical = [typical_call(graph, each) for each in samplings]
    yield Workload(typical, short if short and shapes_of(short) != shapes_of(typical[0]) else None)
    tried = [list(map(shapes_of, typical))]
    for calls in others:
        if (shapes := list(map(shapes_of, calls))) not in tried:
            tried.append(shapes)
            yield Workload(calls)


def typical_call(graph: Graph, sampling: Sampling) -> Call:
    """A call at the sizes that the memory estimate assumes, except where the user gives others."""
    check_sampling(graph, sampling)
    return _call(graph, sampling, {})


def shapes_of(call: Call) -> dict[str, tuple[int, ...]]:
    return {name: tensor.data.shape for name, tensor in call.items()}


def _call(graph: Graph, sampling: Sampling, sizes: Mapping[tuple[Value, int], int]) -> Call:
    """`sizes` replaces the typical size of some axes."""
    typical, shapes = Sizes(graph, sampling.batch_size).input_shapes, {}
    for value in graph.inputs:
        data = sampling.data.get(value.name)
        guess = [sizes.get((value, axis), size) for axis, size in enumerate(typical[value.name])]
        given = sampling.shapes.get(value.name, guess) if data is None else data.shape
        shapes[value] = tuple(size if chosen < 0 else chosen for size, chosen in zip(guess, given))
        if value.type._replace(shape=shapes[value]).nbytes > _LARGEST_INPUT:
            raise GraphoptError(
                f"input {value.name} would be over 1 GiB at {list(shapes[value])}. Give a smaller size."
            )
    if len(shapes) > 1:  # One input's size may follow from another's, as that of a fed state does.
        shapes = dict(fit_shapes(shapes, size_demands(graph, {*sampling.shapes, *sampling.data})))
    # For a LoD input, sequences of length 1 do not add up to the given rows, so `make_call` splits the rows evenly.
    return make_call(graph, CallSizes(sampling.batch_size or 1, (1, 1)), replace(sampling, shapes={}), shapes=shapes)


def _short_sizes(graph: Graph, sampling: Sampling) -> dict[tuple[Value, int], int]:
    sizes = {}
    for value in graph.inputs:
        axes, rank = _open_axes(value), len(value.type.shape or ())
        if value.type.lod and 0 in axes:
            sizes[value, 0] = _SHORT_SEQUENCE * (sampling.batch_size or 1)
        elif rank < 4:
            sizes |= {(value, axis): _SHORT_SEQUENCE for axis in axes if axis}
        elif rank == 4 and axes - {0} == {3}:
            sizes[value, 3] = _SHORT_LINE
    return sizes


def _image_sizes(graph: Graph, image: tuple[int, int]) -> dict[tuple[Value, int], int]:
    images = [value for value in graph.inputs if len(value.type.shape or ()) == 4]
    return {(value, axis): size for value in images for axis, size in zip((2, 3), image) if axis in _open_axes(value)}


def _open_axes(value: Value) -> set[int]:
    """Those for which neither the file nor the program has a size."""
    dims = zip(value.type.shape or (), value.declared.shape or () if value.declared else ())
    return {axis for axis, (dim, declared) in enumerate(dims) if not isinstance(dim, int) and declared == -1}
