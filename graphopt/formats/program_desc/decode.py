"""ProgramDesc bytes to a graph."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

from ...ir import DTYPES, EMPTY, Block, Graph, Op, Slots, TensorType, Value
from ...ops import lookup
from ...ops.state import find_state, mark_unwritten_outputs
from ...ops.traits import BINARY, MATMUL
from .. import limits
from .. import program_desc_pb2 as wire
from ..format import MalformedError
from . import attributes

VARIABLE_KINDS = {7: "tensor", 9: "feed", 10: "fetch", 11: "scopes", 13: "array", 17: "raw"}
ATTRIBUTE_SLOT = "@"  # An attribute that names variables is a read, so it becomes the input slot "@name".
_FRAME = re.compile(r'File "(?:[^"]*[/\\])?([^"/\\]*)", line (\d+)')
# Stack frames that are not the author's: Paddle, the decorator package, the standard library and generated code.
_LIBRARY = re.compile(r'(-packages|python|\.egg)[/\\](paddle[/\\]|decorator\b)|[/\\]python[\d.]+[/\\]\w+\.py|File "<')


class OpOrigin(NamedTuple):
    """What an op was read from. The encoder compares against it to find what has changed."""

    message: wire.OpDesc
    attrs: Mapping[str, Any]


def decode_program(data: bytes) -> Graph:
    try:
        program = wire.ProgramDesc.FromString(data)
    except (DecodeError, UnicodeDecodeError) as error:
        raise MalformedError("it is cut short, or is not a ProgramDesc") from error
    if not program.blocks or not program.blocks[0].HasField("idx"):
        raise MalformedError("it is not a ProgramDesc")
    _require(len(program.blocks) <= limits.BLOCKS, f"it has over {limits.BLOCKS} blocks")
    _require(sum(len(block.ops) for block in program.blocks) <= limits.OPS, f"it has over {limits.OPS} ops")
    return _Decoder(program).graph


def declared_type(variable: wire.VarDesc) -> TensorType | None:
    desc = tensor_desc(variable)
    if desc is None or not desc.HasField("tensor"):
        return None
    _require(0 <= desc.lod_level <= limits.RANK, f"variable {variable.name} has {desc.lod_level} LoD levels")
    return TensorType(DTYPES.get(desc.tensor.data_type), tuple(desc.tensor.dims), (-1,) * desc.lod_level)


def tensor_desc(variable: wire.VarDesc) -> wire.LodTensorDesc | None:
    kind = VARIABLE_KINDS.get(variable.type.type)
    return variable.type.dense_tensor if kind == "tensor" else variable.type.tensor_array if kind == "array" else None


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise MalformedError(fault)


def _text(name: str | bytes) -> str:
    if not isinstance(name, str):
        raise MalformedError(f"the name {name!r} is not UTF-8")
    return name


class _Decoder:
    def __init__(self, program: wire.ProgramDesc) -> None:
        self.graph = graph = Graph()
        graph.origin, graph.paddle_version = program, program.version.version
        self.persistables: dict[str, Value] = {}
        self.scopes: dict[Block, dict[str, Value]] = {}
        self.empty = Value(EMPTY, graph.root, "other")
        self.empty.is_state = self.empty.escapes = True
        self._link_blocks(program)
        for block in graph.blocks:
            self.scopes[block] = {variable.name: self._declare(variable, block) for variable in block.origin.vars}
        for block in graph.blocks:
            for message in block.origin.ops:
                graph.add(self._op(message, block))
        find_state(graph)

    def _link_blocks(self, program: wire.ProgramDesc) -> None:
        graph = self.graph
        graph.blocks += [Block(graph, None) for _ in program.blocks[1:]]
        for index, (block, message) in enumerate(zip(graph.blocks, program.blocks)):
            block.origin = message
            _require(message.idx == index, f"block {index} has the index {message.idx}")
            if index:
                block.parent = self._block(message.parent_idx)
        for index, block in enumerate(graph.blocks):
            for _ in range(limits.BLOCK_DEPTH):
                block = block.parent or block
            _require(block is graph.root, f"block {index} contains itself, or lies over {limits.BLOCK_DEPTH} deep")

    def _block(self, index: int) -> Block:
        _require(0 <= index < len(self.graph.blocks), f"it refers to block {index}, which it does not have")
        return self.graph.blocks[index]

    def _declare(self, variable: wire.VarDesc, block: Block) -> Value:
        name = _text(variable.name)
        value = self.persistables.get(name) if variable.persistable else None
        if value is None:
            home = self.graph.root if variable.persistable else block  # Persistables live in the global scope.
            value = Value(name, home, VARIABLE_KINDS.get(variable.type.type, "other"), variable.persistable)
            value.declared = declared_type(variable)
            if value.declared is not None:
                limits.check_size(value.declared, f"variable {name}")
            self.graph.flow.add_node(value)
            self.graph.taken_names.add(name)
            if value.persistable:
                self.persistables[name] = value
        block.values[value] = variable
        return value

    def _resolve(self, name: str, block: Block, op_type: str) -> Value:
        scope: Block | None = block
        while scope is not None:
            value = self.scopes[scope].get(name)
            if value is None and scope.origin.forward_block_idx > 0:  # A gradient block sees its forward block.
                value = self.scopes[self._block(scope.origin.forward_block_idx)].get(name)
            if value is not None:
                return value
            scope = scope.parent
        if name == EMPTY:
            return self.empty
        raise MalformedError(f"op {op_type} names the undeclared variable {name}")

    def _slots(self, slots: Any, block: Block, op_type: str) -> Slots:
        by_name = {_text(s.parameter): [self._resolve(name, block, op_type) for name in s.arguments] for s in slots}
        if len(by_name) < len(slots):
            raise MalformedError(f"op {op_type} has two slots of one name")
        return by_name

    def _op(self, message: wire.OpDesc, block: Block) -> Op:
        type = _text(message.type)
        _require(type, "an op has no type")
        attrs: dict[str, Any] = {}
        op = Op(type, self._slots(message.inputs, block, type), self._slots(message.outputs, block, type), attrs, block)
        for attribute in message.attrs:
            name, kind = _text(attribute.name), attributes.KINDS.get(attribute.type)
            value = attributes.decode(attribute, kind)
            if kind in ("VAR", "VARS"):
                names = [value] if kind == "VAR" else value
                op.inputs[ATTRIBUTE_SLOT + name] = [self._resolve(each, block, type) for each in names]
                continue
            if kind is None and (info := lookup(type)) and name in info.attrs:
                raise MalformedError(f"the attribute {name} of op {type} has an unknown type")
            attrs[name] = value
            if kind in ("BLOCK", "BLOCKS"):
                op.blocks += tuple(self._attach_block(op, index) for index in ([value] if kind == "BLOCK" else value))
        op.origin = OpOrigin(message, attrs)
        op.location = _location(attrs.get("op_callstack"))
        self._check_op(op)
        mark_unwritten_outputs(op)
        return op

    def _attach_block(self, op: Op, index: int) -> Block:
        block = self._block(index)
        _require(block.owner is None, f"two ops run block {index}")
        outer: Block | None = op.block
        for _ in range(limits.BLOCK_DEPTH):
            _require(outer is not block and block.parent, f"block {index} contains itself")
            outer = outer.owner.block if outer and outer.owner else None
        _require(outer is None, f"block {index} lies over {limits.BLOCK_DEPTH} deep")
        block.owner = op
        return block

    @staticmethod
    def _check_op(op: Op) -> None:
        if op.type in ("feed", "fetch"):
            whole = op.inputs.get("X") and op.outputs.get("Out") and isinstance(op.attrs.get("col", 0), int)
            _require(whole, f"a {op.type} op lacks its variable or its column")
        elif op.is_a(BINARY, MATMUL):
            _require(op.inputs.get("X") and op.inputs.get("Y"), f"op {op.type} lacks its X or its Y")
        elif (info := lookup(op.type)) and info.control:
            _require([block.parent for block in op.blocks] == [op.block], f"a {op.type} op has no block of its own")


def _location(callstack: object) -> str | None:
    """The file and line of the innermost stack frame in the author's own code."""
    for line in reversed(callstack if isinstance(callstack, list) else []):
        if isinstance(line, str) and "File" in line and not _LIBRARY.search(line) and (frame := _FRAME.search(line)):
            return f"{frame[1]}:{frame[2]}"
    return None
