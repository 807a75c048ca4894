"""A variable has one declaration, which must be true of every value that it holds."""

from collections.abc import Hashable

from graphopt.ir import Block, Value, common_dims, declaration, graphs_unchanged
from graphopt.ops import traits
from graphopt.rewrite import Rewriter
from graphopt.targets import MemoryModel

from .buffers import Buffer


def sharing_classes(buffers: list[Buffer], memory: MemoryModel) -> dict[Buffer, Hashable]:
    """Buffers may share a variable only within a class: equal declarations, or equal ranks where no op minds."""
    buffer_of = {value: buffer for buffer in buffers for value in buffer.values}
    exact = [
        buffer
        for buffer in buffers
        if any(map(memory.trusts_declared_dims, buffer.users))
        or any(partner not in buffer_of for value in buffer.values for partner in residual_partners(value))
    ]
    seen = set(exact)
    for buffer in exact:
        partners = {buffer_of.get(partner) for value in buffer.values for partner in residual_partners(value)}
        exact += [partner for partner in partners - seen if partner]
        seen.update(partner for partner in partners if partner)
    classes: dict[Buffer, Hashable] = {}
    for buffer in buffers:
        type = buffer.values[0].type
        # The new IR fuses a convolution's bias only if the channels are declared, and what is fused takes no memory.
        is_fused = all(value.made_by(traits.CONVOLUTION) and memory.is_fused_away(value) for value in buffer.values)
        declared = declaration(buffer.values[0]).shape
        dims = declared if buffer in seen else (type.rank, (declared or ())[1:2] if is_fused else ())
        classes[buffer] = (type.dtype, len(type.lod), dims)
    return classes


def residual_partners(value: Value) -> list[Value]:
    """The tensors that `value` is added to. Paddle fuses such an add when both are declared alike."""
    adds = [op for op in value.readers if op.type == "elementwise_add"]
    return [other for op in adds for other in op.reads if other is not value and not other.persistable]


def _may_widen(value: Value) -> bool:
    return value.kind == "tensor" and not value.is_output


@graphs_unchanged()
def declare_alike(block: Block, rewrite: Rewriter) -> None:
    """Sharing turns declared dims into -1. Operands of a residual add that were declared alike must stay so."""
    import networkx  # Imported here because it is slow to import, and `list-passes` does not need it.

    values = [
        value
        for buffer in Buffer.all_in(block, rewrite.target.memory, {})
        for value in buffer.values
        if _may_widen(value)
    ]
    declared = {value: declaration(value) for value in values}
    links: networkx.Graph[Value | str] = networkx.Graph()
    links.add_edges_from((value, value.name) for value in values)
    links.add_edges_from((v, p) for v in values for p in residual_partners(v) if declared.get(p) == declared[v])
    for component in networkx.connected_components(links):
        members = [node for node in component if isinstance(node, Value)]
        shapes = {declared[value].dims for value in members}
        if len(shapes) > 1:
            common = common_dims(shapes)
            for value in members:
                rewrite.redeclare(value, declared[value]._replace(shape=common))
