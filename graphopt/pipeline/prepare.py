"""Applies what the user says of a model's interface, and infers its types."""

from collections.abc import Sequence

from ..analysis.inputs import type_inputs
from ..analysis.shapes import infer_types
from ..errors import GraphoptError
from ..ir import Graph, Value
from ..ops.build import add_fetches
from ..options import TARGETS, Options
from .registry import suggestion


def prepare(graph: Graph, options: Options) -> Graph:
    if options.target not in TARGETS:
        raise GraphoptError(f"there is no target {options.target}. Choose {', '.join(TARGETS[:-1])} or {TARGETS[-1]}.")
    if options.batch_size is not None and options.batch_size < 1:
        raise GraphoptError(f"the batch size is {options.batch_size}. It must be at least 1.")
    if not 0 <= options.max_growth <= 1e12:
        raise GraphoptError(f"--max-growth is {options.max_growth}. Give a percentage, such as 10.")
    if options.outputs:
        _choose_outputs(graph, options.outputs)
    if options.input_shapes:
        type_inputs(graph)  # To see which dims the program itself fixes.
    fixed = set()
    for name, shape in options.input_shapes.items():
        _fix_shape(_find(name, graph.inputs, "input"), shape)
        fixed |= {(name, axis) for axis, size in enumerate(shape) if size >= 0}
    graph.has_weight_file = any(value.weight for value in graph.values())
    type_inputs(graph, fixed)
    infer_types(graph)
    return graph


def _find(name: str, values: Sequence[Value], role: str) -> Value:
    by_name = {value.name: value for value in values}  # The last write of a name is the one that a caller sees.
    if name not in by_name:
        raise GraphoptError(f"the model has no {role} {name}.{suggestion(name, by_name)} See `graphopt inspect`.")
    return by_name[name]


def _choose_outputs(graph: Graph, names: Sequence[str]) -> None:
    written = [value for op in graph.root.ops for value in op.writes if value.kind == "tensor"]
    outputs = [_find(name, written, "computed variable") for name in dict.fromkeys(names)]
    # A program without feed and fetch ops is run by an Executor, which adds its own.
    if outputs != graph.fetches and (graph.feeds or graph.fetches):
        for op in graph.root.ops:
            if op.type == "fetch":
                graph.remove(op)
        add_fetches(graph, outputs)
    graph.outputs = dict.fromkeys(outputs)


def _fix_shape(value: Value, shape: Sequence[int]) -> None:
    declared = value.declared
    if declared is None or len(shape) != declared.rank or any(size < -1 or size == 0 for size in shape):
        raise GraphoptError(f"input {value.name} is {declared}. Give a positive size or -1 for each of its dims.")
    for axis, (size, proved) in enumerate(zip(shape, value.type.dims)):
        if size > 0 and isinstance(proved, int) and size != proved:
            raise GraphoptError(f"input {value.name} is {declared}, so dim {axis} cannot be {size}. Give {proved}.")
    value.declared = declared._replace(shape=tuple(old if new < 0 else new for new, old in zip(shape, declared.dims)))
