"""Finds an op that no runtime could run. It is asked only after a failure, to tell a damaged input from a bug."""

import math
from contextlib import suppress

import numpy as np

from ..ir import Graph, Op, Tensor, UndecidableError, Value
from ..ir.dims import declared_size
from ..ir.types import storage_dtype
from ..ops import ExecutionContext, ShapeContext, info_of
from ..ops.context import UnsupportedError
from ..ops.registry import OpInfo
from ..ops.traits import BINARY, CONVOLUTION, POINTWISE, PRODUCT, TRANSPOSE, TRANSPOSED_CONVOLUTION

_LARGEST_TRIED = 1 << 22  # Elements in one operand.


def find_damage(graph: Graph) -> str | None:
    """What is wrong with the first faulty op, in a graph whose types have been inferred."""
    for op in graph.root.walk():
        if (info := info_of(op)) and (fault := _wrong_form(op, info) or _wrong_operands(op, info)):
            return f"op {op.type} {fault}"
    return None


def _wrong_form(op: Op, info: OpInfo) -> str | None:
    for name, default in info.attrs.items():
        if default is not None and _sort_of(op.attrs.get(name, default)) != _sort_of(default):
            return f"has an attribute {name} that is not {_sort_of(default)}"
    if op.is_a(CONVOLUTION, TRANSPOSED_CONVOLUTION) and (weight := op.optional_input("Filter")) and weight.type.shape:
        groups, rows = op.attrs.get("groups", 1), declared_size(weight.type.shape[0])
        if groups < 1 or (rows > 0 and rows % groups):
            return f"has {groups} groups, which do not divide {weight.name}: {weight.type}"
    if op.is_a(BINARY, POINTWISE, PRODUCT):
        for slot, values in (op.inputs | op.outputs).items():
            if len(values) > 1:
                return f"has {len(values)} variables as its {slot}"
    return None


def _sort_of(value: object) -> str:
    return "a list" if isinstance(value, list | tuple) else "a number" if isinstance(value, int | float) else "text"


def _wrong_operands(op: Op, info: OpInfo) -> str | None:
    """Checks layers and arithmetic. Inference does not see whether a layer's weights fit it, so those are run too."""
    is_layer = any(value.is_weight and value.type.dtype == "float32" for value in op.reads)
    if not is_layer and not op.is_a(BINARY, PRODUCT, TRANSPOSE):
        return None  # Elsewhere an error may only mean a valid form that inference does not cover.
    try:
        with suppress(UndecidableError, UnsupportedError), np.errstate(all="ignore"):
            ShapeContext(op, info, lambda value: value.type).infer()
            if is_layer:
                ExecutionContext(op, info, _zeros).compute()
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError):
        operands = ", ".join(f"{value.name}: {value.type}" for value in op.reads)
        return f"has attributes or operands that do not fit together ({operands})"
    return None


def _zeros(value: Value) -> Tensor:
    """At the declared sizes, with one row if the batch is open. A guess at any other size might not fit."""
    type = value.type
    shape = [declared_size(dim) for dim in type.dims]
    if shape and shape[0] < 0 and not value.persistable:
        shape[0] = 1
    if type.dtype is None or min(shape, default=0) < 0 or math.prod(shape) > _LARGEST_TRIED:
        raise UndecidableError(value.name)
    one_sequence = (*[(0, 1)] * (len(type.lod) - 1), (0, shape[0])) if type.lod else ()
    return Tensor(np.zeros(shape, storage_dtype(type.dtype)), one_sequence)
