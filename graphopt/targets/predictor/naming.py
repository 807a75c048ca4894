"""The start of the naming stage: a rewritten program cannot rely on the names that its input shared."""

from collections.abc import Callable

from ...ir import Graph, Value
from ...ops import info_of
from .forms import may_share_result
from .fusions import may_become_residual


def separate_names(graph: Graph) -> None:
    """Give each value a name of its own, except where an op already works in place on a value that only it reads."""
    _rename(graph, _overwritten_input)


def give_own_names(graph: Graph) -> None:
    """The new IR turns an op that works in place into `add_` or the like, which it then fuses with nothing."""
    _rename(graph, lambda value: None)


def _rename(graph: Graph, shares_with: Callable[[Value], Value | None]) -> None:
    values = graph.values()
    taken = {value.name for value in values if value.keeps_name}
    names: dict[Value, str] = {}
    for op in graph.root.walk():
        for value in op.writes:
            if value.keeps_name or value in names:
                continue
            source = shares_with(value)
            if source in names:
                names[value] = names[source]
            else:
                names[value] = graph.unique_name(value.name) if value.name in taken else value.name
                taken.add(value.name)
    for value, name in names.items():
        value.name = name


def _overwritten_input(value: Value) -> Value | None:
    op = value.producer
    if op is None or (info := info_of(op)) is None:
        return None
    for source, output in info.inplace(op):
        overwritten = op.optional_input(source)
        if overwritten and overwritten.name == value.name and op.outputs.get(output) == [value]:
            is_safe = all(map(may_share_result, overwritten.writers)) and not may_become_residual(overwritten, op)
            return overwritten if overwritten.sole_reader is op and is_safe else None
    return None
