"""Describes a chain of unrolled steps as a `Recurrence`, and replaces all its steps in one edit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from graphopt.ir import Op, Value
from graphopt.ops import info_of, result, traits
from graphopt.rewrite import Refusal, Rewriter

from ..build import Builder
from ..recurrence import Lengths, Lower, Recurrence
from ..series import Series
from .chains import Chain
from .columns import Span
from .inputs import columns_of, simplified, state_of
from .masks import NOT_A_LENGTH, read_mask
from .stacking import replace_stack, series_of, time_axis
from .views import is_trivial_view, unviewed

_MOST_SLICES = 2  # If more single steps than this are read, one unstack replaces their slices.


class _Result(NamedTuple):
    state: int
    after_mask: bool  # Whether a mask has been applied to it.


class _Role(NamedTuple):
    """Which result of which step a value is."""

    result: _Result
    step: int


def last_op(chain: Chain) -> Op:
    """The op that computes the last result of a chain."""
    last = (*chain.steps[-1].states, *(chain.masked_states[-1] if chain.masked_states else ()))
    return max((span.value.writers[0] for span in last), key=lambda op: op.position)


def replace_chain(chain: Chain, build: Builder, lower: Lower) -> None:
    """Lower the chain, and replace each state, or stack of states, that another op reads."""
    assert chain.cell
    count = len(chain.steps)
    roles = {
        span.value: _Role(_Result(state, after_mask), step)
        for after_mask, steps in ((True, chain.masked_states), (False, [each.states for each in chain.steps]))
        for step, spans in enumerate(steps)
        for state, span in enumerate(spans)
    }
    ops = _ops_of(chain, roles)
    reads_state = any(value.is_state for op in ops for value in op.reads)
    build.rewrite.require(not reads_state, "the steps read a variable that is written more than once")
    inputs = [_input(build, spans) for spans in zip(*chain.inputs)]
    initial = [state_of(build, span.value, span) for span in chain.previous[0]]
    lowered = lower(simplified(build, Recurrence(chain.cell, inputs, initial, ops, _lengths(chain), is_unrolled=True)))
    stacks = list(_stacks(roles, count))
    for op, stacked, backward in stacks:
        replace_stack(build, op, lowered.series(*stacked).mirrored(backward))
    still_read = _still_read(build.rewrite, roles, {*ops, *(op for op, _, _ in stacks)})
    uses = Counter(roles[value].result for value in still_read)
    for value in still_read:
        kind, step = roles[value]
        are_many = uses[kind] > _MOST_SLICES
        if are_many and build.rewrite.target.accepts("unstack"):
            series = lowered.series(*kind)
            new = build.unstack(series.value, series.time, count)[-1 - step if series.backward else step]
        elif not are_many and step == count - 1 and kind.after_mask == bool(chain.masks):
            new = lowered.final(kind.state)
        else:
            new = lowered.series(*kind).step(build, step)
        build.rewrite.replace(value, build.shaped_like(new, value))


def _ops_of(chain: Chain, results: Collection[Value]) -> set[Op]:
    """The ops between the chain's inputs and its results."""
    leaves = {span.value for spans in (*chain.inputs, chain.previous[0], chain.masks) for span in spans}
    ops: set[Op] = set()
    pending = list(results)
    while pending:
        op = pending.pop().producer
        if op and op not in ops and op.type != "feed":
            ops.add(op)
            pending += [value for value in op.reads if value not in leaves and value.type.dtype == "float32"]
    return ops


def _input(build: Builder, spans: Sequence[Span]) -> Series:
    values = [span.value for span in spans]
    if len({span[1:] for span in spans}) == 1 and len({value.type.shape for value in values}) == 1:
        return columns_of(build, series_of(build, values) or Series(build.emit("stack", X=values), 0), spans[0])
    parts = [build.reshape(state_of(build, span.value, span), -1, span.width) for span in spans]
    return Series(build.emit("stack", X=parts), 0)


def _lengths(chain: Chain) -> Lengths | None:
    if not chain.masks:
        return None
    sources, positions = zip(*(read_mask(mask) for mask in chain.masks))
    count = len(chain.steps)
    for padding_first in (False, True):
        if (
            len(set(sources)) == 1
            and list(positions) == list(range(count))[:: -1 if padding_first else 1][: len(positions)]
        ):
            return Lengths(sources[0], padding_first)
    raise Refusal(NOT_A_LENGTH)


def _stacks(roles: Mapping[Value, _Role], count: int) -> Iterator[tuple[Op, _Result, bool]]:
    """Yield each op that stacks one result of all steps, with that result and whether the order is reversed."""
    for value, (stacked, step) in roles.items():
        for op in dict.fromkeys(_readers(value)) if step == 0 else ():
            if len(op.reads) == count and time_axis(op) is not None and op.block is value.block:
                found = [roles.get(unviewed(each)) for each in op.reads]
                in_order = [_Role(stacked, each) for each in range(count)]
                if found in (in_order, in_order[::-1]):
                    yield op, stacked, found != in_order


def _readers(value: Value) -> Iterator[Op]:
    """The ops that read `value` or a view of it."""
    for op in value.readers:
        if info_of(op) and is_trivial_view(op) and not op.writes[0].is_state and not op.writes[0].is_output:
            yield from _readers(result(op))
        else:
            yield op


def _still_read(rewrite: Rewriter, results: Collection[Value], ops: set[Op]) -> list[Value]:
    """The results that are still read once `ops` are replaced."""
    removable = set(ops)
    for op in sorted(ops, key=lambda op: op.position, reverse=True):
        inner = [value for value in op.writes if value not in results and time_axis(op) is None]
        if any(not removable.issuperset(_readers(value)) for value in inner):
            is_gate = op.type in traits.ACTIVATION and not any(value in results for value in op.reads)
            rewrite.require(not is_gate, "a gate has a reader outside the cell")
            removable.remove(op)
    return [value for value in results if value.is_output or not removable.issuperset(_readers(value))]
