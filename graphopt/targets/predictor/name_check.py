"""Checks that the chosen names keep a program's meaning.

It replays the program variable by variable, so it catches a slip in the memory passes' bookkeeping or in a plugin.
It takes what Paddle fuses, and which ops may share a variable, from the same tables as they do. An error in
those tables shows only on real Paddle.
"""

from collections.abc import Callable

from ...errors import BrokenGraphError
from ...ir import EMPTY, Block, Graph, Op, Value, graphs_unchanged
from ...ops import info_of, needs_data
from .forms import conversions, may_share_result
from .fusions import may_become_residual, may_fuse


@graphs_unchanged()
def check_names(graph: Graph) -> None:
    """Raise `BrokenGraphError` unless each read, by name, finds the value that the graph says it reads."""
    _Replay(graph).run()


class _Replay:
    """Follows which value each variable holds."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.scopes = {block: {value.name for value in block.values} for block in graph.blocks}
        self.holder: dict[tuple[Block, str], Value] = {}
        self.converted: dict[tuple[Block, str], set[str]] = {}
        self.shape_readers: dict[Value, set[Op]] = {}

    def run(self) -> None:
        for value in self.graph.values():
            if value.persistable or value.is_state or (value.is_input and not value.producer):
                self.holder[value.block, value.name] = value
        self._block(self.graph.root)
        for value in self.graph.outputs if not self.graph.fetches else ():
            self._require_held(value, "the caller")

    def _block(self, block: Block) -> None:
        for op in block.ops:
            self._op(op)

    def _op(self, op: Op) -> None:
        info = info_of(op)
        shape_only = info.no_need_buffer(op) if info else ()
        for slot, values in op.inputs.items():
            for value in values:
                self._require_visible(op, value)
                held = self.holder.get((value.block, value.name))
                if not (
                    slot in shape_only and held and held.type[:3] == value.type[:3] and value.type.shape is not None
                ):
                    self._require_held(value, op.type)
        for block in op.blocks:
            self._block(block)
        for value in op.writes:
            self._require_visible(op, value)
            old = self.holder.get((value.block, value.name))
            if old is not None and old is not value and not (old.source_name == value.source_name == value.name):
                self._check_overwrite(op, old, value)
            self.holder[value.block, value.name] = value

    def _require_visible(self, op: Op, value: Value) -> None:
        block = op.block
        while block is not value.block and block.parent is not None and not (value.persistable or value.escapes):
            if value.name in self.scopes[block]:
                raise BrokenGraphError(f"{op.type} cannot reach {value.name}: an inner variable has that name")
            block = block.parent

    def _require_held(self, value: Value, reader: str) -> None:
        if value.name != EMPTY and self.holder.get((value.block, value.name)) is not value:
            raise BrokenGraphError(f"{reader} reads {value.name} after it has been overwritten")

    def _check_overwrite(self, op: Op, old: Value, new: Value) -> None:
        if old.keeps_name or (new.keeps_name and not (new.is_output and new.producer and old in op.reads)):
            raise BrokenGraphError(f"{op.type} shares {new.name} with an input, an output, a weight or state")
        if old.type.dtype != new.type.dtype:
            raise BrokenGraphError(f"{op.type} changes the dtype of {new.name}")
        if not (old.readers or new.readers or old in op.writes) and [op.type] == [each.type for each in old.writers]:
            return  # Scratch results of one kernel, which nothing reads.
        if not all(map(may_share_result, (op, *old.writers))):
            raise BrokenGraphError(f"{op.type} shares {new.name}, which may then be read in a stale oneDNN layout")
        converted = self.converted.setdefault((new.block, new.name), conversions(old))
        if converted & conversions(new):
            raise BrokenGraphError(f"{op.type} shares {new.name}, whose converted copy may then be stale")
        converted |= conversions(new)
        users = {*old.readers, *old.writers, *self.shape_readers.pop(old, ())}
        if op in users:
            _check_in_place(op, old, new)
            # The shape stays for now, so those that read only the shape matter at the next overwrite.
            self.shape_readers[new] = {user for user in users - {op, *old.writers} if not needs_data(user, old)}
            users -= {op, *old.writers, *self.shape_readers[new]}
        earlier = {user.within(op.block) or user for user in users}
        # Paddle sorts ops again by data flow alone, so standing earlier in the file proves nothing.
        if not earlier <= _upstream(op, earlier, lambda *edge: True):
            raise BrokenGraphError(f"{op.type} may overwrite {new.name} before its last reader has run")
        if not earlier.isdisjoint(_upstream(op, earlier, may_fuse)):
            raise BrokenGraphError(f"{op.type} overwrites {new.name}, and Paddle may fuse it with a reader of that")


def _check_in_place(op: Op, old: Value, new: Value) -> None:
    info = info_of(op)
    pairs = info.inplace(op) if info else ()
    allowed = any(op.inputs.get(source) == [old] and op.outputs.get(out) == [new] for source, out in pairs)
    if not allowed or new.type.shape is None or old.type.shape != new.type.shape or may_become_residual(old, op):
        raise BrokenGraphError(f"{op.type} cannot work in place on {new.name}")


def _upstream(op: Op, sought: set[Op], follows: Callable[[Op, Value, Op], bool]) -> set[Op]:
    """Those of the `sought` ops from which data flows to `op`, along edges that `follows` accepts."""
    first = min((each.position for each in sought), default=op.position)
    seen, stack, missing = {op}, [op], set(sought)
    while stack and missing:
        reader = stack.pop()
        for value in reader.reads:
            producer = value.producer
            in_range = producer and producer not in seen and producer.block is op.block and producer.position >= first
            if producer and in_range and follows(producer, value, reader):
                seen.add(producer)
                missing.discard(producer)
                stack.append(producer)
    return sought - missing
