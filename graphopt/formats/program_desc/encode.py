"""A graph to ProgramDesc bytes. Each part starts as a copy of the message it was read from, to keep unknown fields."""

from typing import Any

from ...ir import DTYPE_CODES, Block, Graph, Op, Slots, Value, common_dims, declaration
from .. import program_desc_pb2 as wire
from . import attributes
from .attribute_kinds import required_kind
from .decode import ATTRIBUTE_SLOT, VARIABLE_KINDS, declared_type, tensor_desc

_KIND_CODES = {kind: code for code, kind in VARIABLE_KINDS.items()}


def encode_program(graph: Graph) -> bytes:
    program = wire.ProgramDesc()
    if graph.origin is None:
        program.version.version = graph.paddle_version
    else:
        program.CopyFrom(graph.origin)
        del program.blocks[:]
    indices = {block: index for index, block in enumerate(graph.blocks)}
    renumbered = {block.origin.idx: index for block, index in indices.items() if block.origin is not None}
    for block in graph.blocks:
        message = program.blocks.add()
        if block.origin is None:
            message.parent_idx = -1
        else:
            message.CopyFrom(block.origin)
            del message.vars[:], message.ops[:]
        message.idx = indices[block]
        if block.parent is not None:
            message.parent_idx = indices[block.parent]
        if message.forward_block_idx > 0:
            message.forward_block_idx = renumbered.get(message.forward_block_idx, -1)
        _encode_variables(message, block)
        for op in block.ops:
            _encode_op(message.ops.add(), op, indices)
    return program.SerializeToString()


def _encode_variables(message: wire.BlockDesc, block: Block) -> None:
    by_name: dict[str, list[Value]] = {}
    for value in block.values:
        by_name.setdefault(value.name, []).append(value)
    for name, values in by_name.items():
        values = [value for value in values if value.is_output] or values  # An output keeps its own declaration.
        value, variable = values[0], message.vars.add()
        origin = block.values[value]
        if origin is None:
            variable.type.type, variable.persistable = _KIND_CODES[value.kind], value.persistable
        else:
            variable.CopyFrom(origin)
        variable.name = name
        if origin is not None and (value.is_weight or all(v.declared == declared_type(origin) for v in values)):
            continue
        if (desc := tensor_desc(variable)) is not None:
            # Several values may share this name, and the declared dims must be true of them all.
            types = [declaration(each) for each in values]
            desc.tensor.data_type = DTYPE_CODES.get(types[0].dtype or "", desc.tensor.data_type)
            desc.tensor.dims[:] = common_dims(each.dims for each in types)
            desc.lod_level = len(types[0].lod)


def _encode_op(message: wire.OpDesc, op: Op, indices: dict[Block, int]) -> None:
    if op.origin is None:
        message.type = op.type
    else:
        message.CopyFrom(op.origin.message)
    _encode_slots(message.inputs, {slot: v for slot, v in op.inputs.items() if not slot.startswith(ATTRIBUTE_SLOT)})
    _encode_slots(message.outputs, op.outputs)
    if op.origin is None or op.attrs is not op.origin.attrs:
        _encode_attrs(message, op)
    if op.blocks or any(slot.startswith(ATTRIBUTE_SLOT) for slot in op.inputs):
        _encode_references(message, op, indices)


def _encode_slots(messages: Any, slots: Slots) -> None:
    if [message.parameter for message in messages] != list(slots):
        del messages[:]
        for slot in slots:
            messages.add(parameter=slot)
    for message, values in zip(messages, slots.values()):
        message.arguments[:] = [value.name for value in values]


def _encode_attrs(message: wire.OpDesc, op: Op) -> None:
    read = op.origin.attrs if op.origin else {}
    for index in reversed(range(len(message.attrs))):
        attribute = message.attrs[index]
        name = attribute.name
        if name in read and name not in op.attrs:
            del message.attrs[index]
        elif name in read and op.attrs[name] is not read[name]:
            attributes.encode(attribute, name, op.attrs[name], attributes.KINDS.get(attribute.type))
    for name, value in op.attrs.items():
        if name not in read:
            attributes.encode(message.attrs.add(), name, value, required_kind(op.type, name))


def _encode_references(message: wire.OpDesc, op: Op, indices: dict[Block, int]) -> None:
    """Bring the attributes that name blocks or variables up to date."""
    blocks = (indices[block] for block in op.blocks)
    for attribute in message.attrs:
        names = [value.name for value in op.inputs.get(ATTRIBUTE_SLOT + attribute.name, ())]
        match attributes.KINDS.get(attribute.type):
            case "BLOCK":
                attribute.block_idx = next(blocks)
            case "BLOCKS":
                attribute.blocks_idx[:] = [next(blocks) for _ in attribute.blocks_idx]
            case "VAR":
                attribute.var_name = names[0]
            case "VARS":
                attribute.vars_name[:] = names
