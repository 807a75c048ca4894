"""Turns the spans that steps read into the inputs of a recurrence."""

from collections.abc import Collection

from graphopt.ir import Op, Value, product
from graphopt.ops import attr

from ..build import Builder
from ..recurrence import Recurrence
from ..series import Series
from ..shapes import rearranges
from .columns import Span
from .projection import absorb_projection


def columns_of(build: Builder, series: Series, span: Span) -> Series:
    """`span` at each step, as [batch, width], given the series of its whole value."""
    *rows, width = span.value.type.dims
    series = series.shaped(build, (product(rows), width))
    axis = 1 if series.time == 2 else 2
    return series._replace(value=build.part(series.value, axis, span.start, span.width))


def state_of(build: Builder, value: Value, span: Span) -> Value:
    """The columns of an initial value that correspond to `span` of the state."""
    if value.type.rank and not isinstance(value.type.dims[-1], int):  # A step would broadcast a single column.
        value = build.expand(value, *[-1] * (value.type.rank - 1), int(span.value.type.dims[-1]))
    build.rewrite.require(value.type.dims[-1:] == span.value.type.dims[-1:], "the initial state differs in size")
    return build.part(value, value.type.rank - 1, span.start, span.width)


def simplified(build: Builder, recurrence: Recurrence) -> Recurrence:
    return _with_projection(build, _with_distinct_inputs(recurrence))


def _with_distinct_inputs(recurrence: Recurrence) -> Recurrence:
    """Merge equal inputs, which arise when each gate slices the same tensor for itself."""
    cell, widths = recurrence.cell, dict(zip(recurrence.inputs, recurrence.cell.widths))
    numbers: dict[int | None, int] = {old: list(widths).index(each) for old, each in enumerate(recurrence.inputs)}
    gates = {
        name: tuple(term._replace(source=numbers.get(term.source, term.source)) for term in gate)
        for name, gate in cell.gates.items()
    }
    return recurrence._replace(cell=cell._replace(gates=gates, widths=tuple(widths.values())), inputs=list(widths))


def _with_projection(build: Builder, recurrence: Recurrence) -> Recurrence:
    """Move an input projection into the cell, if only this recurrence reads it."""
    if not recurrence.cell.is_projected:
        return recurrence
    series = recurrence.inputs[0].at_source(build)
    cut = build.producers.get(series.value)
    if cut and (cut.type != "gather" or attr(cut, "axis") != series.time):
        return recurrence
    projected = cut.input("X") if cut else series.value
    if series.time == 2 or projected in build.producers or not _is_read_only_by(projected, recurrence.replaces):
        return recurrence
    cell, x, absorbed = absorb_projection(recurrence.cell, projected)
    if not absorbed:
        return recurrence
    inputs = [series._replace(value=build.rewrite.clone(cut, X=x).output("Out") if cut else x)]
    return recurrence._replace(cell=cell, inputs=inputs, replaces={*recurrence.replaces, *absorbed})


def _is_read_only_by(value: Value, ops: Collection[Op]) -> bool:
    """Whether only `ops` read the data of `value`, directly or through ops that rearrange it."""
    return not value.is_output and all(
        op in ops or op.type == "shape" or (rearranges(op) and all(_is_read_only_by(each, ops) for each in op.writes))
        for op in value.readers
    )
