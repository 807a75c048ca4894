"""JSON to a graph."""

from ....ir import Graph
from ... import limits
from ...format import MalformedError
from ..document import ops_inside, parse
from ..origins import ProgramOrigin, outline
from .blocks import read_root
from .reader import Reader


def read_program(data: bytes) -> Graph:
    document = parse(data)
    try:
        if sum(1 for _ in ops_inside(document["program"])) > limits.OPS:
            raise MalformedError(f"it has over {limits.OPS} ops")
        reader = Reader(document)
        read_root(reader, document["program"])
        graph = reader.finish()
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise MalformedError("a part of it is missing, or is not what Paddle writes there") from error
    graph.origin = ProgramOrigin(data, document, reader.definitions, outline(graph))
    return graph
