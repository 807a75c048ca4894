"""Infers the shape, dtype and LoD of every value."""

from collections.abc import Collection

from ..ir import Block, Dim, Graph, Op, Shape, TensorType, UndecidableError, Value
from ..ir.dims import feed_dim, symbols, unknown_dim
from ..ops import ShapeContext, info_of
from ..ops.content import can_have_content, with_content

# What inference raises on an op that it cannot describe, or that is malformed. Paddle has the last word on those.
_INFERENCE_ERRORS = (UndecidableError, ValueError, LookupError, TypeError, ArithmeticError)


def type_inputs(graph: Graph, fixed: Collection[tuple[str, int]] = ()) -> None:
    """Give the inputs their symbolic types. `fixed` names the (input, axis) pairs that the user vouches for.

    Paddle does not enforce declared dims, and models are commonly fed another batch or image size than they
    declare. So those dims count as unknown, and the declared size is only a hint.
    """
    for value in graph.inputs:
        declared = value.declared or TensorType()
        dims: list[Dim] = []
        for axis, size in enumerate(declared.shape or ()):
            trusted = size >= 0 and (not is_often_ignored(axis, declared.rank) or (value.name, axis) in fixed)
            dims.append(size if trusted else feed_dim(value.name, axis, int(size) if size > 0 else None))
        lod = tuple(feed_dim(value.name, level - len(declared.lod)) for level in range(len(declared.lod)))
        value.type = TensorType(declared.dtype, None if declared.shape is None else tuple(dims), lod)


def is_often_ignored(axis: int, rank: int) -> bool:
    """Whether an input's axis is its batch, or an image's height or width."""
    return axis == 0 or (axis >= 2 and rank >= 4)


def weight_type(value: Value) -> TensorType:
    declared = value.declared or TensorType()
    if value.weight is None:
        known = declared.shape is not None and all(size >= 0 for size in declared.shape)
        return TensorType(declared.dtype, declared.shape if known else None)
    data = value.weight.data
    type = TensorType(declared.dtype or data.dtype.name, data.shape)
    return with_content(type, data.ravel().tolist()) if value.is_weight and can_have_content(type) else type


def infer_types(graph: Graph) -> None:
    """Set `type` on every value, starting from the types of the inputs."""
    inference = _Inference()
    for value in [value for value in graph.values() if value.persistable] + graph.inputs:
        if value.persistable:
            value.type = weight_type(value)
        if value.is_state:
            inference.state[value] = value.type
    # A write that disagrees with what earlier reads assumed widens the state, and they are inferred again.
    while inference.run(graph.root):
        pass


def infer_op(op: Op) -> None:
    """Set the types of a new op's outputs."""
    for value, type in _output_types(op).items():
        value.type = type


class _Inference:
    def __init__(self) -> None:
        self.state: dict[Value, TensorType] = {}

    def run(self, block: Block) -> bool:
        widened = False
        for op in block.ops:
            for inner in op.blocks:
                widened |= self.run(inner)
            if op.type == "feed" or (op.blocks and info_of(op)):
                continue
            for value, type in _output_types(op).items():
                if value.is_state:
                    known = self.state.get(value)
                    type = self.state[value] = _join(known, type)
                    widened |= known is not None and known != type
                value.type = type
        return widened


def _output_types(op: Op) -> dict[Value, TensorType]:
    info = info_of(op)
    try:
        types = ShapeContext(op, info, _type_when_read).infer() if info else {}
    except _INFERENCE_ERRORS:
        types = {}
    return {value: types.get(value) or _from_declaration(value) for value in op.writes}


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
