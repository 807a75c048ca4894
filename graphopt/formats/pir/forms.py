"""The terms in which `table.py` says how an op is spelt."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from ...ir import Op, TensorType


class Tensors(NamedTuple):
    """An operand or a result that is a slot. A list is one value in JSON, and any number of them in the graph."""

    slot: str
    is_list: bool = False


class Ints(NamedTuple):
    """An operand that is the attribute `attr` if it is constant.

    Otherwise it goes in the slot `each` if it is put together from single numbers, and else in the slot `whole`.
    """

    attr: str
    whole: str | None = None
    each: str | None = None


class Number(NamedTuple):
    """An operand that is the attribute `attr` if it is constant, and otherwise goes in the slot `whole`."""

    attr: str
    dtype: str
    whole: str | None = None


class DropoutState(NamedTuple):
    """The operand of `rnn` that is a parameter without a stored value. The graph does without it."""


Operand: TypeAlias = Tensors | Ints | Number | DropoutState


class Attribute(NamedTuple):
    name: str  # In JSON.
    attr: str  # In the graph.
    tag: str
    wide_since: int  # Versions before this one have the tag's 32-bit form.

    def tag_in(self, version: int) -> str:
        return self.tag if version >= self.wide_since else self.tag.replace("64", "32")


class Adjustment(NamedTuple):
    """A difference that is more than a name. Each function gives the attributes to add or change."""

    attrs: tuple[str, ...] = ()  # The graph's attributes that it accounts for.
    # It is given the type of the first result, as the op has no outputs yet. None says that the meaning differs.
    on_read: Callable[[Op, TensorType], Mapping[str, Any] | None] = lambda op, result: {}
    on_write: Callable[[Op], Mapping[str, Any]] = lambda op: {}


@dataclass(frozen=True)
class Form:
    """One JSON op, and the op of the graph that it stands for."""

    name: str
    type: str
    operands: tuple[Operand, ...]
    results: tuple[Tensors, ...]
    attributes: tuple[Attribute, ...]
    implied: Mapping[str, Any] = field(default_factory=dict)  # The graph's attributes that the name stands for.
    # Attributes that JSON requires and the graph lacks, each with its tag and, for a new op, its value.
    # An adjustment may give another value.
    required: Mapping[str, tuple[Any, str]] = field(default_factory=dict)
    adjustment: Adjustment = field(default_factory=Adjustment)
    when: Callable[[Op], object] = lambda op: True  # Whether to write an op in this form.

    @cached_property
    def slots(self) -> frozenset[str]:
        """The input slots that it can spell."""
        slots: set[str | None] = set()
        for operand in self.operands:
            match operand:
                case Tensors(slot) | Number(_, _, slot):
                    slots.add(slot)
                case Ints(_, whole, each):
                    slots |= {whole, each}
        return frozenset(filter(None, slots))

    @cached_property
    def attrs(self) -> frozenset[str]:
        """The graph's attributes that it can spell."""
        operands = (each.attr for each in self.operands if isinstance(each, Ints | Number))
        return frozenset([*operands, *(each.attr for each in self.attributes), *self.implied, *self.adjustment.attrs])

    @cached_property
    def json_names(self) -> frozenset[str]:
        return frozenset([*(each.name for each in self.attributes), *self.required])


def form(names: str, *operands: str | Operand, out: str = "Out", attrs: str = "", **rest: Any) -> Form:
    """A row of the table. Wherever two names differ, "json=graph" gives both.

    Slots are separated by spaces, and a list ends in `*`. An attribute is "name:tag", and the tag "f64@4" is f32
    before version 4.
    """
    name, _, type = names.partition("=")
    attributes = tuple(
        Attribute(json_name, attr or json_name, tag, int(version or 1))
        for json_name, attr, tag, version in re.findall(r"(\w+)(?:=(\w+))?:([\w\[\]]+)(?:@(\d))?", attrs)
    )
    flat = tuple(part for each in operands for part in (_slots(each) if isinstance(each, str) else [each]))
    return Form(f"1.{name}", type or name, flat, _slots(out), attributes, **rest)


def _slots(text: str) -> tuple[Tensors, ...]:
    return tuple(Tensors(slot.rstrip("*"), slot.endswith("*")) for slot in text.split())
