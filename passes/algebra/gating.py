"""Squeeze-and-excite blocks with a shortcut."""

import numpy as np

from graphopt.ir import Op
from graphopt.ops import attr, result
from graphopt.rewrite import Rewriter, rule

from ..common.affine_maps import Affine, emit_affine
from ..common.rounding import require_tolerant_readers


@rule("elementwise_add")
def factor_gate(add: Op, rewrite: Rewriter) -> None:
    """x + x * s -> x * (s + 1), where s is broadcast: one pass over x instead of two."""
    for x, product in (add.reads, add.reads[::-1]):
        mul = product.made_by("elementwise_mul")
        if mul is None or x not in mul.reads or product.sole_reader is not add or x.type.dtype != "float32":
            continue
        slot = "Y" if mul.input("X") is x else "X"
        gate = mul.input(slot)
        is_smaller = gate.type.dims.count(1) - gate.type.rank > x.type.dims.count(1) - x.type.rank
        if is_smaller and x.type.rank == product.type.rank and product.type.lod == result(add).type.lod:
            require_tolerant_readers(result(add))
            operands = {"X": x, "Y": x, slot: emit_affine(rewrite, gate, Affine(shift=np.ones(1)), None)}
            rewrite.replace(result(add), rewrite.emit("elementwise_mul", **operands, axis=attr(mul, "axis")))
            return
