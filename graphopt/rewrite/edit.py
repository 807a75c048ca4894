"""One planned change to a graph. All its checks come before the first step that alters anything."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable

from ..ir import Block, Op, Value
from ..ops import info_of, is_pure, marks_output, unknown_attribute
from ..ops.build import sync_captures

PLACEHOLDER = "placeholder"  # The weight that keeps a weight file from being empty. No op reads it.


class Refusal(Exception):
    """The pattern is there, but rewriting it would be unsafe or would not pay. The message says why."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Refusal(reason)


class Edit:
    def __init__(self, root: Op) -> None:
        self.root = root
        self.graph = root.block.graph
        self.anchor = root
        self.added: dict[Op, Op] = {}  # Each new op, with the op that it will stand before.
        self.fresh: dict[Value, Op | None] = {}  # Each new value, with its producer. None for a weight.
        self.replacements: dict[Value, Value] = {}
        self.removed: list[Op] = []
        self.absorbed: list[Op] = []
        self.actions: list[Callable[[], object]] = []  # Changes that add and remove no op.
        self.details: list[str] = []
        # Filled in by `check`:
        self.dying: dict[Op, None] = {}
        self.growth = 0
        self._adopted: dict[Value, Value] = {}  # Maps a new value to the old one, whose variable its op will write.
        self._moved_down: list[Op] = []

    def __bool__(self) -> bool:
        return bool(self.replacements or self.removed or self.actions)

    def check(self) -> None:
        """Raise `Refusal` unless the edit keeps the meaning of everything around it."""
        if not (self.replacements or self.removed):
            return
        self._drop_unused_additions()
        self._match_replacements()
        self._find_dying()
        for writer in filter(None, map(self._writer_of, self.replacements)):
            require(writer in self.dying or not marks_output(writer), "paddle.jit.load needs the scale before a fetch")
        for op in self.absorbed:
            require(op in self.dying, f"the result of {op.type} has another reader")
        for op in self.dying if self.replacements else ():
            name = unknown_attribute(op) if info_of(op) else None
            require(name is None, f"{op.type} has the attribute {name}, which a rewrite might invalidate")
        self._check_state_reads()
        self._check_order()
        self.growth = weight_bytes(self.fresh) - weight_bytes(self._freed_weights())

    def apply(self) -> None:
        graph = self.graph
        orphans = [value for op in self.dying for value in (*op.reads, *op.writes)]
        for op in self.added:
            # The anchors may be about to go, so positions are taken first.
            op.block.place(op, self.added[op])
        for op in self._moved_down:
            op.block.place(op, self.anchor)
        writers = {old: self._writer_of(old) for old in self._adopted.values()}
        for op in self.dying:
            if op in graph:
                graph.remove(op)
        self._add_ops(
            {old: self._give_spare_output(old, writer) for old, writer in writers.items() if writer and writer in graph}
        )
        for old, new in self.replacements.items():
            new = self._adopted.get(new, new)
            if new is not old:
                self._reroute(old, new)
                orphans.append(old)
        for block in {op.block for op in self.added} - {graph.root}:
            self._list_captures(block)
        forget_unused(orphans)
        for action in self.actions:
            action()

    def _writer_of(self, old: Value) -> Op | None:
        return self.root if old.is_state else old.producer

    def _drop_unused_additions(self) -> None:
        needed = set(self.replacements.values())
        for op in reversed(list(self.added)):
            if needed.isdisjoint(op.writes):
                del self.added[op]
            else:
                needed.update(op.reads, op.writes)
        self.fresh = {value: op for value, op in self.fresh.items() if value in needed}

    def _match_replacements(self) -> None:
        renamed: set[Value] = set()
        for old, new in sorted(self.replacements.items(), key=lambda pair: not pair[0].keeps_name):
            require(not old.is_state or old in self.root.writes, "the result is state that another op writes")
            if self.fresh.get(new) and new not in self._adopted and (old.is_state or old.block is new.block):
                require(old.is_state or old.producer, "an input or a weight cannot be computed")
                self._adopted[new] = old
            elif old.is_output and not old.is_state:
                free = not (new.keeps_name or new in renamed or new in self._adopted)
                require(free and new.block is old.block, "an output needs a variable of its own name")
                renamed.add(new)
            else:
                require(not old.is_state, "the result is state, which keeps its own variable")

    def _find_dying(self) -> None:
        flow = self.graph.flow
        gained = Counter(value for op in self.added for value in set(op.reads))
        gained.update(self.replacements.values())
        lost: Counter[Value] = Counter()

        def is_unread(value: Value) -> bool:
            if value in self.replacements:
                return value.is_state or not gained[value]
            kept = value.is_output or value.persistable or value.escapes
            return not (kept or gained[value]) and lost[value] == len(flow[value])

        def kill(op: Op) -> None:
            for inner in op.walk():
                self.dying[inner] = None
                for value in dict.fromkeys(inner.reads):
                    lost[value] += 1
                    # Only the root's write of replaced state is replaced. An earlier one may still be read.
                    if is_unread(value) and not (value.is_state and value in self.replacements):
                        candidates.extend(value.writers)

        candidates = [writer for old in self.replacements if (writer := self._writer_of(old))]
        for op in self.removed:
            if op not in self.dying:
                kill(op)
        while candidates:
            op = candidates.pop()
            if op not in self.dying and is_pure(op) and all(map(is_unread, op.writes)):
                kill(op)
        for op in self.removed:
            for value in op.writes:
                unread = is_unread(value) or (value.is_state and not self._is_read_after(value, op))
                require(unread, f"a result of {op.type} has another reader")

    def _is_read_after(self, state: Value, op: Op) -> bool:
        if state.is_output or state.persistable or state.escapes:
            return True
        readers = [reader for reader in state.readers if reader not in self.dying and not reader.blocks]
        if not op.block.encloses(state.block):  # An enclosing loop may come round to an earlier reader.
            return bool(readers)
        return any(_position(reader, op.block) > op.position for reader in readers)

    def _check_state_reads(self) -> None:
        """A read of state may move only across ops that leave it as it is."""
        moves = [(value, anchor) for op, anchor in self.added.items() for value in op.reads if value.is_state]
        for old, new in self.replacements.items():
            if new.is_state:
                require(
                    all(reader.block is self.root.block for reader in old.readers),
                    "a variable that is written more than once would be read in another block",
                )
                moves += [(new, reader) for reader in old.readers if reader not in self.dying]
        for state, new_place in moves:
            block = new_place.block
            old_places = [place for op in state.readers if op in self.dying and (place := _position(op, block))]
            places = [*(old_places or [_position(self.root, block)]), new_place.position]
            start, end = min(places), max(places)  # One new read may stand for several old ones.
            require(start == end or not state.escapes, "an op that graphopt does not know may change an input")
            overwritten = any(start <= _position(op, block) < end for op in state.writers if op not in self.dying)
            require(not overwritten, "an input is overwritten in between")

    def _check_order(self) -> None:
        """New ops must follow their inputs. Earlier readers of what they write move down behind them."""
        for op, anchor in self.added.items():
            for value in op.reads:
                producer = None if value in self.fresh else value.producer
                require(not producer or _position(producer, op.block) < anchor.position, "an input is computed later")
        block, early = self.anchor.block, []
        for old, new in self.replacements.items():
            producer = self.fresh.get(new) or new.producer
            if producer and not old.is_state:
                place = self.added.get(producer, producer)
                readers = [op for op in old.readers if op not in self.dying]
                readers = [op for op in readers if _position(op, place.block) < place.position]
                require(not readers or place is self.anchor, "the result is needed before it can be computed")
                early += readers
        moved: set[Op] = set()
        needed = {value for op in self.added for value in op.reads}
        while early:
            op = early.pop()
            if op not in moved and op not in self.dying and _position(op, block) < self.anchor.position:
                movable = op.type == "fetch" or (is_pure(op) and not any(v.is_state for v in op.reads + op.writes))
                require(
                    movable and op.block is block and needed.isdisjoint(op.writes),
                    "another op needs a result between the first and the last of the ops replaced",
                )
                moved.add(op)
                early += [reader for value in op.writes for reader in value.readers]
        self._moved_down = sorted(moved, key=lambda op: op.position)

    def _freed_weights(self) -> list[Value]:
        flow = self.graph.flow
        kept = {value for op in self.added for value in op.reads} | set(self.replacements.values())
        weights = {value for op in self.dying for value in op.reads if value.is_weight} - kept
        return [value for value in weights if all(op in self.dying or op.blocks for op in flow.successors(value))]

    def _give_spare_output(self, old: Value, writer: Op) -> Value:
        """Have an op that lives on write a spare value in place of `old`."""
        spare = self.graph.declare(Value(self.graph.unique_name(old.name), writer.block))
        spare.type = old.type
        outputs = {slot: [spare if value is old else value for value in vs] for slot, vs in writer.outputs.items()}
        self.graph.rewire(writer, outputs=outputs)
        return spare

    def _add_ops(self, spares: dict[Value, Value]) -> None:
        for value in self.fresh:
            if value not in self._adopted:
                self.graph.declare(value)
        reads = {old: spare for old, spare in spares.items() if not old.is_state} | self._adopted
        for op in self.added:
            op.inputs = {slot: [reads.get(value, value) for value in vs] for slot, vs in op.inputs.items()}
            op.outputs = {slot: [self._adopted.get(value, value) for value in vs] for slot, vs in op.outputs.items()}
            self.graph.connect(op)
            for value in op.reads:
                if value.persistable:  # It may have been declared only in the block that this op left.
                    self.graph.root.values.setdefault(value, None)

    def _reroute(self, old: Value, new: Value) -> None:
        graph, readers = self.graph, [op for op in old.readers if op not in self.added]
        graph.redirect(readers, old, new)
        if old.is_output:
            new.name, new.source_name, new.declared = old.name, old.source_name, old.declared
            graph.outputs = {new if value is old else value: None for value in graph.outputs}
        for block in {op.block for op in readers} - {graph.root}:
            self._list_captures(block)

    @staticmethod
    def _list_captures(block: Block | None) -> None:
        while block is not None and block.owner is not None:
            forget_unused(sync_captures(block))
            block = block.parent


def forget_unused(values: Iterable[Value]) -> None:
    for value in values:
        if is_unused(value):
            value.block.graph.forget(value)


def is_unused(value: Value) -> bool:
    """Whether a declared value can go. Without weights every persistable stays, so that the user's file still fits."""
    graph = value.block.graph
    if value not in graph.flow or graph.flow[value] or value.writers or value.is_output:
        return False
    return not value.persistable or (graph.has_weights and value.is_weight and value.name != PLACEHOLDER)


def _position(op: Op, block: Block) -> tuple[float, ...]:
    """Where an op stands among the ops of `block`. An op outside it sorts first."""
    outer = op.within(block)
    return outer.position if outer else ()


def weight_bytes(values: Iterable[Value]) -> int:
    return sum(value.weight.data.nbytes for value in values if value.weight)
