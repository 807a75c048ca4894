"""What the reader leaves on a graph for the writer."""

from typing import NamedTuple

from ...ir import Graph, Op, Value
from ...ops import lookup
from .attributes import LAYER_PATH
from .document import Json


class ProgramOrigin(NamedTuple):
    data: bytes
    document: Json
    definitions: dict[Value, Json]  # The op that defines each weight and each tensor array. The graph has none.
    outline: list[object]  # Of the graph as it was read.


class Translated(NamedTuple):
    """The origin of an op that the table describes."""

    json: Json


class Opaque(NamedTuple):
    """The origin of an op that passes through, with any regions that it has. Its slots are numbered.

    The outer values that its regions read follow its own operands.
    """

    json: Json
    operand_ids: list[int]
    lists: frozenset[int]  # The positions of the operands that are lists.


class Else(NamedTuple):
    """The origin of the `conditional_block` that holds the second region of an `if`."""

    then: Op


def operand_slot(index: int) -> str:
    return f"x{index}"


def result_slot(index: int) -> str:
    return f"out{index}"


def foreign_name(type: str, name: str) -> str:
    """The graph's name for an attribute that the table does not list. It must not be one that has a meaning."""
    if name == LAYER_PATH:
        return "op_namescope"
    info = lookup(type)
    return f"pd_op.{name}" if name in ("op_namescope", "sub_block") or (info and name in info.attrs) else name


def outline(graph: Graph) -> list[object]:
    """All that a change to a graph can touch. It is quick to compare, as what has not changed is the same object."""
    ops = [(op, op.attrs, op.reads, op.writes) for op in graph.ops()]
    return [*ops, *((value, value.name, value.declared) for value in graph.values())]
