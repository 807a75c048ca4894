"""Fuses LSTMs and GRUs, however a program writes them.

All forms are reduced to one description, the `Recurrence`: a `Cell` that runs over input `Series`.

- `match/` finds recurrences in `lstm` and `rnn` ops and in unrolled steps.
- `loops/` finds them in `while` loops, with the help of `match/`.
- `lower/` chooses the fastest op for a recurrence and plans it.

Only the rules in `op_rules` and `step_rules` import both sides. They hand the matchers a `Lower` function.
"""

from graphopt.pipeline import Pass

from .op_rules import fuse_lstm_op, fuse_rnn_op, simplify_rnn
from .step_rules import fuse_steps

LSTM_FUSION = Pass(
    "lstm-fusion",
    "Run LSTMs and GRUs on one fast op",
    rules=(fuse_lstm_op, fuse_rnn_op, simplify_rnn),
    run=fuse_steps,
)
