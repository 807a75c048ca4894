"""Reads the `rnn` op that nn.LSTM and nn.GRU export, which may have several layers and two directions."""

from graphopt.ir import Op, Value
from graphopt.ops import attr, is_pure
from graphopt.rewrite import require

from ..build import Builder, is_zero
from ..cell import HIDDEN, Cell, Kind, Term
from ..recurrence import Lengths, Lower, Recurrence, Results
from ..series import Series

_SHORT = 8  # The steps at which a fused op must not be slower, if the model does not fix their number.
# The fused kernel's saving grows with its products. These are the multiply-adds, of one gate of one cell over a call,
# at which it pays for the ops around it, and for those that lengths and initial states add.
_PLAIN_COST, _LENGTHS_COST, _STATES_COST = 60_000, 200_000, 700_000


def require_fusable_rnn(op: Op) -> None:
    require(is_pure(op), "rnn applies dropout, as in training")
    require(all(each.is_weight for each in op.inputs["WeightList"]), "the weights of rnn are computed")
    count = attr(op, "num_layers") * (1 + attr(op, "is_bidirec"))
    require(len(op.inputs["WeightList"]) == 4 * count, "rnn does not have four weights for each cell")
    ranks = {len(each.type.shape or ()) for each in (op.input("Input"), *op.inputs["PreState"])}
    require(ranks == {3}, "the shape of an input of rnn is not known")


def require_slower_rnn(op: Op, build: Builder) -> None:
    """Refuse where the ops around the fused one would take longer than it saves on a short call."""
    rewrite, has_lengths = build.rewrite, bool(op.optional_input("SequenceLength"))
    extra = _LENGTHS_COST * has_lengths + _STATES_COST * (not _starts_at_zero(op, build))
    if rewrite.is_required or (rewrite.options.batch_size and not extra):  # The latter allows a still faster kernel.
        return
    steps, batch, _ = op.input("Input").type.dims
    steps, batch = steps if isinstance(steps, int) else _SHORT, batch if isinstance(batch, int) else 1
    cell = _cell(op, 0)
    work = steps * (rewrite.options.batch_size or batch) * cell.size * (cell.size + sum(cell.widths))
    require(
        work >= _PLAIN_COST + extra or rewrite.offer("fused"),
        f"rnn is faster for so small a cell on {steps} steps; --require lstm-fusion fuses it for long inputs",
    )


def replace_rnn(op: Op, build: Builder, lower: Lower) -> None:
    """Lower each layer and direction as a recurrence of its own, and replace the results that are read."""
    x, lengths, runs = Series(op.input("Input"), 0), op.optional_input("SequenceLength"), list[Results]()
    for _ in range(attr(op, "num_layers")):
        outputs = []
        for backward in (False, True)[: 1 + attr(op, "is_bidirec")]:
            cell, initial = _cell(op, len(runs)), _initial_states(op, build, len(runs))
            padding = Lengths(lengths, padding_first=backward) if lengths else None
            runs.append(lower(Recurrence(cell, [x.mirrored(backward)], initial, {op}, padding, broadcasts=False)))
            outputs.append(runs[-1].zero_padded().mirrored(backward).arranged(build, 1))
        x = Series(build.concat(outputs, 2), 1)
    if _is_used(op.output("Out")):
        x.replace(build, op.output("Out"), 0)
    for state, old in enumerate(op.outputs["State"]):
        if _is_used(old):
            build.rewrite.replace(old, _stacked(build, [run.final(state) for run in runs]))


def _initial_states(op: Op, build: Builder, index: int) -> list[Value]:
    if _starts_at_zero(op, build):
        return [build.fill([1, attr(op, "hidden_size")])] * len(op.inputs["PreState"])
    # Unlike oneDNN's slice, a gather takes an empty batch.
    return [build.emit("gather", X=state, Index=build.literal(index)) for state in op.inputs["PreState"]]


def _starts_at_zero(op: Op, build: Builder) -> bool:
    return all(is_zero(build, state) for state in op.inputs["PreState"])


def _stacked(build: Builder, states: list[Value]) -> Value:
    """Stack [batch, size] states. The `stack` op raises on an empty batch, which `rnn` accepts."""
    if len(states) == 1:
        return build.unsqueeze(states[0], 0)
    batch, spare = build.size(states[0], 0), build.fill([1, int(states[0].type.dims[1])])
    total = build.arithmetic("mul", build.arithmetic("max", batch, build.literal([1])), build.literal([len(states)]))
    numbers = build.cut(build.reshape(build.arange(total), len(states), -1), 1, 0, batch)
    return build.lookup(build.concat([*states, spare], 0), numbers)


def _is_used(value: Value) -> bool:
    return bool(value.readers) or value.is_output


def _cell(op: Op, index: int) -> Cell:
    weights, size = op.inputs["WeightList"], attr(op, "hidden_size")
    (from_input, from_hidden), biases = (weights[start + 2 * index :][:2] for start in (0, len(weights) // 2))
    kind = Kind.LSTM if attr(op, "mode") == "LSTM" else Kind.GRU
    gates: dict[str, tuple[Term, ...]] = {}
    for number, gate in enumerate("ifgo" if kind is Kind.LSTM else "rzn"):
        of_input = Term(0, from_input, number * size, transposed=True), Term(None, biases[0], number * size)
        of_hidden = Term(HIDDEN, from_hidden, number * size, transposed=True), Term(None, biases[1], number * size)
        gates |= {"n": of_input, "nh": of_hidden} if gate == "n" else {gate: of_input + of_hidden}
    return Cell(kind, size, (int(from_input.type.dims[1]),), gates)
