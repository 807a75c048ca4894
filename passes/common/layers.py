"""A linear op together with the bias that is added to it."""

from __future__ import annotations

from typing import NamedTuple

from graphopt.ir import Array, Op, Value
from graphopt.ops import (
    attr,
    result,
)
from graphopt.rewrite import Rewriter

from .linear import Linear


class Layer(NamedTuple):
    linear: Linear
    add: Op | None  # The add of a bias, in the form that Paddle fuses.

    @staticmethod
    def starting_at(op: Op | None) -> Layer | None:
        linear = Linear.of(op)
        if linear is None or linear.has_activation or linear.output.is_state:
            return None
        add = linear.output.sole_reader
        return Layer(linear, add if add and _adds_bias(add, linear) else None)

    @staticmethod
    def ending_at(value: Value) -> Layer | None:
        add = value.made_by("elementwise_add")
        layer = Layer.starting_at(add.input("X").producer if add else value.producer)
        return layer if layer and layer.output is value else None

    @property
    def output(self) -> Value:
        return result(self.add or self.linear.op)

    def bias(self, rewrite: Rewriter) -> Array:
        return rewrite.constant(self.add.input("Y")) if self.add else self.linear.own_bias(rewrite)


def _adds_bias(op: Op, linear: Linear) -> bool:
    if op.type != "elementwise_add" or linear.op.type == "fc" or op.block is not linear.op.block:
        return False
    bias, axis = op.input("Y"), linear.output_axis
    on_channels = attr(op, "axis") == axis or (attr(op, "axis") == -1 and axis == linear.output.type.rank - 1)
    return (
        bias.is_weight
        and bias.type.shape == (linear.output.type.dims[axis],)
        and on_channels
        and not result(op).is_state
    )
