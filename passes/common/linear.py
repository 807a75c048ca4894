"""One view of every op that multiplies by a weight: convolutions of all kinds, matmul, mul and fc."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from graphopt.ir import Array, Op, Value
from graphopt.ops import (
    attr,
    explicit_paddings,
    factor_slots,
    info_of,
    is_channels_last,
    result,
    traits,
    transposes,
)
from graphopt.rewrite import Rewriter

LINEAR_OPS = (traits.CONVOLUTION, traits.TRANSPOSED_CONVOLUTION, traits.MATMUL, "mul", "fc")
_MOST_WEIGHT_COPIES = 4


@dataclass(frozen=True)
class Linear:
    """Its *kernel* is its weight arranged as [group, output channel, input channel, tap]."""

    op: Op

    @staticmethod
    def of(op: Op | None) -> Linear | None:
        if op is None or not op.is_a(*LINEAR_OPS) or not info_of(op):
            return None
        linear = Linear(op)
        weight = linear.weight.type
        if not linear.weight.is_weight or weight.dtype not in ("float32", "float64") or weight.shape is None:
            return None
        if linear.is_convolution:
            return linear if weight.rank == 4 else None
        plain = weight.rank == 2 and not transposes(op)[0] and len(result(op).type.shape or ()) >= 2
        return linear if plain and op.attrs.get("y_num_col_dims", 1) == 1 else None

    @property
    def input(self) -> Value:
        return self.op.input(factor_slots(self.op).input)

    @property
    def weight(self) -> Value:
        return self.op.input(factor_slots(self.op).weight)

    @property
    def output(self) -> Value:
        return result(self.op)

    @property
    def is_convolution(self) -> bool:
        return self.op.type not in traits.PRODUCT

    @property
    def groups(self) -> int:
        return int(self.op.attrs.get("groups", 1))

    @property
    def output_axis(self) -> int:
        return 1 if self.is_convolution and not is_channels_last(self.op) else self.output.type.rank - 1

    @property
    def input_axis(self) -> int | None:
        """The axis of the input channels. None when the op flattens several axes into them."""
        return self.output_axis if self.input.type.rank == self.output.type.rank else None

    @property
    def has_activation(self) -> bool:
        return bool(self.op.attrs.get("activation_type"))

    @property
    def reads_no_padding(self) -> bool:
        """Whether every tap of every output falls on the input, and none on padding."""
        if not self.is_convolution:
            return True
        paddings = explicit_paddings(self.op)
        unpadded = self.weight.type.dims[2:] == (1, 1) if paddings is None else not np.any(paddings)
        return unpadded and self.op.type in traits.CONVOLUTION

    @property
    def is_pointwise(self) -> bool:
        """Whether each output position is a matrix times the same input position."""
        if not self.is_convolution:
            return self.input_axis is not None
        unit = self.weight.type.dims[2:] == (1, 1) and attr(self.op, "strides") == [1, 1]
        return unit and self.groups == 1 and self.reads_no_padding

    def kernel(self, rewrite: Rewriter) -> Array:
        rewrite.require(not self.op.attrs.get("padding_weights"), "fc has padding_weights=true")
        rewrite.require(self.weight.reader_count <= _MOST_WEIGHT_COPIES, "many ops share the weight")
        data = rewrite.constant(self.weight)
        if not self.is_convolution:
            data = data[:, :, None]
        grouped = data.reshape(self.groups, data.shape[0] // self.groups, data.shape[1], -1)
        return grouped.swapaxes(1, 2) if self._stores_inputs_first else grouped

    @property
    def gain(self) -> float:
        """A factor that the op applies besides its kernel."""
        return float(self.op.attrs.get("alpha", 1))

    def own_bias(self, rewrite: Rewriter) -> Array:
        bias = self.op.optional_input("Bias")
        return rewrite.constant(bias).ravel() if bias else np.zeros(1)

    def rebuild(self, rewrite: Rewriter, x: Value, kernel: Array | None, bias: Array, **attrs: Any) -> Value:
        """Plan the same op on `x`, with another kernel if one is given, and a bias in the form that Paddle fuses."""
        changes: dict[str, Any] = {} if x is self.input else {factor_slots(self.op).input: x}
        channels = int(self.output.type.dims[self.output_axis])
        if kernel is not None:
            channels = kernel.shape[0] * kernel.shape[1]
            stored = kernel.swapaxes(1, 2) if self._stores_inputs_first else kernel
            window = attrs.pop("window", self.weight.type.dims[2:])
            changes[factor_slots(self.op).weight] = self._new_weight(
                rewrite, stored.reshape(-1, stored.shape[2], *window), "w"
            )
        new_bias = self._new_weight(rewrite, np.broadcast_to(bias, channels), "b") if bias.any() else None
        if self.op.type == "fc":
            return result(rewrite.clone(self.op, **changes, Bias=new_bias))
        y = result(rewrite.clone(self.op, **changes, **attrs)) if changes else self.output
        return rewrite.emit("elementwise_add", X=y, Y=new_bias, axis=self.output_axis) if new_bias else y

    def _new_weight(self, rewrite: Rewriter, data: Array, suffix: str) -> Value:
        data = data.astype(self.weight.type.dtype, copy=False)
        rewrite.require(np.isfinite([data.min(), data.max()]).all(), "a folded weight would not be finite")
        return rewrite.weight(data, f"{self.weight.name.partition('.folded')[0]}.folded_{suffix}")

    @property
    def _stores_inputs_first(self) -> bool:
        return self.op.type in traits.TRANSPOSED_CONVOLUTION or not (self.is_convolution or transposes(self.op)[1])


def window_margins(large: Linear, small: Linear) -> list[tuple[int, int]] | None:
    """The zero taps that make the small op's window the large one's. None if there are no such."""
    if not (large.is_convolution or small.is_convolution):
        return [] if large.gain else None
    if large.op.type not in traits.CONVOLUTION or small.op.type not in traits.CONVOLUTION:
        return None
    if (large.groups, large.output_axis, attr(large.op, "strides")) != (
        small.groups,
        small.output_axis,
        attr(small.op, "strides"),
    ):
        return None
    outer, inner = explicit_paddings(large.op), explicit_paddings(small.op)
    if outer is None or inner is None or attr(large.op, "dilations") + attr(small.op, "dilations") != [1] * 4:
        return None
    margins = [(a[0] - b[0], a[1] - b[1]) for a, b in zip(outer, inner)]
    gaps = [int(a - b) for a, b in zip(large.weight.type.dims[2:], small.weight.type.dims[2:])]
    return margins if min(map(min, margins)) >= 0 and list(map(sum, margins)) == gaps else None
