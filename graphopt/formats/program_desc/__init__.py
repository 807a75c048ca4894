"""ProgramDesc, the protobuf format that Paddle 1 and 2 export."""

import re

from ...ir import Graph
from ..format import Format
from .decode import decode_program
from .encode import encode_program


class ProgramDescFormat(Format):
    name = "pdmodel"
    suffix = ".pdmodel"
    folder_program = "__model__"

    def recognizes(self, head: bytes) -> bool:
        # There is no magic number, but Paddle always starts with a block whose index is 0.
        return bool(re.match(rb"\x0a[\x80-\xff]{0,4}[\x00-\x7f]\x08\x00\x10", head))

    def decode(self, data: bytes) -> Graph:
        return decode_program(data)

    def encode(self, graph: Graph) -> bytes:
        return encode_program(graph)


PROGRAM_DESC = ProgramDescFormat()
