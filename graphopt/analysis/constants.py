"""The values that are known before the program runs."""

import numpy as np

from ..ir import Array, Op, Tensor, Value
from ..ir.types import CARRIED_AS
from ..ops import ExecutionContext, UnsupportedError, get, is_pure, needs_data
from ..ops.folding import folding_domain

_LARGEST_GENERATED = 1 << 22  # elements


def is_constant(value: Value) -> bool:
    """Whether a value is the same in every call. It may be a weight whose values are absent."""
    if value.is_weight or _static_content(value):
        return True
    producer = value.producer
    return producer is not None and not producer.reads and is_pure(producer)


def constant_of(value: Value) -> Array | None:
    """A weight's data, a small integer tensor that inference knows, or what an op without inputs makes."""
    type = value.type
    if not is_constant(value) or type.dtype is None or type.dtype in CARRIED_AS:
        return None
    if value.is_weight:
        return value.weight.data if value.weight else None
    if _static_content(value):
        return np.array(type.content, type.dtype).reshape([int(size) for size in type.dims])
    size = None if type.shape is None else type.size
    if value.producer is None or not isinstance(size, int) or size > _LARGEST_GENERATED:
        return None
    results = evaluate_op(value.producer, {})
    return results[value].data if results and value in results else None


def evaluate_op(op: Op, inputs: dict[Value, Array]) -> dict[Value, Tensor] | None:
    """Run one op on known inputs. None unless its kernel accepts them, and is known to equal Paddle's on them."""
    domain = folding_domain(op.type)
    if domain is None:
        return None
    try:
        with np.errstate(all="ignore"):
            results = ExecutionContext(op, get(op.type), lambda value: Tensor(inputs[value])).compute()
            operands = [inputs[value] for value in op.reads if needs_data(op, value)]
            return results if domain(operands, [tensor.data for tensor in results.values()]) else None
    except (UnsupportedError, ValueError, LookupError, TypeError, ArithmeticError):
        return None


def _static_content(value: Value) -> bool:
    type = value.type
    return type.content is not None and not type.lod and all(isinstance(element, int) for element in type.content)
