"""The interface that each program format implements."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from ..errors import GraphoptError
from ..ir import Graph, Value

HEAD_BYTES = 512  # How much of a file is read to tell what kind it is.


class MalformedError(GraphoptError):
    """The bytes are not a valid program. `Source` adds the file's name and the remedy to the message."""


class TooNewError(GraphoptError):
    """The program is in a later version of its format. `Source` adds the file's name and the remedy."""


class Format(ABC):
    """One way to store a program in a file. Weight records are the same in every format."""

    name: str  # As `--format` takes it.
    suffix: str  # Of a program that was saved under a prefix, such as ".pdmodel".
    folder_program: str  # The program's file name when Paddle is given only a folder, such as "__model__".

    @abstractmethod
    def recognizes(self, head: bytes) -> bool:
        """Whether a file's first `HEAD_BYTES` bytes look like a program in this format."""

    @abstractmethod
    def decode(self, data: bytes) -> Graph:
        """Build a graph, without its weights. Raises `MalformedError` if `data` is not a valid program."""

    @abstractmethod
    def encode(self, graph: Graph) -> bytes:
        """Serialize a graph. Whatever `decode` read but did not understand is written back unchanged."""

    def stored_values(self, graph: Graph) -> list[Value]:
        """The values that have a weight record, in the order of the records in a combined weight file."""
        stored = (value for value in graph.values() if value.persistable and value.kind not in ("feed", "fetch", "raw"))
        return sorted(stored, key=lambda value: value.name)


class Model(NamedTuple):
    """A graph, with the format to write it in."""

    graph: Graph
    format: Format

    def encode(self) -> bytes:
        return self.format.encode(self.graph)

    def stored_values(self) -> list[Value]:
        return self.format.stored_values(self.graph)
