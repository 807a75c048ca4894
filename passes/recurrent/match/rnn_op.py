"""Reads the `rnn` op that nn.LSTM exports, which may have several layers and two directions."""

from graphopt.ir import Op, Value
from graphopt.ops import attr, is_pure
from graphopt.rewrite import require

from ..build import Builder, is_zero
from ..cell import HIDDEN, Cell, Kind, Term
from ..recurrence import Lower, Recurrence, Results
from ..series import Series

_FEWEST_STEPS = 16  # From here on, the fused kernel saves more time than the ops around it take.


def require_fusable_rnn(op: Op) -> None:
    require(is_pure(op), "rnn applies dropout, as in training")
    require(all(each.is_weight for each in op.inputs["WeightList"]), "the weights of rnn are computed")
    count = attr(op, "num_layers") * (1 + attr(op, "is_bidirec"))
    require(len(op.inputs["WeightList"]) == 4 * count, "rnn does not have four weights for each cell")
    ranks = {len(each.type.shape or ()) for each in (op.input("Input"), *op.inputs["PreState"])}
    require(ranks == {3}, "the shape of an input of rnn is not known")


def require_slower_rnn(op: Op, build: Builder) -> None:
    """Refuse where the ops around the fused one would often take longer than it saves."""
    require(not op.optional_input("SequenceLength"), "with lengths, rnn is the faster op on short sequences")
    are_zero = all(is_zero(build, state) for state in op.inputs["PreState"])
    require(are_zero, "with an initial state, rnn is the faster op on short sequences")
    steps = op.input("Input").type.dims[0]
    is_short = isinstance(steps, int) and steps < _FEWEST_STEPS and not build.rewrite.options.batch_size
    require(not is_short, "rnn is the faster op on so few steps")


def replace_rnn(op: Op, build: Builder, lower: Lower) -> None:
    """Lower each layer and direction as a recurrence of its own, and replace the results that are read."""
    x, runs = Series(op.input("Input"), 0), list[Results]()
    for _ in range(attr(op, "num_layers")):
        outputs = []
        for backward in (False, True)[: 1 + attr(op, "is_bidirec")]:
            initial = [build.fill([1, attr(op, "hidden_size")])] * 2
            runs.append(lower(Recurrence(_cell(op, len(runs)), [x.mirrored(backward)], initial, {op})))
            outputs.append(runs[-1].series(0, after_mask=False).mirrored(backward).arranged(build, 1))
        x = Series(build.concat(outputs, 2), 1)
    if _is_used(op.output("Out")):
        x.replace(build, op.output("Out"), 0)
    for state, old in enumerate(op.outputs["State"]):
        if _is_used(old):
            build.rewrite.replace(old, _stacked(build, [run.final(state) for run in runs]))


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
    gates = {
        gate: (
            Term(0, from_input, column, transposed=True),
            Term(HIDDEN, from_hidden, column, transposed=True),
            *(Term(None, bias, column) for bias in biases),
        )
        for gate, column in zip("ifgo", range(0, 4 * size, size))
    }
    return Cell(Kind.LSTM, size, (int(from_input.type.dims[1]),), gates)
