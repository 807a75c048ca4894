"""JSON to a graph."""

from ....ir import Graph
from ... import limits
from ...format import MalformedError
from ..document import Json, ops_inside, parse
from ..origins import ProgramOrigin, outline
from .blocks import read_root
from .reader import Reader


def read_program(data: bytes) -> Graph:
    document = parse(data)
    try:
        _check_ops(document["program"])
        reader = Reader(document)
        read_root(reader, document["program"])
        graph = reader.finish()
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise MalformedError("a part of it is missing, or is not what Paddle writes there") from error
    graph.origin = ProgramOrigin(data, document, reader.definitions, outline(graph))
    return graph


def _check_ops(program: Json) -> None:
    for count, op in enumerate(ops_inside(program), 1):
        if count > limits.OPS:
            raise MalformedError(f"it has over {limits.OPS} ops")
        if op["#"] != "p" and not all(isinstance(op.get(key), list) for key in "AIO"):
            raise MalformedError(f"op {op['#']} lacks its attributes, operands or results")
