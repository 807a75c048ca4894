"""Infers the shape, dtype and LoD of every value."""

from collections.abc import Iterable, Iterator

from ..ir import Dim, Graph, Op, Shape, TensorType, UndecidableError, Value
from ..ir.dims import symbols, unknown_dim
from ..ops import ShapeContext, info_of
from ..ops.content import can_have_content, with_content

# What inference raises on an op that it cannot describe, or that is malformed. Paddle has the last word on those.
_INFERENCE_ERRORS = (UndecidableError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError)


def weight_type(value: Value) -> TensorType:
    declared = value.declared or TensorType()
    if value.weight is None:
        known = declared.shape is not None and all(size >= 0 for size in declared.shape)
        return TensorType(declared.dtype, declared.shape if known else None)
    data = value.weight.data
    type = TensorType(declared.dtype if declared.dtype and data.dtype != "int8" else data.dtype.name, data.shape)
    return with_content(type, data.ravel().tolist()) if value.is_weight and can_have_content(type) else type


def infer_types(graph: Graph) -> None:
    """Set `type` on every value, starting from the types of the inputs."""
    inference = _Inference(graph)
    # A write that disagrees with what earlier reads assumed widens the state, and they are inferred again.
    while inference.run(graph.root.ops):
        pass


def equal_sizes(graph: Graph) -> Iterator[tuple[Op, list[tuple[Dim, Dim]]]]:
    """Each op with the pairs of sizes that it fails on unless they are equal. Types are inferred only that far."""
    inference = _Inference(graph)
    for op in graph.root.ops:
        while inference.run([op]):
            pass
        yield from inference.equal_sizes.items()
        inference.equal_sizes.clear()


def infer_op(op: Op) -> None:
    """Set the types of a new op's outputs."""
    for value, type in _output_types(op)[0].items():
        value.type = type


class _Inference:
    def __init__(self, graph: Graph) -> None:
        self.state: dict[Value, TensorType] = {}
        self.equal_sizes: dict[Op, list[tuple[Dim, Dim]]] = {}
        for value in [value for value in graph.values() if value.persistable] + graph.inputs:
            if value.persistable:
                value.type = weight_type(value)
            if value.is_state:
                self.state[value] = value.type

    def run(self, ops: Iterable[Op]) -> bool:
        widened = False
        for op in ops:
            for inner in op.blocks:
                widened |= self.run(inner.ops)
            if op.type == "feed" or (op.blocks and info_of(op)):
                continue
            types, self.equal_sizes[op] = _output_types(op)
            for value, type in types.items():
                if value.is_state:
                    known = self.state.get(value)
                    type = self.state[value] = _join(known, type)
                    widened |= known is not None and known != type
                value.type = type
        return widened


def _output_types(op: Op) -> tuple[dict[Value, TensorType], list[tuple[Dim, Dim]]]:
    """The types of an op's outputs, and the sizes that it needs to be equal."""
    info = info_of(op)
    context = ShapeContext(op, info, _type_when_read) if info else None
    try:
        types = context.infer() if context else {}
    except _INFERENCE_ERRORS:
        types = {}
    complete = {value: types.get(value) or _from_declaration(value) for value in op.writes}
    return complete, context.equal_sizes if context else []


def _from_declaration(value: Value) -> TensorType:
    """The declared rank is trusted. The sizes may stem from declared feed dims, so they are only hints."""
    if value.persistable and (stored := weight_type(value)).shape:  # As an optimizer leaves a parameter.
        return stored
    declared = value.declared or TensorType()
    shape = tuple(unknown_dim(int(size) if size > 0 else None) for size in declared.shape or ())
    return TensorType(declared.dtype, shape or None, tuple(unknown_dim() for _ in declared.lod))


def _is_stable(dim: Dim) -> bool:
    """Whether a dim is the same throughout a call."""
    return isinstance(dim, int) or all(symbol.feed_axis for symbol in symbols(dim))


def _type_when_read(value: Value) -> TensorType:
    type = value.type
    if not value.is_state or type.shape is None:
        return type
    # State may change size between two reads, so each read gets unknowns of its own.
    shape, lod = (tuple(dim if _is_stable(dim) else unknown_dim() for dim in dims) for dims in (type.shape, type.lod))
    return type._replace(shape=shape, lod=lod)


def _join(known: TensorType | None, written: TensorType) -> TensorType:
    if known is None:
        return written._replace(content=None)
    dtype = known.dtype if known.dtype == written.dtype else None
    lod = _widen(known.lod, written.lod) if len(known.lod) == len(written.lod) else known.lod or written.lod
    if known.shape is None or written.shape is None or known.rank != written.rank:
        return TensorType(dtype, None, lod)
    return TensorType(dtype, _widen(known.shape, written.shape), lod)


def _widen(known: Shape, written: Shape) -> Shape:
    return tuple(a if a == b or not _is_stable(a) else unknown_dim() for a, b in zip(known, written))
