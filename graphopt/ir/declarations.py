"""What a written program declares of its values."""

from collections.abc import Iterable

from .dims import Shape, declared_size
from .graph import Value
from .types import TensorType


def declaration(value: Value) -> TensorType:
    """The type that the file will give a value, with -1 for unknown dims."""
    if value.declared is not None:
        return value.declared
    type = value.type
    return TensorType(type.dtype or "float32", tuple(map(declared_size, type.shape or ())), (-1,) * len(type.lod))


def common_dims(shapes: Iterable[Shape]) -> tuple[int, ...]:
    """The declaration that is true of all these declared shapes."""
    return tuple(int(sizes[0]) if len(set(sizes)) == 1 else -1 for sizes in zip(*shapes))
