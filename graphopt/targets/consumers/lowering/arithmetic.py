"""Products, sums and searches, in the forms that converters read."""

from ....ir import Op
from ....ops import attr, has_overrides, result
from ....rewrite import Rewriter, rule


@rule("mul")
def mul_as_matmul(op: Op, rewrite: Rewriter) -> None:
    x, y, kept = op.input("X"), op.input("Y"), attr(op, "x_num_col_dims")
    if rewrite.target.lacks(op) and y.type.rank == 2 and not x.type.lod:
        if x.type.rank != kept + 1:
            x = rewrite.emit("reshape2", X=x, shape=[*[0] * kept, int(y.type.dims[0])])
        rewrite.replace(result(op), rewrite.emit("matmul", X=x, Y=y))


@rule("sum")
def sum_as_adds(op: Op, rewrite: Rewriter) -> None:
    total, *others = op.inputs["X"]
    if rewrite.target.lacks(op) and others and total.kind == "tensor":
        for each in others:
            total = rewrite.emit("elementwise_add", X=total, Y=each)
        rewrite.replace(result(op), total)


@rule("arg_max", "arg_min")
def count_axis_from_front(op: Op, rewrite: Rewriter) -> None:
    if rewrite.target.lacks(op) and attr(op, "axis") < 0 and not has_overrides(op):
        rewrite.update(op, axis=0 if attr(op, "flatten") else attr(op, "axis") + op.input("X").type.rank)


RULES = (mul_as_matmul, sum_as_adds, count_axis_from_front)
