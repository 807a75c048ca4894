"""Decides which of the dims that a model declares for its inputs may be relied on.

Paddle does not enforce them: a model that declares 5 steps may well be fed 9. So a declared size is only a hint,
unless the program fails at any other.
"""

from collections.abc import Collection

from ..ir import Dim, Expr, Graph, Op, TensorType, Value
from ..ir.dims import Atom, evaluate, feed_dim, is_nonnegative, symbols
from ..ops import is_loop
from .constants import evaluate_op
from .shapes import equal_sizes

FeedAxis = tuple[str, int]


def type_inputs(graph: Graph, fixed: Collection[FeedAxis] = ()) -> None:
    """Give the inputs their symbolic types. `fixed` names the dims that the user vouches for."""
    _set_types(graph, fixed)
    _set_types(graph, {*fixed, *_proved_axes(graph)})


def _set_types(graph: Graph, known: Collection[FeedAxis]) -> None:
    for value in graph.inputs:
        declared = value.declared or TensorType()
        dims = tuple(
            size if (value.name, axis) in known else feed_dim(value.name, axis, int(size) if size > 0 else None)
            for axis, size in enumerate(declared.shape or ())
        )
        lod = tuple(feed_dim(value.name, level - len(declared.lod)) for level in range(len(declared.lod)))
        value.type = TensorType(declared.dtype, None if declared.shape is None else dims, lod)


def _proved_axes(graph: Graph) -> set[FeedAxis]:
    """The open dims at which an op that always runs accepts only the declared size."""
    # A batch or an image size is hardly ever pinned, and without them the search usually ends at the first layer.
    unproved = {
        symbol
        for value in graph.inputs
        for axis, dim in enumerate(value.type.shape or ())
        if axis == 1 or (axis == 2 and value.type.rank == 3)
        for symbol in symbols(dim)
        if symbol.hint
    }
    if not unproved:
        return set()
    needed = _needed_ops(graph)
    proved: set[Atom] = set()
    waiting: dict[Atom, list[Dim]] = {}  # Differences that must be 0, under each of their symbols.
    for op, pairs in equal_sizes(graph):
        differences = [a - b for a, b in pairs] if pairs and op in needed and _always_runs(op) else []
        for difference in differences:
            for symbol in symbols(difference):
                waiting.setdefault(symbol, []).append(difference)
        while differences:
            difference = differences.pop()
            match list(symbols(difference) - proved):
                case [symbol] if symbol in unproved and _is_zero_only_as_declared(difference, symbol):
                    proved.add(symbol)
                    differences += waiting[symbol]
        if len(proved) == len(unproved):
            break
    return {symbol.feed_axis for symbol in proved if symbol.feed_axis}


def _is_zero_only_as_declared(difference: Dim, symbol: Atom) -> bool:
    """Whether `difference` is linear in `symbol`, and 0 at its declared size. All other symbols are as declared."""
    terms = difference.terms if isinstance(difference, Expr) else ()
    if not _is_polynomial(difference) or any(term.count(symbol) > 1 for term in terms):
        return False

    def at(offset: int) -> int:
        return evaluate(difference, lambda each: (each.hint or 0) + offset * (each == symbol))

    return at(0) == 0 != at(1)


def _needed_ops(graph: Graph) -> set[Op]:
    """All that the outputs are computed from. Some runtimes skip the rest."""
    needed: set[Op] = set()
    pending, seen = list(graph.outputs), set(graph.outputs)
    while pending:
        for op in set(pending.pop().writers) - needed:
            needed.add(op)
            pending += set(op.reads) - seen
            seen.update(op.reads)
    return needed


def _always_runs(op: Op) -> bool:
    """Whether an op runs in every call whose feeds are not empty."""
    loop = op.block.owner
    if loop is None:
        return op.block.parent is None
    steps = step_count(loop) if _always_runs(loop) else None
    if steps is None or not is_nonnegative(steps):
        return False
    # It never shrinks as a size grows, so the smallest feeds give the fewest.
    return _is_polynomial(steps) and evaluate(steps, lambda symbol: symbol.feed_axis is not None) > 0


def step_count(loop: Op) -> Dim | None:
    """How far a loop's counter starts below its end, if the loop has that form."""
    test = _last_writer(loop.optional_input("Condition"), loop) if is_loop(loop) else None
    if test is None or test.type != "less_than":
        return None
    start, end = (_integer_at(test.optional_input(slot), test) for slot in "XY")
    return None if start is None or end is None else end - start


def _is_polynomial(dim: Dim) -> bool:
    return not isinstance(dim, Expr) or not any(atom.args for term in dim.terms for atom in term)


def _last_writer(value: Value | None, reader: Op) -> Op | None:
    """The op that made what `reader` finds in a variable, through any copies, if it is in the reader's block."""
    earlier = value.writers_before(reader) if value else []
    writer = earlier[-1] if earlier else None
    return _last_writer(writer.optional_input("X"), writer) if writer and writer.type == "assign" else writer


def _integer_at(value: Value | None, reader: Op) -> Dim | None:
    """The one integer that `reader` finds in a variable."""
    if value is None:
        return None
    if value.type.content:
        return value.type.content[0]
    writer = _last_writer(value, reader)
    is_literal = writer and writer.type == "fill_constant" and not writer.reads and value.type.shape in ((), (1,))
    match list((evaluate_op(writer, {}) or {}).values()) if writer and is_literal else []:
        case [filled] if filled.data.dtype.kind == "i" and filled.data.size == 1:
            return int(filled.data.item())
    return None
