"""A text form of programs, for people and for tests.

    feed x: float32[-1,4]                  an input; "lod=1" may follow
    weight w: float32[4,8]                 a persistable; "= [...]" may give its values
    var a: float32[-1,4] array             a variable that needs a type of its own, or an outer scope
    y = matmul_v2(x, w) {trans_y=False}    operands go in the registry's slot order, or by slot name
    Out=[a, b] = split(X=y) {num=2}
    while(Condition=more):                 a block is indented; what it reads and writes is implied
      more = less_than(i, n)
    fetch a, b

A name with other characters than letters, digits and `_./@` is a JSON string. `#` starts a comment line.
"""

import ast
import json
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..analysis.inputs import type_inputs
from ..analysis.shapes import infer_types
from ..ir import EMPTY, Block, Graph, Op, Slots, TensorType, Value, Weight, declaration
from ..ops import lookup
from ..ops.attributes import BOOKKEEPING, NEUTRAL
from ..ops.build import add_fetches, complete_op, holder, sync_captures
from ..ops.state import find_state, mark_unwritten_outputs

_PLAIN = r"[\w./@]+"
_NAME = rf'{_PLAIN}|"(?:[^"\\]|\\.)*"'
_ARGUMENT = re.compile(rf"(?:({_NAME})=)?(\[(?:{_NAME}|[, ])*\]|{_NAME})")
_DECLARATION = re.compile(rf"(feed|weight|var) ({_NAME}): (\w+)\[(.*?)\](?: lod=(\d))?( array)?(?: = (.*))?")
_OP = re.compile(rf"(?:(.*?) = )?({_NAME})\((.*?)\)(?: \{{(.*)\}})?(:)?")


def format_graph(graph: Graph) -> str:
    lines = [f"feed {_name(value.name)}: {declaration(value)}" for value in graph.feeds]
    for value in graph.values():
        if value.persistable and value.kind == "tensor":
            lines.append(f"weight {_name(value.name)}: {declaration(value)}")
    lines += _block_lines(graph.root)
    if graph.fetches:
        lines.append("fetch " + ", ".join(_name(value.name) for value in graph.fetches))
    return "\n".join(lines) + "\n"


def format_op(op: Op) -> str:
    """One op on one line. Leaves out its block, unread side outputs, and default or bookkeeping attributes."""
    info = lookup(op.type)
    defaults = info.attrs if info else {}
    inputs, outputs = dict(op.inputs), {slot: v for slot, v in op.outputs.items() if slot not in op.unwritten}
    if info and info.control:
        inputs.pop(info.control.reads, None)
        outputs = {}
    for slot in info.side_outputs if info else ():
        if not any(value.readers for value in outputs.get(slot, ())):
            outputs.pop(slot, None)
    attrs = ", ".join(
        f"{_name(name)}={_literal(value)}"
        for name, value in sorted(op.attrs.items())
        if not (value == defaults[name] if name in defaults else name in BOOKKEEPING or value in NEUTRAL.get(name, ()))
        and name != "sub_block"
    )
    results = _arguments(outputs, info.outputs if info else ())
    call = f"{_name(op.type)}({_arguments(inputs, info.inputs if info else ())})"
    return (f"{results} = " if results else "") + call + (f" {{{attrs}}}" if attrs else "")


def parse_graph(text: str, seed: int = 0) -> Graph:
    """Build a graph from text. Weights without values get seeded random ones."""
    return _Parser(text, seed).graph


def _name(name: str) -> str:
    return name if re.fullmatch(_PLAIN, name) else json.dumps(name)


def _literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    # The shortest text that gives the same float32.
    return str(np.float32(value)) if isinstance(value, float) and abs(value) < 1e38 else ascii(value)


def _arguments(slots: Slots, order: tuple[str, ...]) -> str:
    parts: list[str] = []
    positional = True
    for slot in [*order, *(slot for slot in slots if slot not in order)]:
        names = [_name(value.name) for value in slots.get(slot, ())]
        positional = positional and bool(names) and slot in order
        if names:
            argument = names[0] if len(names) == 1 else f"[{', '.join(names)}]"
            parts.append(argument if positional else f"{_name(slot)}={argument}")
    return ", ".join(parts)


def _block_lines(block: Block) -> Iterator[str]:
    for value in block.values:
        if not value.persistable and (value.kind == "array" or (value.is_input and not value.producer)):
            yield f"var {_name(value.name)}: {declaration(value)}" + " array" * (value.kind == "array")
    for op in block.ops:
        if op.type not in ("feed", "fetch"):
            yield format_op(op) + ":" * bool(op.blocks)
            yield from ("  " + line for inner in op.blocks for line in _block_lines(inner))


def _unquote(name: str) -> str:
    return str(json.loads(name)) if name.startswith('"') else name


class _Parser:
    def __init__(self, text: str, seed: int) -> None:
        self.graph = graph = Graph()
        graph.has_weights, graph.paddle_version = True, 2006002
        self.random = np.random.default_rng(seed)
        self.values: dict[str, Value] = {}
        open_blocks = [(0, graph.root)]
        for line in textwrap.dedent(text).splitlines():
            statement, indent = line.strip(), len(line) - len(line.lstrip())
            if statement and not statement.startswith("#"):
                while indent < open_blocks[-1][0]:
                    open_blocks.pop()
                if inner := self._statement(statement, open_blocks[-1][1]):
                    open_blocks.append((indent + 1, inner))
        for block in reversed(graph.blocks[1:]):
            sync_captures(block)
        find_state(graph)
        type_inputs(graph)
        infer_types(graph)

    def _statement(self, statement: str, block: Block) -> Block | None:
        if statement.startswith("fetch "):
            add_fetches(self.graph, [self.values[_unquote(name)] for name in re.findall(_NAME, statement[6:])])
        elif match := _DECLARATION.fullmatch(statement):
            self._declare(match, block)
        elif match := _OP.fullmatch(statement):
            return self._op(match, block)
        else:
            raise ValueError(f"cannot parse: {statement}")
        return None

    def _declare(self, match: re.Match[str], block: Block) -> None:
        role, name, dtype, dims, lod, array, literal = match.groups()
        shape = tuple(int(size) for size in dims.split(",") if size)
        value = Value(_unquote(name), block, "array" if array else "tensor", persistable=role == "weight")
        value.declared = TensorType(dtype, shape, (-1,) * int(lod or 0))
        self.values[value.name] = self.graph.declare(value)
        if role == "weight":
            data = np.array(ast.literal_eval(literal), dtype) if literal else self.random.uniform(-1, 1, shape)
            value.weight = Weight(np.resize(data, shape).astype(dtype))
        elif role == "feed":
            attrs = {"col": len(self.graph.feeds)}
            self.graph.add(Op("feed", {"X": [holder(self.graph, "feed")]}, {"Out": [value]}, attrs, block))

    def _op(self, match: re.Match[str], block: Block) -> Block | None:
        results, type, arguments, attr_text, opens_block = match.groups()
        info = lookup(type := _unquote(type))
        call = ast.parse(f"f({attr_text or ''})", mode="eval").body
        assert isinstance(call, ast.Call)
        attrs = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
        inputs = self._slots(arguments, info.inputs if info else ("X", "Y"), None)
        op = Op(type, inputs, self._slots(results or "", info.outputs if info else ("Out",), block), attrs, block)
        if opens_block:
            op.blocks = (Block(self.graph, block),)
            op.blocks[0].owner, attrs["sub_block"] = op, len(self.graph.blocks)
            self.graph.blocks += op.blocks
        if info:
            for value in complete_op(op):
                self.graph.declare(value)
        mark_unwritten_outputs(op)
        self.graph.add(op)
        return op.blocks[0] if op.blocks else None

    def _slots(self, text: str, order: tuple[str, ...], declare_in: Block | None) -> Slots:
        slots: Slots = {}
        for index, (slot, argument) in enumerate(_ARGUMENT.findall(text)):
            names = [_unquote(name) for name in re.findall(_NAME, argument)]
            for name in names:
                if name not in self.values and (declare_in or name == EMPTY):
                    self.values[name] = self.graph.declare(Value(name, declare_in or self.graph.root))
            slots[_unquote(slot) or order[index]] = [self.values[name] for name in names]
        return slots
