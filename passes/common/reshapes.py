"""Says a symbolic shape in the attribute of a reshape."""

from graphopt.ir import Expr, Shape


def static_target(source: Shape, target: Shape, *, may_infer: bool = False) -> list[int] | None:
    """`target` with 0 for each open dim that is the source's. None if another is open.

    With `may_infer`, one other becomes -1. Paddle refuses that on an empty batch, so it only replaces another -1.
    """
    dims = [0 if isinstance(d, Expr) and source[axis : axis + 1] == (d,) else d for axis, d in enumerate(target)]
    if sum(isinstance(dim, Expr) for dim in dims) > may_infer:
        return None
    return [-1 if isinstance(dim, Expr) else dim for dim in dims]
