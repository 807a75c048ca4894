"""Finds the recurrences in a `while` loop, and replaces the loop with ops that compute all steps at once.

`counting` works out the trip count and the induction variables, and `carries` the loop-carried tensors. `body` uses
both to describe each cell as a `Recurrence` and any other value as a `Series`. Then `removal` replaces the loop's
results, including its `accumulators`. If the loop has to stay, `hoisting` moves only its cells out.
"""
