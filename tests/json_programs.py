"""Makes JSON programs for tests: from the text form, and op by op."""

import itertools
import json

from graphopt.formats.output import write_combined
from graphopt.formats.pir import PIR
from graphopt.formats.pir.origins import ProgramOrigin
from graphopt.formats.text import parse_graph


def document(ops, version=4):
    block = {"#": "block_0", "args": [], "ops": ops}
    return {
        "base_code": {"magic": "pir", "trainable": True, "version": version},
        "program": {"regions": [{"#": "region_0", "blocks": [block]}]},
    }


def as_json(text, version=4):
    """The graph of a program in text form, ready to be written as JSON."""
    graph = parse_graph(text)
    graph.origin = ProgramOrigin(b"", document([], version), {}, [])
    return graph


def save_json(text, folder, version=4):
    """Write a program in text form as model.json and model.pdiparams. Returns the program's path."""
    return write_combined(as_json(text, version), folder / "model", PIR)[0]


def ops_of(program):
    """The ops of a program's bytes, inner ones included."""

    def walk(owner):
        for region in owner.get("regions", ()):
            for op in region["blocks"][0]["ops"]:
                yield op
                yield from walk(op)

    return list(walk(json.loads(program)["program"]))


def attributes(op):
    return {each["N"]: each["AT"] for each in op["A"]}


def edited(path, edit):
    """Change a file's top block in place. `edit` gets its ops and a function that gives unused ids."""
    data = json.loads(path.read_bytes())
    edit(data["program"]["regions"][0]["blocks"][0]["ops"], itertools.count(10_000).__next__)
    path.write_text(json.dumps(data))
    return path
