"""Turns a `Recurrence` into the fastest op that the target runs correctly.

`lowered` chooses the op and derives each result that a program may read. `kernels` and `fused_lstm` plan the op
itself, from the matrices that `weights` assembles. `batch`, `packing` and `padding` adapt the operands to it.

Nothing here knows how the program wrote the recurrence.
"""
