"""Puts numbers to symbolic sizes, at a typical size of the inputs."""

from ..ir import Dim, Graph, Value
from ..ir.dims import Atom, evaluate, symbols

_IMAGE_SIDE = 640
_SEQUENCE_LENGTH = 128


class Sizes:
    """Takes each open dim as declared, or else as typical of its place in an input."""

    def __init__(self, graph: Graph, batch_size: int | None = None) -> None:
        self._inputs = {value.name: value for value in graph.inputs}
        self._batch = batch_size
        self._known: dict[Dim, int] = {}
        self._bytes: dict[object, int] = {}

    def of_dim(self, dim: Dim) -> int:
        if dim not in self._known:
            self._known[dim] = max(evaluate(dim, self._of_symbol), 0)
        return self._known[dim]

    def nbytes(self, value: Value) -> int:
        """0 for a value that is not a tensor, or whose rank is unknown."""
        type = value.type
        if value.kind != "tensor" or type.shape is None:
            return 0
        if (key := (type.dtype, type.shape)) not in self._bytes:
            self._bytes[key] = int(type._replace(shape=tuple(map(self.of_dim, type.shape))).nbytes)
        return self._bytes[key]

    @staticmethod
    def is_known(value: Value) -> bool:
        """Whether a value's shape follows from those of the inputs."""
        shape = value.type.shape
        return shape is not None and all(each.feed_axis or each.hint for dim in shape for each in symbols(dim))

    @property
    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: tuple(map(self.of_dim, value.type.shape or ())) for name, value in self._inputs.items()}

    def _of_symbol(self, symbol: Atom) -> int:
        if symbol.feed_axis is None:
            return symbol.hint or 1
        name, axis = symbol.feed_axis
        type = self._inputs[name].type
        if axis == 0 and type.lod:
            return symbol.hint or (self._batch or 1) * _SEQUENCE_LENGTH
        if axis <= 0:
            return self._batch or symbol.hint or 1
        return symbol.hint or (_IMAGE_SIDE if type.rank >= 4 else _SEQUENCE_LENGTH)
