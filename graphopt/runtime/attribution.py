"""Finds the model's ops behind each op that Paddle ran.

Paddle fuses, removes, adds and reorders ops at load, and does not say which. Under the old IR a tensor keeps its name,
which leads to the *last* op of a fusion. The new IR drops the names, so the type and size of what ran must lead to the
*first*. Where several ops fit, as when a memory plan reuses a name, the one that is most nearly ready to run wins.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..formats.pir.table import BY_NAME
from ..ir import Graph, Op, Value
from ..ir.dims import Atom, evaluate
from ..ops.traits import CONVOLUTION, PRODUCT, TRANSPOSED_CONVOLUTION
from .paddle import Event

Shape = tuple[int, ...]

_NEW_IR_TYPE = re.compile(r"(?:\w+\.)?(\w+?)(?:_instruction)?:\d+")
_MOST_FUSED = 32  # An op that still waits for more ops than this cannot be the one that ran.
_HOOK_SECONDS = 2e-5  # The further results of one op are reported within this time.


@dataclass
class Step:
    """An op of the program that Paddle made. One in a loop runs many times."""

    type: str
    anchor: Op | None  # The model's op that it was recognized by. None if Paddle added it.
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
        matcher.share_out(steps, matcher.sources, matcher.ops)
    else:
        steps = matcher.by_name(events)
        matcher.share_out(steps, matcher.readers, matcher.ops[::-1])
    return steps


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
    for name, trait in (("conv", CONVOLUTION), ("conv_transpose", TRANSPOSED_CONVOLUTION), ("product", PRODUCT)):
        if type.removesuffix("_bias") in trait:
            return name
    return re.sub(r"(_v)?2$", "", type)


class _Matcher:
    def __init__(self, graph: Graph, input_shapes: Mapping[str, Shape]) -> None:
        self._input_shapes = input_shapes
        self.ops = [op for op in graph.root.walk() if not op.is_a("feed", "fetch")]
        self.sources: dict[Op, list[Op]] = {}  # The last writers of what each op reads.
        self.readers: dict[Op, list[Op]] = defaultdict(list)
        self._constant: set[Op] = set()  # Paddle may have computed these at load.
        self._done: set[Op] = set()
        writers: dict[Value, Op] = {}
        for op in self.ops:
            self.sources[op] = [writers[value] for value in op.reads if value in writers]
            for source in self.sources[op]:
                self.readers[source].append(op)
            if all(value.is_weight or writers.get(value) in self._constant for value in op.reads):
                self._constant.add(op)
            writers.update(dict.fromkeys(op.writes, op))

    def by_name(self, events: Sequence[Event]) -> list[Step]:
        writers = defaultdict(list)
        for op in self.ops:
            for value in op.writes:
                writers[value.name].append(op)
        steps: dict[object, Step] = {}
        run: list[Event] = []
        anchor: Op | None = None

        def close_run() -> None:
            steps.setdefault(anchor or run[0][:2], Step(run[0].type, anchor)).runs.append(run)

        for event in events:
            named = writers.get(event.name, [])
            # A fused op has results of its own, of which only their haste tells that they belong to it.
            continues = anchor in named if anchor and named else event.seconds < _HOOK_SECONDS
            if run and not (continues and event.type == run[0].type and all(event.name != e.name for e in run)):
                close_run()
                run, anchor = [], None
            run.append(event)
            if anchor is None:
                # Only an op in a loop runs again. Of two such, the one that has run less is next.
                due = [op for op in named if op not in self._done or (op.block.owner and op in steps)]
                due.sort(key=lambda op: len(steps[op].runs) if op in steps else 0)
                anchor = self._choose(due, most_waiting=len(self.ops))
        if run:
            close_run()
        return list(steps.values())

    def by_type(self, events: Sequence[Event]) -> list[Step]:
        families = defaultdict(list)
        for op in self.ops:
            families[_family(op.type)].append(op)
        steps: dict[object, Step] = {}
        for run in _runs_of_new_ir(events):
            key = run[0].type, min(event.name for event in run)  # Each block counts its positions from 0.
            if key not in steps:
                type = _NEW_IR_TYPE.sub(r"\1", run[0].type)
                form = BY_NAME.get(f"1.{type.removesuffix('_')}")
                family = families[_family(form.type if form else type)]
                due = [op for op in family if op not in self._done and self._has_size(op, run)]
                steps[key] = Step(type, anchor := self._choose(due, _MOST_FUSED))
                if anchor and (type == "fc" or type.startswith("fused_conv")):
                    self._done.update(self._bias_of(anchor))
            steps[key].runs.append(run)
        return list(steps.values())

    def share_out(self, steps: list[Step], neighbours: Mapping[Op, list[Op]], order: list[Op]) -> None:
        """Give each op that did not run on its own to a neighbour's step: the one that ran nearest to it."""
        owners = {step.anchor: index for index, step in enumerate(steps) if step.anchor}
        nearest = max if neighbours is self.sources else min
        for op in order:
            found = [owners[each] for each in neighbours[op] if each in owners and each.block is op.block]
            if found and op not in self._constant:
                owners.setdefault(op, nearest(found))
        for op in self.ops:
            if op in owners:
                steps[owners[op]].ops.append(op)

    def _choose(self, candidates: list[Op], most_waiting: int) -> Op | None:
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

    def _waits_for(self, op: Op, most: int) -> set[Op] | None:
        """The ops that `op` depends on and that are not done. None if there are more than `most`."""
        found: set[Op] = set()
        pending = [op]
        while pending and len(found) <= most:
            new = set(self.sources[pending.pop()]) - found - self._done - self._constant
            found |= new
            pending += new
        return found if len(found) <= most else None

    def _has_size(self, op: Op, run: list[Event]) -> bool:
        """Compares counts of elements, since a fused op may end in a transpose or a reshape."""
        largest = max(math.prod(event.shape) for event in run)
        shapes = (shape_at(value, self._input_shapes) for value in op.writes)
        return any(shape is None or math.prod(shape) == largest for shape in shapes)

    def _bias_of(self, op: Op) -> Iterator[Op]:
        for reader in self.readers[op]:
            if reader.is_a("elementwise_add") and set(self.sources[reader]) - self._constant == {op}:
                yield reader


def _runs_of_new_ir(events: Sequence[Event]) -> Iterator[list[Event]]:
    """Groups the results of each op. A loop whose body is a single op repeats a name."""
    run: dict[str, Event] = {}
    for event, following in zip(events, [*events[1:], None]):
        run[event.name] = event
        if following is None or following.type != event.type or following.name in run:
            yield list(run.values())
            run = {}
