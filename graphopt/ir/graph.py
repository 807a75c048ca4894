"""The program as a graph of ops and values.

A value is written once, so passes see single assignment, and sharing memory is only a choice of names.
The exception is *state*: loop-carried variables, tensor arrays, persistables that an op writes, and all
that an opaque op names. State is one value with any number of writers. It keeps its name and the order
of its accesses, and has no `producer`, so no pattern matches through it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeAlias

from ..errors import MissingSlotError
from .types import Array, TensorType

if TYPE_CHECKING:
    import networkx

EMPTY = "@EMPTY@"  # The name that Paddle puts in a slot to mean "no variable".
Slots: TypeAlias = dict[str, list["Value"]]
OpKind: TypeAlias = str | Set[str]  # One op type, or a family of them such as a trait.
_UNKNOWN = TensorType()


def is_of_kind(type: str, kinds: Iterable[OpKind]) -> bool:
    for kind in kinds:  # noqa: SIM110 (rules ask this of every op, and a generator is slower)
        if type == kind if isinstance(kind, str) else type in kind:
            return True
    return False


class Weight(NamedTuple):
    """A persistable's stored value. The data is read-only, and may be a memory map."""

    data: Array
    header: bytes | None = None  # The stored record up to its data, to be written back unchanged.


class Value:
    """A tensor, or another `kind` of variable: "array" (of tensors), "feed", "fetch", "scopes", "raw" or "other"."""

    __slots__ = (
        "block",
        "declared",
        "escapes",
        "is_derived",
        "is_state",
        "key",
        "kind",
        "name",
        "persistable",
        "source_name",
        "type",
        "weight",
    )  # fmt: skip

    def __init__(self, name: str, block: Block, kind: str = "tensor", persistable: bool = False) -> None:
        self.name = name  # Until the naming stage this is a hint, which other values may have too.
        self.source_name = name
        self.key: tuple[str, int] | None = None  # Which write of which variable of the input this is.
        self.block = block
        self.kind = kind
        self.persistable = persistable
        self.is_derived = False  # Whether it is a weight that a rewrite computed.
        self.is_state = False
        self.escapes = False  # Whether code outside the graph may touch it. It then stays state.
        self.declared: TensorType | None = None  # What the file says, with -1 for unknown dims.
        self.type = _UNKNOWN  # What is proved.
        self.weight: Weight | None = None

    def __repr__(self) -> str:
        return f"<{self.name}: {self.type}>"

    @property
    def writers(self) -> list[Op]:
        flow = self.block.graph.flow
        return list(flow.predecessors(self)) if self in flow else []

    @property
    def readers(self) -> list[Op]:
        """The ops that read this, in any block. A control-flow op reads what its block reads."""
        flow = self.block.graph.flow
        return list(flow.successors(self)) if self in flow else []

    @property
    def producer(self) -> Op | None:
        """The op that defines this. None for state and weights."""
        if self.is_state:
            return None
        flow = self.block.graph.flow
        return next(flow.predecessors(self), None) if self in flow else None

    @property
    def sole_reader(self) -> Op | None:
        """The only op that can see this value, if there is just one."""
        readers: list[Op] = list(itertools.islice(self.block.graph.flow.successors(self), 2))
        return readers[0] if len(readers) == 1 and not self.is_state and not self.is_output else None

    @property
    def is_weight(self) -> bool:
        """Whether this is a persistable that never changes. Its values may be absent."""
        return self.persistable and not self.is_state

    @property
    def is_output(self) -> bool:
        return self in self.block.graph.outputs

    @property
    def is_input(self) -> bool:
        """Whether the caller supplies this, through a feed op or straight into the scope."""
        producer = self.producer
        if producer is not None:
            return producer.type == "feed"
        return self.kind == "tensor" and not self.persistable and self.name != EMPTY and not self.writers

    @property
    def keeps_name(self) -> bool:
        return self.is_state or self.persistable or self.is_output or self.is_input

    @property
    def reader_count(self) -> int:
        """`len(readers)`, without making the list."""
        flow = self.block.graph.flow
        return len(flow[self]) if self in flow else 0

    def writers_before(self, op: Op) -> list[Op]:
        """The writers that stand ahead of `op` in its own block, in order."""
        earlier = (each for each in self.writers if each.block is op.block and each.position < op.position)
        return sorted(earlier, key=lambda each: each.position)

    def made_by(self, *kinds: OpKind) -> Op | None:
        """The producer, if it is of one of these kinds."""
        producer = self.producer
        return producer if producer is not None and producer.is_a(*kinds) else None


class Op:
    """An operator. Change one that is in a graph through the graph, which keeps the edges in step."""

    __slots__ = (
        "attrs",
        "block",
        "blocks",
        "inputs",
        "location",
        "memo",
        "origin",
        "outputs",
        "position",
        "type",
        "unwritten",
    )

    def __init__(self, type: str, inputs: Slots, outputs: Slots, attrs: Mapping[str, Any], block: Block) -> None:
        self.type = type
        self.inputs = inputs
        self.outputs = outputs
        self.attrs = attrs  # Replaced, never edited.
        self.block = block
        self.blocks: tuple[Block, ...] = ()  # The blocks that it runs.
        self.unwritten: tuple[str, ...] = ()  # Output slots that name an input and do not write it.
        self.position: tuple[float, ...] = ()  # Orders the ops of a block.
        self.location: str | None = None  # "file.py:line" of the code that made it.
        self.memo: tuple[Any, ...] | None = None  # The op registry caches its entry for this op here.
        self.origin: Any = None  # What it was read from, which may hold more than the graph shows.

    def __repr__(self) -> str:
        return f"<{self.type} -> {', '.join(value.name for value in self.writes)}>"

    def is_a(self, *kinds: OpKind) -> bool:
        return is_of_kind(self.type, kinds)

    def input(self, slot: str) -> Value:
        return (self.inputs.get(slot) or self._lacks(slot))[0]

    def optional_input(self, slot: str) -> Value | None:
        values = self.inputs.get(slot)
        return values[0] if values and values[0].name != EMPTY else None

    def output(self, slot: str) -> Value:
        return (self.outputs.get(slot) or self._lacks(slot))[0]

    def _lacks(self, slot: str) -> NoReturn:
        raise MissingSlotError(f"op {self.type} has no {slot}")

    @property
    def reads(self) -> list[Value]:
        return [value for values in self.inputs.values() for value in values]

    @property
    def writes(self) -> list[Value]:
        return [value for slot, values in self.outputs.items() if slot not in self.unwritten for value in values]

    def within(self, block: Block) -> Op | None:
        """This op, or the control-flow op around it, that stands directly in `block`."""
        op: Op | None = self
        while op is not None and op.block is not block:
            op = op.block.owner
        return op

    def walk(self) -> Iterator[Op]:
        """This op and all the ops inside it."""
        yield self
        for block in self.blocks:
            yield from block.walk()


class Block:
    """A sequence of ops, and the variables declared for them."""

    def __init__(self, graph: Graph, parent: Block | None) -> None:
        self.graph = graph
        self.parent = parent
        self.owner: Op | None = None
        self.values: dict[Value, Any] = {}  # Each with the declaration that it was read from, or None.
        self.origin: Any = None
        self.ports: dict[Op, None] = {}  # Its feed and fetch ops, which rules ask for often.
        self._members: dict[Op, None] = {}
        self._ordered: list[Op] | None = None

    @property
    def ops(self) -> list[Op]:
        """The ops in order. Sorts after a change, so a rule should follow edges instead."""
        if self._ordered is None:
            self._ordered = sorted(self._members, key=lambda op: op.position)
            self._members = dict.fromkeys(self._ordered)
        return self._ordered

    def walk(self) -> Iterator[Op]:
        """The ops in order, each followed by the ops inside it."""
        for op in self.ops:
            yield op
            for block in op.blocks:
                yield from block.walk()

    def place(self, op: Op, before: Op | None = None) -> None:
        """Put `op` just before another op, or last."""
        # Every position ends in infinity, so there is always room in front of it.
        prefix = before.position[:-1] if before else ()
        op.position = (*prefix, next(self.graph.serials), math.inf)
        op.block = self
        self._members[op] = None
        if op.type in ("feed", "fetch"):
            self.ports[op] = None
        self._ordered = None

    def discard(self, op: Op) -> None:
        del self._members[op]
        self.ports.pop(op, None)
        self._ordered = None

    def encloses(self, other: Block | None) -> bool:
        """Whether `other` is this block or lies inside it."""
        while other is not None and other is not self:
            other = other.parent
        return other is self


class Graph:
    """A whole program. `flow` has an edge from each value to its readers, and from each op to what it writes."""

    def __init__(self) -> None:
        import networkx  # Slow to import, and commands that load no model do without it.

        self.flow: networkx.DiGraph[Any] = networkx.DiGraph()
        self.root = Block(self, None)
        self.blocks = [self.root]
        self.outputs: dict[Value, None] = {}  # What the caller wants. When empty, that may be anything.
        self.has_weights = False  # Whether the values of all weights were found.
        self.has_weight_file = False  # Whether it came with stored weights, so that there is a file to add to.
        self.is_training = False
        # False for a JSON program. Its values have only numbers, so a name is no buffer, and it runs on the new IR.
        self.has_names = True
        self.paddle_version = 0  # As Paddle encodes it: 2.6.1 is 2006001. Old files and dev builds say 0.
        self.origin: Any = None
        self.serials = itertools.count()
        self.taken_names: set[str] = set()
        self._last_suffix: dict[str, int] = {}

    def __contains__(self, op: Op) -> bool:
        return op in self.flow

    def ops(self) -> Iterator[Op]:
        """The ops of all blocks, block by block."""
        return itertools.chain.from_iterable([block.ops for block in self.blocks])

    def values(self) -> list[Value]:
        return list(dict.fromkeys(value for block in self.blocks for value in block.values))

    @property
    def feeds(self) -> list[Value]:
        """What the feed ops write, in the order of their columns."""
        return [op.output("Out") for op in self._by_column("feed")]

    @property
    def fetches(self) -> list[Value]:
        """What the fetch ops read, in the order of their columns."""
        return [op.input("X") for op in self._by_column("fetch")]

    @property
    def inputs(self) -> list[Value]:
        """The feeds, or in a program without feed ops, the tensors that are read but never written."""
        return self.feeds or [value for value in self.root.values if value.is_input and value.readers]

    def _by_column(self, type: str) -> list[Op]:
        ops = (op for op in self.root.ports if op.type == type)
        return sorted(ops, key=lambda op: (op.attrs.get("col", 0), op.position))

    def unique_name(self, hint: str) -> str:
        name = hint
        while name in self.taken_names:
            self._last_suffix[hint] = suffix = self._last_suffix.get(hint, 0) + 1
            name = f"{hint}.{suffix}"
        self.taken_names.add(name)
        return name

    def declare(self, value: Value, origin: Any = None) -> Value:
        value.block.values[value] = origin
        self.taken_names.add(value.name)
        self.flow.add_node(value)
        return value

    def forget(self, value: Value) -> None:
        """Drop the declaration of a value that no op names."""
        for block in self.blocks if value.persistable else [value.block]:
            block.values.pop(value, None)
        self.flow.remove_node(value)

    def add(self, op: Op, before: Op | None = None) -> None:
        op.block.place(op, before)
        self.connect(op)

    def remove(self, op: Op) -> None:
        """Take out an op, with its blocks. The values that it named stay declared."""
        for block in op.blocks:
            for inner in block.ops:
                self.remove(inner)
            for value in block.values:
                if value.persistable:
                    self.root.values.setdefault(value, block.values[value])
                else:
                    self.flow.remove_node(value)
            self.blocks.remove(block)
        op.block.discard(op)
        self.flow.remove_node(op)

    def rewire(self, op: Op, inputs: Slots | None = None, outputs: Slots | None = None) -> None:
        """Give an op other slots."""
        self.flow.remove_node(op)
        op.inputs = op.inputs if inputs is None else inputs
        op.outputs = op.outputs if outputs is None else outputs
        self.connect(op)

    def redirect(self, readers: Iterable[Op], old: Value, new: Value) -> None:
        """Have `readers` read `new` where they read `old`."""
        for op in readers:
            for values in (*op.inputs.values(), *(op.outputs[slot] for slot in op.unwritten)):
                values[:] = [new if value is old else value for value in values]
            self.flow.remove_edge(old, op)
            self.flow.add_edge(new, op)

    def connect(self, op: Op) -> None:
        self.flow.add_node(op)
        self.flow.add_edges_from([(value, op) for value in op.reads] + [(op, value) for value in op.writes])
