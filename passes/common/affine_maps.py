"""Reads ops as per-channel affine maps, y = x * scale + shift, and writes such maps as ops."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from graphopt.ir import Array, Op, Value
from graphopt.ops import (
    aligned_shapes,
    attr,
    dropout_factor,
    info_of,
    is_channels_last,
    is_pure,
    overriding,
    result,
    traits,
)
from graphopt.rewrite import Rewriter, is_constant

from .fusions import is_in_layer_norm
from .rounding import peak, require_in_range, require_kept, require_small_shift

AFFINE_OPS = ("scale", "batch_norm", "affine_channel", "dropout", traits.ARITHMETIC)
_ONE, _ZERO = np.ones(1), np.zeros(1)


class Affine(NamedTuple):
    """Both are float64 vectors, with one element or one for each channel."""

    scale: Array = _ONE
    shift: Array = _ZERO

    def then(self, second: Affine) -> Affine:
        return Affine(self.scale * second.scale, self.shift * second.scale + second.shift)

    @property
    def scales(self) -> bool:
        return bool((self.scale != 1).any())

    @property
    def shifts(self) -> bool:
        return bool(self.shift.any())

    @property
    def is_invertible(self) -> bool:
        return bool(np.abs(self.scale).min() > 1e-6)


class Step(NamedTuple):
    """An op that is an affine map of `input`. Finding one needs no weights."""

    op: Op
    input: Value
    axis: int | None  # None when all channels are treated alike.

    @staticmethod
    def of(op: Op | None) -> Step | None:
        if op is None or not op.is_a(*AFFINE_OPS) or not info_of(op) or not is_pure(op):
            return None
        step = _arithmetic_step(op) if op.type in traits.ARITHMETIC else _other_step(op)
        if step is None or step.input.type.dtype not in ("float32", "float64") or result(op).is_state:
            return None
        if op.type in traits.ARITHMETIC and is_in_layer_norm(op):
            return None
        before, after = step.input.type, result(op).type
        return step if (before.shape, before.lod) == (after.shape, after.lod) else None

    def parts(self, rewrite: Rewriter) -> list[Affine]:
        """The maps that the op applies in turn. Each multiplies, and then adds."""
        op = self.op

        def vector(slot: str) -> Array:
            return rewrite.constant(op.input(slot)).astype(np.float64).ravel()

        if op.type == "scale":
            scale, bias = (
                _ONE * (rewrite.constant(given[0]).item() if (given := overriding(op, name)) else attr(op, name))
                for name in ("scale", "bias")
            )
            return [Affine(scale, bias)] if attr(op, "bias_after_scale") else [Affine(shift=bias), Affine(scale)]
        if op.type == "dropout":
            return [Affine(_ONE * dropout_factor(op))]
        if op.type == "affine_channel":
            return [Affine(vector("Scale"), vector("Bias"))]
        if op.type == "batch_norm":
            scale = vector("Scale") if op.optional_input("Scale") else _ONE
            bias = vector("Bias") if op.optional_input("Bias") else _ZERO
            deviation = np.sqrt(vector("Variance") + attr(op, "epsilon"))
            return [Affine(shift=-vector("Mean")), Affine(scale / deviation, bias)]
        constant_first = op.input("X") is not self.input
        constant = vector("X" if constant_first else "Y")
        if op.type == "elementwise_add":
            return [Affine(shift=constant)]
        if op.type == "elementwise_sub":
            return [Affine(-_ONE, constant) if constant_first else Affine(shift=-constant)]
        return [Affine(constant if op.type == "elementwise_mul" else 1 / constant)]


def _arithmetic_step(op: Op) -> Step | None:
    x, y = op.input("X"), op.input("Y")
    constant_first = is_constant(x)
    if constant_first == is_constant(y) or x.type.shape is None or y.type.shape is None:
        return None
    if (constant_first and op.type == "elementwise_div") or x.type.dtype != y.type.dtype:
        return None
    shapes = aligned_shapes(x.type.shape, y.type.shape, attr(op, "axis"))
    axes = [axis for axis, size in enumerate(shapes[not constant_first]) if size != 1]
    return Step(op, y if constant_first else x, axes[0] if axes else None) if len(axes) <= 1 else None


def _other_step(op: Op) -> Step | None:
    x = op.input("X")
    if not all(is_constant(value) for value in op.reads if value is not x) or (
        op.type == "dropout" and len(op.reads) > 1
    ):
        return None
    if op.type in ("scale", "dropout"):
        return Step(op, x, None)
    return None if x.type.shape is None else Step(op, x, x.type.rank - 1 if is_channels_last(op) else 1)


@dataclass(frozen=True)
class Chain:
    """Consecutive steps along one axis, whose inner results nothing else reads."""

    steps: tuple[Step, ...]
    axis: int | None

    @staticmethod
    def starting_at(op: Op | None, axis: int | None = None) -> Chain | None:
        """The longest chain from `op`, along `axis` if that is given."""
        steps: list[Step] = []
        while (step := Step.of(op)) and (None in (axis, step.axis) or axis == step.axis):
            if steps and (step.input is not result(steps[-1].op) or step.op.block is not steps[0].op.block):
                break
            steps.append(step)
            axis = axis if step.axis is None else step.axis
            op = result(step.op).sole_reader
        return Chain(tuple(steps), next((s.axis for s in steps if s.axis is not None), None)) if steps else None

    @property
    def input(self) -> Value:
        return self.steps[0].input

    @property
    def output(self) -> Value:
        return result(self.steps[-1].op)

    @property
    def ops(self) -> list[Op]:
        return [step.op for step in self.steps]

    def affine(self, rewrite: Rewriter) -> Affine:
        """The whole chain as one map. Refuses if that would round much worse than its steps do."""
        total = Affine()
        moved = _ZERO  # The size of the shifts so far, in the units of the latest result.
        with np.errstate(all="ignore"):
            for step in self.steps:
                for part in (part for part in step.parts(rewrite) if part.scales or part.shifts):
                    # A norm knows the spread of its input, so only what it scales a shift to counts.
                    if step.op.type != "batch_norm":
                        require_small_shift(moved)
                        require_kept(part.shift, total.shift * part.scale)
                    moved = moved * np.abs(part.scale)
                    if step.op.type != "batch_norm" or part.scales:
                        require_small_shift(moved)
                    total, moved = total.then(part), moved + np.abs(part.shift)
        require_in_range(peak(total.scale))
        require_in_range(max(peak(total.shift), 1.0))
        return total

    @property
    def is_exact(self) -> bool:
        """Whether `x * scale + shift` rounds just as the chain does."""
        return len(self.steps) == 1 and self.ops[0].is_a("elementwise_add", "elementwise_sub", "elementwise_mul")

    @property
    def has_norm(self) -> bool:
        return any(op.type == "batch_norm" for op in self.ops)


def emit_affine(rewrite: Rewriter, x: Value, affine: Affine, axis: int | None, *, as_norm: bool = False) -> Value:
    """Plan the cheapest ops that compute a map. There are two only where `has_single_op` is false."""
    if axis is None and rewrite.target.accepts_scale_of(x):
        return rewrite.emit("scale", X=x, scale=np.float32(affine.scale[0]), bias=affine.shift[0])

    def weight(data: Array, role: str) -> Value:
        data = np.broadcast_to(data, 1 if axis is None else int(x.type.dims[axis]))
        return rewrite.weight(data.astype(x.type.dtype), f"{x.name}.{role}")

    if axis is None and affine.scales and affine.shifts and affine.is_invertible:  # Paddle fuses these two.
        shifted = rewrite.emit("elementwise_add", X=x, Y=weight(affine.shift / affine.scale, "shift"))
        return rewrite.emit("scale", X=shifted, scale=np.float32(affine.scale[0]))
    if affine.scales and affine.shifts and has_single_op(rewrite, x, axis, as_norm=as_norm):
        epsilon = 2.0**-17
        return rewrite.emit(
            "batch_norm",
            X=x,
            Scale=weight(affine.scale, "scale"),
            Bias=weight(affine.shift, "shift"),
            Mean=weight(_ZERO, "mean"),
            Variance=weight(_ONE - epsilon, "variance"),
            epsilon=epsilon,
            is_test=True,
            use_global_stats=True,
        )
    along = -1 if axis is None else axis
    if affine.scales:
        x = rewrite.emit("elementwise_mul", X=x, Y=weight(affine.scale, "scale"), axis=along)
    return rewrite.emit("elementwise_add", X=x, Y=weight(affine.shift, "shift"), axis=along) if affine.shifts else x


def has_single_op(rewrite: Rewriter, x: Value, axis: int | None, *, as_norm: bool) -> bool:
    """Whether `scale` serves, or else batch_norm. That refuses an empty batch, so it only replaces another."""
    return rewrite.target.accepts_scale_of(x) if axis is None else as_norm and axis == 1 and x.type.rank == 4
