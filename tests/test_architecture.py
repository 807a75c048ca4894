"""The layers import downwards only, and the built-in passes use only what a plugin may."""

import ast
import importlib
from importlib.util import resolve_name

import pytest
from commandline import ROOT

from graphopt.options import TARGETS as TARGET_NAMES
from graphopt.targets import TARGETS

LAYERS = (
    "errors", "options", "ir", "ops", "analysis", "formats", "rewrite", "targets", "runtime", "pipeline", "report",
    "api", "cli",
)  # fmt: skip
PUBLIC = {f"graphopt.{name}" for name in ("ir", "ops", "rewrite", "targets", "pipeline")}


def imports(path):
    """(module, name) for each import that runs. One under TYPE_CHECKING only names a type."""
    package = ".".join(path.relative_to(ROOT).parent.parts)
    pending = [ast.parse(path.read_text())]
    for node in pending:
        if isinstance(node, ast.Import):
            yield from ((alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((module, alias.name) for alias in node.names)
        elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            pending += ast.iter_child_nodes(node)


def imports_under(folder):
    found = [(path, *each) for path in (ROOT / folder).rglob("*.py") for each in imports(path)]
    assert found
    return found


def layer_of(module):
    return module.split(".")[1] if module.startswith("graphopt.") else None


def test_each_layer_imports_only_those_below_it():
    for path, module, _ in imports_under("graphopt"):
        own, other = path.relative_to(ROOT).with_suffix("").parts[1], layer_of(module)
        assert not module.startswith("graphopt_passes"), path
        if other and not own.startswith("__"):
            assert LAYERS.index(other) <= LAYERS.index(own), f"{path} imports {module}"


def test_only_formats_know_how_a_program_is_stored():
    for path, module, _ in imports_under("graphopt") + imports_under("passes"):
        if module.startswith(("google.protobuf", "graphopt.formats.program_desc")):
            assert path.is_relative_to(ROOT / "graphopt" / "formats"), f"{path} imports {module}"


def test_passes_keep_to_the_public_surface():
    for path, module, name in imports_under("passes"):
        if module.startswith("graphopt"):
            assert module in PUBLIC and name in importlib.import_module(module).__all__, f"{path}: {module}.{name}"


def test_no_pass_imports_another():
    for path, module, _ in imports_under("passes"):
        own = path.relative_to(ROOT).with_suffix("").parts[1]
        if module.startswith("passes.") and own != "__init__":
            assert module.split(".")[1] in (own, "common"), f"{path} imports {module}"


@pytest.mark.parametrize("name", TARGET_NAMES)
def test_the_command_line_offers_each_target(name):
    assert TARGETS[name].name == name
    assert len(TARGETS) == len(TARGET_NAMES)


def test_matching_and_lowering_a_recurrence_stay_apart():
    for folder, others in {"match": ("lower", "loops"), "loops": ("lower",), "lower": ("match", "loops")}.items():
        for path, module, _ in imports_under(f"passes/recurrent/{folder}"):
            assert not module.startswith(tuple(f"passes.recurrent.{other}" for other in others)), path
