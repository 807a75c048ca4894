"""The values of a block, grouped by the variable that holds them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from graphopt.ir import Block, Op, Value
from graphopt.targets import MemoryModel


@dataclass(eq=False)
class Buffer:
    """Values that have one name because each is computed in place from the one before."""

    values: list[Value]
    first: Op
    users: set[Op]  # Every op that reads or writes one of them.
    conversions: set[str]  # Of their layout.

    @staticmethod
    def all_in(block: Block, memory: MemoryModel, new_names: Mapping[Value, str]) -> list[Buffer]:
        by_name: dict[str, Buffer] = {}
        for op in block.ops:
            for value in op.writes:
                name = new_names.get(value, value.name)
                if not value.keeps_name or name in by_name:  # An output may end a buffer.
                    buffer = by_name.setdefault(name, Buffer([], op, set(), set()))
                    buffer.values.append(value)
                    buffer.conversions |= memory.conversions(value)
                    buffer.users.update([op], value.readers)
        return list(by_name.values())


Variable = list[Buffer]  # Buffers that take turns in one variable, in program order.
Plan = list[Variable]


def values_in(variable: Variable) -> list[Value]:
    return [value for buffer in variable for value in buffer.values]


def was_shared(variable: Variable) -> bool:
    """Whether the input program shared it already, so that there is no rewrite to report."""
    return len({value.source_name for value in values_in(variable)}) == 1
