"""PIR, the JSON format that Paddle 3 exports.

A program is translated on load into the ops that a ProgramDesc has, so that each pass is written once, and back on
save. `table.py` says how each op is spelt. `read/` and `write/` follow it, and translate control flow.
"""

import re

from ...ir import Graph
from ..format import Format
from .read import read_program
from .write import write_program


class PirFormat(Format):
    name = "json"
    suffix = ".json"
    folder_program = "__model__.json"

    def recognizes(self, head: bytes) -> bool:
        return bool(re.match(rb'(\xef\xbb\xbf)?\s*\{.*("base_code"\s*:|"regions"\s*:\s*\[)', head, re.DOTALL))

    def decode(self, data: bytes) -> Graph:
        return read_program(data)

    def encode(self, graph: Graph) -> bytes:
        return write_program(graph)


PIR = PirFormat()
