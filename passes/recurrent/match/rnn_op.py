"""Reads the `rnn` op that nn.LSTM exports, which may have several layers and two directions."""

from graphopt.ir import Op, Value
from graphopt.ops import attr, is_pure
from graphopt.rewrite import require

from ..build import Builder
from ..cell import HIDDEN, Cell, Kind, Term
from ..recurrence import Lengths, Lower, Recurrence, Results
from ..series import Series


def require_fusable_rnn(op: Op) -> None:
    require(is_pure(op), "rnn applies dropout, as in training")
    require(all(each.is_weight for each in op.inputs["WeightList"]), "the weights of rnn are computed")
    count = attr(op, "num_layers") * (1 + attr(op, "is_bidirec"))
    require(len(op.inputs["WeightList"]) == 4 * count, "rnn does not have four weights for each cell")
    ranks = {len(each.type.shape or ()) for each in (op.input("Input"), *op.inputs["PreState"])}
    require(ranks == {3}, "the shape of an input of rnn is not known")


def replace_rnn(op: Op, build: Builder, lower: Lower) -> None:
    """Lower each layer and direction as a recurrence of its own, and replace the results that are read."""
    lengths, directions = op.optional_input("SequenceLength"), (False, True)[: 1 + attr(op, "is_bidirec")]
    x, runs = Series(op.input("Input"), 0), list[Results]()
    for _ in range(attr(op, "num_layers")):
        outputs = []
        for backward in directions:
            index = len(runs)
            initial = [build.pick(state, 0, index) for state in op.inputs["PreState"]]
            padding = Lengths(lengths, padding_first=backward) if lengths else None
            runs.append(lower(Recurrence(_cell(op, index), [x.mirrored(backward)], initial, {op}, padding)))
            outputs.append(runs[-1].zero_padded(0).mirrored(backward).arranged(build, 1))
        x = Series(build.concat(outputs, 2), 1)
    if _is_used(op.output("Out")):
        x.replace(build, op.output("Out"), 0)
    for state, old in enumerate(op.outputs["State"]):
        if _is_used(old):
            build.rewrite.replace(old, build.emit("stack", X=[run.final(state) for run in runs]))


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
