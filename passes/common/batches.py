"""Whether a batch can have no rows. Many fast kernels refuse such a one."""

from collections.abc import Callable

from graphopt.ir import Dim, Graph, Op
from graphopt.ops import traits


def is_convolution(op: Op) -> bool:
    return op.type in traits.CONVOLUTION


def may_be_empty(batch: Dim, graph: Graph, refuses_empty: Callable[[Op], bool] = is_convolution) -> bool:
    """False if the size is known, or if the program has an op that refuses that batch when it is empty."""
    if isinstance(batch, int):
        return not batch
    results = (op.writes[0].type.shape for op in graph.root.ops if refuses_empty(op))
    factors = (batch // shape[0] for shape in results if shape and shape[0] != 0)
    return not any(isinstance(factor, int) and factor > 0 for factor in factors)
