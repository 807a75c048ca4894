"""Finds recurrences by their data flow, and redirects the readers of their results to the fused op.

- `lstm_op` and `rnn_op` read the two ops that already are a whole recurrence.
- `steps` recognizes one step of a cell, using `gates`, `polynomial`, `products`, `columns` and `views`.
- `chains` links unrolled steps, and `unrolled` turns a chain into a `Recurrence`.
- `inputs`, `projection`, `stacking`, `lifting` and `masks` find the input tensors and the sequence lengths.

Nothing here knows which op a recurrence becomes.
"""
