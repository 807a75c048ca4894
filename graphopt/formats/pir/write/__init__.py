"""A graph to JSON, in the version that it was read from."""

from ....ir import Graph
from ..document import block_of, serialize, version_of
from ..origins import ProgramOrigin, outline
from .blocks import write_root
from .writer import Writer


def write_program(graph: Graph) -> bytes:
    origin: ProgramOrigin = graph.origin
    # One graph has many spellings, so one that has not changed keeps the spelling that it came in.
    if outline(graph) == origin.outline:
        return origin.data
    program = origin.document["program"]
    (region,) = program["regions"]
    ops = write_root(Writer(graph, version_of(origin.document), origin.definitions))
    regions = [{**region, "blocks": [{**block_of(region), "ops": ops}]}]
    return serialize({**origin.document, "program": {**program, "regions": regions}})
