"""Finds the differences between two programs, whatever their inner variables are called.

Each op gets fingerprints, from one that covers all that it depends on down to its bare type. Ops are paired by the
strictest that they share, so the work is linear, and one edit does not make all that follows it look new.
"""

from __future__ import annotations

import hashlib
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal, NamedTuple

import numpy as np

from ..ir import Graph, Op, Value
from ..ops import info_of
from ..ops.attributes import DEBUG


class Change(NamedTuple):
    kind: Literal["interface", "removed", "added", "changed"]
    op_type: str  # "feed" or "fetch" for the interface.
    at: str  # A variable that the op writes.
    detail: str = ""


class _Operand(NamedTuple):
    slot: str
    writer: _Node | None
    identity: Hashable  # Which of the writer's results it is, or else what it holds at the start.
    value: Value


@dataclass(eq=False)
class _Node:
    op: Op
    attrs: dict[str, str]
    operands: list[_Operand]
    users: list[tuple[str, _Node]] = field(default_factory=list)
    own: int = 0  # The op with its attributes and weights.
    upstream: int = 0  # That, and all that it depends on.
    downstream: int = 0  # That, and all that depends on it.
    twin: _Node | None = None

    @property
    def at(self) -> str:
        return next((value.name for value in self.op.writes), "")


_FINGERPRINTS: tuple[Callable[[_Node], Hashable], ...] = (
    lambda node: (node.upstream, node.downstream),
    lambda node: node.upstream,
    lambda node: node.downstream,
    lambda node: (node.own, node.at),
    lambda node: (node.own, *(each.writer and each.writer.own for each in node.operands)),
    lambda node: node.own,
    lambda node: (node.op.type, node.at),
    lambda node: (node.op.type, *(e.writer.op.type if e.writer else e.value.declared for e in node.operands)),
    lambda node: (node.op.type, *node.attrs.items()),
)


def find_changes(first: Graph, second: Graph) -> list[Change]:
    """What turns the first program into the second. Weights count by value if both have them."""
    reader = _Reader(first.has_weights and second.has_weights)
    old, new = reader.nodes(first), reader.nodes(second)
    for fingerprint in _FINGERPRINTS:
        _pair(old, new, fingerprint)
    return [
        *_interface_changes("feed", first.feeds, second.feeds),
        *_interface_changes("fetch", first.fetches, second.fetches),
        *(Change("removed", node.op.type, node.at) for node in old if not node.twin),
        *(Change("added", node.op.type, node.at) for node in new if not node.twin),
        *(Change("changed", node.op.type, node.at, edit) for node in old for edit in _edits(node)),
    ]


class _Reader:
    """Makes nodes of ops. Equal things get equal numbers, in whichever graph they are."""

    def __init__(self, by_value: bool) -> None:
        self._by_value = by_value
        self._numbers: dict[Hashable, int] = {}
        self._contents: dict[Value, Hashable] = {}

    def nodes(self, graph: Graph) -> list[_Node]:
        nodes: dict[Op, _Node] = {}
        latest: dict[Value, tuple[_Node, Hashable]] = {}
        for op in graph.root.walk():
            operands = []
            for slot, value in _operands(op):
                writer, identity = latest.get(value) or (None, self._content(value))
                operands.append(_Operand(slot, writer, identity, value))
            if owner := op.block.owner:
                operands.append(_Operand("block", nodes[owner], owner.blocks.index(op.block), Value("", op.block)))
            node = nodes[op] = _Node(op, _attributes(op), operands)
            node.own = self._number(op.type, *node.attrs.items(), *((each.slot, each.identity) for each in operands))
            node.upstream = self._number(node.own, *(each.writer and each.writer.upstream for each in operands))
            for operand in operands:
                if operand.writer:
                    operand.writer.users.append((operand.slot, node))
            for slot, index, value in _results(op):
                latest[value] = node, (slot, index)
        for node in reversed(nodes.values()):
            node.downstream = self._number(node.own, *sorted((slot, user.downstream) for slot, user in node.users))
        return list(nodes.values())

    def _number(self, *parts: Hashable) -> int:
        return self._numbers.setdefault(parts, len(self._numbers))

    def _content(self, value: Value) -> Hashable:
        if value not in self._contents:
            if value.weight and self._by_value:
                data = value.weight.data
                self._contents[value] = value.declared, hashlib.sha256(data.reshape(-1).view(np.uint8).data).digest()
            else:
                self._contents[value] = value.kind, value.declared, value.is_input and value.name
        return self._contents[value]


def _operands(op: Op) -> Iterator[tuple[str, Value]]:
    """What an op reads, and the state that it overwrites. A control-flow op's lists repeat what its block says."""
    info = info_of(op)
    listed = info.control.reads if info and info.control else None
    for slot, values in sorted(op.inputs.items()):
        if slot != listed:
            yield from ((slot, value) for value in values)
    yield from ((slot, value) for slot, _, value in _results(op) if _is_overwritten(value))


def _is_overwritten(value: Value) -> bool:
    return value.persistable or len(value.block.graph.flow.pred[value]) > 1


def _results(op: Op) -> list[tuple[str, int, Value]]:
    if op.blocks and info_of(op):
        return []
    slots = sorted(slot for slot in op.outputs if slot not in op.unwritten)
    return [(slot, index, value) for slot in slots for index, value in enumerate(op.outputs[slot])]


def _attributes(op: Op) -> dict[str, str]:
    """Those that differ from Paddle's defaults, as text, so that NaN equals NaN."""
    info = info_of(op)
    defaults = info.attrs if info else {}
    return {
        name: repr(value)
        for name, value in sorted(op.attrs.items())
        if name not in DEBUG and name != "sub_block" and not (name in defaults and value == defaults[name])
    }


def _pair(old: list[_Node], new: list[_Node], fingerprint: Callable[[_Node], Hashable]) -> None:
    waiting: dict[Hashable, deque[_Node]] = {}
    for node in old:
        if not node.twin:
            waiting.setdefault(fingerprint(node), deque()).append(node)
    for node in new:
        if not node.twin and (candidates := waiting.get(fingerprint(node))):
            node.twin = candidates.popleft()
            node.twin.twin = node


def _interface_changes(role: str, old: list[Value], new: list[Value]) -> Iterator[Change]:
    def describe(value: Value | None) -> str:
        return f"{value.name}: {value.declared}" if value else "none"

    for column, (before, after) in enumerate(zip_longest(map(describe, old), map(describe, new), fillvalue="none")):
        if before != after:
            yield Change("interface", role, str(column), f"{before} -> {after}")


def _edits(old: _Node) -> Iterator[str]:
    new = old.twin
    if new is None or old.upstream == new.upstream:
        return
    for name in sorted(old.attrs.keys() | new.attrs.keys()):
        if (before := old.attrs.get(name, "default")) != (after := new.attrs.get(name, "default")):
            yield f"{name}: {before} -> {after}"
    if [each.slot for each in old.operands] != [each.slot for each in new.operands]:
        yield "has other operands"
        return
    yield from filter(None, map(_operand_edit, old.operands, new.operands))


def _operand_edit(old: _Operand, new: _Operand) -> str | None:
    if old.writer and new.writer:
        is_reported = not (old.writer.twin and new.writer.twin)  # As a removed op, or an added one.
        is_same = old.writer.twin is new.writer or old.writer.upstream == new.writer.upstream
        if is_reported or (is_same and old.identity == new.identity):
            return None
    elif old.identity == new.identity:
        return None
    elif old.value.persistable and new.value.persistable:
        before, after = old.value.declared, new.value.declared
        return f"weight {old.value.name} " + ("has other values" if before == after else f"is {before} -> {after}")
    return f"{old.slot} reads {old.value.name} -> {new.value.name}"
