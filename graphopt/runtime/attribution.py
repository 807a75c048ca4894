"""Finds the model's ops behind each op that Paddle ran.

Paddle fuses, removes, adds and reorders ops at load, and does not say which. Under the old IR a tensor keeps its name,
which leads to the *last* op of a fusion. The new IR drops the names, so the type and size of what ran must lead to the
*first*. Where several ops fit, as when a memory plan reuses a name, the one that is most nearly ready to run wins.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..formats.pir.table import BY_NAME
from ..ir import Block, Graph, Op, Value
from ..ir.dims import Atom, evaluate
from ..ops.traits import CONVOLUTION, PRODUCT, TRANSPOSED_CONVOLUTION
from .paddle import Event

Shape = tuple[int, ...]

_NEW_IR_TYPE = re.compile(r"(?:\w+\.)?(\w+?)(?:_instruction)?:\d+")
_MOST_FUSED = 32  # An op that still waits for more ops than this cannot be the one that ran.
_MOST_IN_PLACE = 3  # How many in-place ops, fused into an earlier one, may come before an op under its name.
# Ops of the new IR that begin as an op of another type.
_FIRST_OPS = {"if": "conditional_block", "shape64": "shape", "shuffle_channel": "reshape2"}


@dataclass
class Step:
    """An op of the program that Paddle made. One in a loop runs many times."""

    type: str
    anchor: Op | None  # The model's op that it was recognized by. None if there is none, as when Paddle added it.
    runs: list[list[Event]] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)  # All the model's ops that it stands for, in order.

    @property
    def main_op(self) -> Op | None:
        """The op that does most of the work, such as the convolution before a bias and an activation."""
        return next((op for op in self.ops if _family(op.type) == _family(self.type)), self.anchor)


def attribute(graph: Graph, events: Sequence[Event], input_shapes: Mapping[str, Shape]) -> list[Step]:
    """The steps of one call, in the order in which they first ran."""
    matcher = _Matcher(graph, input_shapes)
    if any(_NEW_IR_TYPE.fullmatch(event.type) for event in events):
        steps = matcher.by_type(events)
        matcher.share_out(steps, anchors_are_first=True)
    else:
        steps = matcher.by_name(events)
        matcher.share_out(steps, anchors_are_first=False)
    return steps


def type_of(event: Event) -> str:
    """The op's type, without what the new IR adds."""
    return _NEW_IR_TYPE.sub(r"\1", event.type)


def shape_at(value: Value, input_shapes: Mapping[str, Shape]) -> Shape | None:
    """The shape of a tensor at these inputs, or None if it does not follow from their shapes."""

    def size_of(symbol: Atom) -> int:
        if symbol.feed_axis is None or symbol.feed_axis[1] < 0:
            raise LookupError
        name, axis = symbol.feed_axis
        return input_shapes[name][axis]

    try:
        return None if value.type.shape is None else tuple(evaluate(dim, size_of) for dim in value.type.shape)
    except LookupError:
        return None


def _family(type: str) -> str:
    """One name for an op's types in both IRs, and for the fused ops that begin with it."""
    type = re.sub(r"^(fused|fusion|legacy|pd_op)[_.]|_$", "", type)
    type = _FIRST_OPS.get(type, type)
    for name, trait in (("conv", CONVOLUTION), ("conv_transpose", TRANSPOSED_CONVOLUTION), ("product", PRODUCT)):
        if type.removesuffix("_bias") in trait:
            return name
    return re.sub(r"(_v)?2$", "", type)


def _names(op: Op) -> set[str]:
    return {value.name for value in op.writes}


def _in_order_of_finishing(block: Block) -> Iterator[Op]:
    for op in block.ops:
        for inner in op.blocks:
            yield from _in_order_of_finishing(inner)
        yield op


class _Matcher:
    def __init__(self, graph: Graph, input_shapes: Mapping[str, Shape]) -> None:
        self._input_shapes = input_shapes
        self._ops = [op for op in _in_order_of_finishing(graph.root) if not op.is_a("feed", "fetch")]
        self._sources: dict[Op, list[Op]] = {}  # The last writers of what each op reads.
        self._readers: dict[Op, list[Op]] = defaultdict(list)
        self._constant: set[Op] = set()  # Paddle may have computed these at load.
        self._done: set[Op] = set()
        writers: dict[Value, Op] = {}
        for op in self._ops:
            self._sources[op] = [writers[value] for value in op.reads if value in writers]
            for source in self._sources[op]:
                self._readers[source].append(op)
            if all(value.is_weight or writers.get(value) in self._constant for value in op.reads):
                self._constant.add(op)
            writers.update(dict.fromkeys(op.writes, op))

    def by_name(self, events: Sequence[Event]) -> list[Step]:
        writers = defaultdict(list)
        for op in self._ops:
            for value in op.writes:
                writers[value.name].append(op)
        steps: dict[object, Step] = {}
        step = None
        for run in _runs_of_old_ir(events, writers):
            type = run[0].type
            named = next((writers[event.name] for event in run if event.name in writers), [])
            # Only an op in a loop runs again. Of two such, the one that has run less is next.
            due = [op for op in named if op not in self._done or (op.block.owner and op in steps)]
            due.sort(key=lambda op: len(steps[op].runs) if op in steps else 0)
            if named and not due and step and step.type == type:  # A fused op kept a result from its middle.
                step.runs[-1] += run
                continue
            alike = [op for op in due if op.type == type]
            most_waiting = math.inf if any(op.blocks for op in alike) else _MOST_IN_PLACE
            anchor = self._choose(alike, most_waiting) or self._choose(due, math.inf)
            step = steps.setdefault(anchor or (type, run[0].name), Step(type, anchor))
            step.runs.append(run)
        return list(steps.values())

    def by_type(self, events: Sequence[Event]) -> list[Step]:
        families = defaultdict(list)
        for op in self._ops:
            families[_family(op.type)].append(op)
        steps: dict[object, Step] = {}
        for run in _runs_of_new_ir(events):
            key = run[0].type, min(event.name for event in run)  # Each block counts its positions from 0.
            if key not in steps:
                type = type_of(run[0])
                form = BY_NAME.get(f"1.{type.removesuffix('_')}")
                family = families[_family(form.type if form else type)]
                due = [op for op in family if op not in self._done and (op.blocks or self._has_size(op, run))]
                steps[key] = Step(type, anchor := self._choose(due, _MOST_FUSED))
                if anchor and (type == "fc" or type.startswith("fused_conv")):
                    self._done.update(self._bias_of(anchor))
            steps[key].runs.append(run)
        return list(steps.values())

    def share_out(self, steps: list[Step], anchors_are_first: bool) -> None:
        """Give each op that did not run on its own to the step of a neighbour."""
        owners = {step.anchor: index for index, step in enumerate(steps) if step.anchor}

        def join(op: Op, neighbours: Iterable[Op], nearest: Callable[[list[int]], int]) -> None:
            found = [
                owners[each] for each in neighbours if each in owners and each.block is op.block and not each.blocks
            ]
            if found and not op.blocks and op not in self._constant:
                owners.setdefault(op, nearest(found))

        for op in self._ops:
            join(op, (each for each in self._sources[op] if anchors_are_first or _names(each) & _names(op)), max)
        for op in () if anchors_are_first else reversed(self._ops):
            join(op, self._readers[op], min)
            if op.type == "while" and op in owners and owners.keys().isdisjoint(op.blocks[0].ops):
                owners.update(dict.fromkeys(op.walk(), owners[op]))  # The old executor reports only the whole loop.
        for op in self._ops:
            if op in owners:
                steps[owners[op]].ops.append(op)

    def _choose(self, candidates: list[Op], most_waiting: float) -> Op | None:
        """The candidate that waits for the fewest ops, or the first of those. It and they then count as done."""
        best, needed = None, set()
        for op in candidates:
            waiting = self._waits_for(op, most_waiting)
            if waiting is not None:
                best, needed, most_waiting = op, waiting, len(waiting) - 1
                if not waiting:
                    break
        if best:
            self._done |= {best, *needed}
        return best

    def _waits_for(self, op: Op, most: float) -> set[Op] | None:
        """The ops that `op` depends on and that are not done. None if there are more than `most`."""
        found: set[Op] = set()
        pending = [op]
        while pending and len(found) <= most:
            new = set(self._sources[pending.pop()]) - found - self._done - self._constant
            found |= new
            pending += new
        return found if len(found) <= most else None

    def _has_size(self, op: Op, run: list[Event]) -> bool:
        """Compares counts of elements, since a fused op may end in a transpose or a reshape."""
        largest = max(math.prod(event.shape) for event in run)
        shapes = (shape_at(value, self._input_shapes) for value in op.writes)
        return any(shape is None or math.prod(shape) == largest for shape in shapes)

    def _bias_of(self, op: Op) -> Iterator[Op]:
        for reader in self._readers[op]:
            if reader.is_a("elementwise_add") and set(self._sources[reader]) - self._constant == {op}:
                yield reader


def _runs_of_old_ir(events: Sequence[Event], writers: Mapping[str, list[Op]]) -> Iterator[list[Event]]:
    """Groups the results of each op. A fused op may have results of its own, before and after the model's."""
    for _, alike in itertools.groupby(events, lambda event: event.type):
        run: list[Event] = []
        possible: set[Op] = set()  # The ops that write all of the model's names in the run.
        leading = 0  # How many results come before the first of those names, in each op of this type.
        for event in alike:
            named = set(writers.get(event.name, ()))
            if named and not possible:
                leading, possible = len(run), named
            elif named & possible and all(event.name != each.name for each in run):
                possible &= named
            elif named:
                end = max(len(run) - leading, 1)
                yield run[:end]
                run, possible = run[end:], named
            run.append(event)
        yield run


def _runs_of_new_ir(events: Sequence[Event]) -> Iterator[list[Event]]:
    """Groups the results of each op. A loop whose body is a single op repeats a name."""
    run: dict[str, Event] = {}
    for event, following in zip(events, [*events[1:], None]):
        run[event.name] = event
        if following is None or following.type != event.type or following.name in run:
            yield list(run.values())
            run = {}
