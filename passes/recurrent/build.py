"""Shorthands for planning the small ops that surround a fused one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphopt.ir import DTYPE_CODES, Dim, Expr, Op, Value
from graphopt.ops import TO_THE_END, fill_value, info_of, main_input, overriding, result, traits
from graphopt.rewrite import Refusal, Rewriter, constant_of, emit_literal, evaluate_op

from ..common.batches import may_be_empty
from .shapes import rearranges

NO_ROW = 2**30  # A row number that no tensor has, and that a float32 holds exactly.


class Builder:
    """Plans the ops of one edit. Asking for the same op twice gives the same value."""

    def __init__(self, rewrite: Rewriter) -> None:
        self.rewrite = rewrite
        self.producers: dict[Value, Op] = {}  # For planned values, which are not in the graph yet.
        self.grown = 0  # The bytes by which this edit has grown the weights so far.
        self._planned: dict[object, Value] = {}
        self._unstacked: dict[tuple[Value, int], list[Value]] = {}
        self._measured: dict[Expr, tuple[Value, int]] = {}  # The tensor and the axis from which each dim is read.

    def emit(self, type: str, **operands: Any) -> Value:
        key = (type, *((name, tuple(each) if isinstance(each, list) else each) for name, each in operands.items()))
        if key not in self._planned:
            op = self.rewrite.emit_op(type, operands)
            self._planned[key] = result(op)
            self.producers[result(op)] = op
        return self._planned[key]

    def producer(self, value: Value) -> Op | None:
        return self.producers.get(value) or value.producer

    def claim_room(self, size: int) -> bool:
        """Reserve `size` bytes of the allowed growth of the weights. Returns False if they do not fit."""
        fits = self.grown + size <= max(self.rewrite.room, 0)
        self.grown += size * fits
        return fits

    def literal(self, elements: Any, dtype: str = "int32") -> Value:
        key = (repr(elements), dtype)
        if key not in self._planned:
            self._planned[key] = emit_literal(self.rewrite, np.array(elements, dtype))
        return self._planned[key]

    def fill(self, shape: Sequence[int | Value], number: float = 0.0, dtype: str | None = "float32") -> Value:
        self.rewrite.require(dtype, "the dtype of an operand is not known")
        content = {"value": float(number), "str_value": repr(float(number)), "dtype": DTYPE_CODES[dtype or ""]}
        return self.emit("fill_constant", **self._shape(shape, "ShapeTensorList"), **content)

    def arithmetic(self, name: str, x: Value, y: Value) -> Value:
        return self.emit(f"elementwise_{name}", X=x, Y=y)

    def scale(self, x: Value, factor: float, shift: float = 0.0) -> Value:
        return x if (factor, shift) == (1, 0) else self.emit("scale", X=x, scale=float(factor), bias=float(shift))

    def cast(self, x: Value, dtype: str) -> Value:
        self.rewrite.require(x.type.dtype, "the dtype of an operand is not known")
        codes = {"in_dtype": DTYPE_CODES[x.type.dtype or ""], "out_dtype": DTYPE_CODES[dtype]}
        return x if x.type.dtype == dtype else self.emit("cast", X=x, **codes)

    def concat(self, parts: Sequence[Value], axis: int) -> Value:
        return parts[0] if len(parts) == 1 else self.emit("concat", X=list(parts), axis=axis)

    def cut(self, x: Value, axis: int, start: int | Value, stop: int | Value, drop: bool = False) -> Value:
        """x[start:stop] along an axis. With `drop`, the axis is removed from the result."""
        bounds: dict[str, Any] = {"infer_flags": [1]}
        for name, slot, bound in (("starts", "StartsTensorList", start), ("ends", "EndsTensorList", stop)):
            bounds |= {name: [bound]} if isinstance(bound, int) else {name: [-1], slot: [bound], "infer_flags": [-1]}
        return self.emit("slice", Input=x, axes=[axis], decrease_axis=[axis] * drop, **bounds)

    def part(self, x: Value, axis: int, start: int, size: int) -> Value:
        """`size` elements of an axis from `start` on. No op is planned if that is the whole axis."""
        return x if x.type.dims[axis] == size else self.cut(x, axis, start, start + size)

    def pick(self, x: Value, axis: int, index: int) -> Value:
        """x[index] along an axis."""
        return self.cut(x, axis, index, index + 1 or TO_THE_END, drop=True)

    def unsqueeze(self, x: Value, *axes: int) -> Value:
        return self.emit("unsqueeze2", X=x, axes=list(axes)) if axes else x

    def unstack(self, x: Value, axis: int, count: int) -> list[Value]:
        if (x, axis) not in self._unstacked:
            op = self.rewrite.emit_op("unstack", {"X": x, "axis": axis, "num": count}, {"Y": count})
            self._unstacked[x, axis] = op.outputs["Y"]
        return self._unstacked[x, axis]

    def shaped_like(self, matrix: Value, like: Value) -> Value:
        """Reshape a matrix so that it has the same axes of size 1 as `like`."""
        if like.type.rank == 2:
            return matrix
        return self.reshape(matrix, *(1 if dim == 1 else -1 for dim in like.type.dims[:-1]), int(like.type.dims[-1]))

    def reshape(self, x: Value, *dims: int | Value) -> Value:
        return self.emit("reshape2", X=x, **self._shape(dims, "ShapeTensor"))

    def expand(self, x: Value, *dims: int | Value) -> Value:
        """Repeat along axes of size 1. A dim of -1 leaves its axis unchanged."""
        return self.emit("expand_v2", X=x, **self._shape(dims, "expand_shapes_tensor"))

    def size(self, x: Value, axis: int) -> Value:
        """A dim, as an int32 tensor of shape [1]."""
        if isinstance(dim := x.type.dims[axis], Expr):
            x, axis = self._measured.setdefault(dim, (x, axis))
        return self.cut(self.emit("shape", Input=x), 0, axis, axis + 1)

    def may_be_empty(self, batch: Dim) -> bool:
        graph = self.rewrite.graph
        picky = (op for op in graph.root.ops if op.type == "rnn" and _refuses_empty_batch(op))
        return may_be_empty(batch, graph) and not any(op.input("Input").type.dims[1:2] == (batch,) for op in picky)

    def arange(self, end: Value, step: Value | None = None) -> Value:
        """0, step, ... below `end`"""
        dtype = end.type.dtype or "int32"
        return self.emit("range", Start=self.literal([0], dtype), End=end, Step=step or self.literal([1], dtype))

    def zeros_like(self, x: Value, axis: int, count: int | Value) -> Value:
        """Zeros with the shape of `x`, but for `count` elements along an axis."""
        dims: list[int | Value] = [d if isinstance(d, int) else self.size(x, at) for at, d in enumerate(x.type.dims)]
        dims[axis] = count
        return self.fill(dims, 0, x.type.dtype)

    def lookup(self, table: Value, rows: Value, zeros: bool = False) -> Value:
        """table[rows]. With `zeros`, NO_ROW gives a row of zeros.

        Unlike a reshape or a slice, it drops the LoD, and may give an empty result on any Paddle.
        """
        return self.emit("lookup_table_v2", Ids=rows, W=table, padding_idx=NO_ROW if zeros else -1)

    def folded(self, value: Value, hint: str) -> Value:
        """A weight that equals `value`, which was planned from constants alone."""
        return value if value.is_weight else self.rewrite.weight(self.data(value), hint)

    def data(self, value: Value) -> Any:
        """Evaluate a value that was planned from constants alone."""
        op = self.producers.get(value)
        if op is None:
            return self.rewrite.constant(value)
        results = evaluate_op(op, {source: self.data(source) for source in op.reads})
        if results is None:
            raise Refusal(f"{op.type} cannot be computed ahead of time on these weights")
        return results[value].data

    def _shape(self, dims: Sequence[int | Value], slot: str) -> dict[str, Any]:
        static = [dim if isinstance(dim, int) else -1 for dim in dims]
        if all(isinstance(dim, int) for dim in dims):
            return {"shape": static}
        return {"shape": static, slot: [self.literal([dim]) if isinstance(dim, int) else dim for dim in dims]}


def _refuses_empty_batch(rnn: Op) -> bool:
    return bool(rnn.attrs.get("is_bidirec") or rnn.optional_input("SequenceLength"))


def is_zero(build: Builder, state: Value) -> bool:
    """Whether a state is all zeros, looking through ops that only move or repeat elements."""
    while (op := build.producer(state)) and info_of(op) and (rearranges(op) or op.is_a(traits.REPEAT, "assign")):
        state = main_input(op)
    return uniform_number(state, build.producer(state)) == 0


def uniform_number(value: Value, producer: Op | None = None) -> float | None:
    """The number that every element of `value` is known to be."""
    op = producer or value.producer
    if op is not None and op.type in traits.FILL and info_of(op) and not overriding(op, "value"):
        return float(fill_value(op))
    data = constant_of(value)
    return float(data.flat[0]) if data is not None and data.size and (data == data.flat[0]).all() else None
