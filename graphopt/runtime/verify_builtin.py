"""Compares two models on the NumPy executor, inner values included."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from ..ir import Graph, Op, Tensor, Value
from ..ops import lookup, needs_data
from ..ops.traits import DISCONTINUOUS
from .compare import compare
from .executor import ExecutionError, Executor
from .samples import Call
from .verdict import RaisedFailure, Status, Verification

_RUNTIMES = ("builtin",)
_ITERATIONS_COMPARED = 8  # Of a value inside a loop.
Key = tuple[str, int] | None


class RejectedInputsError(Exception):
    """The original model does not accept the calls."""


def verify_builtin(original: Graph, optimized: Graph, calls: Iterable[Call], related: bool) -> Verification:
    """Run both models on `calls`, and compare their outputs and the inner values that have the same `key`.

    `related` says that the second model was rewritten from the first, so every such pair of values must be equal.
    """
    shared = {value.key for value in optimized.values()} & {value.key for value in original.values()} - {None}
    executors = Executor(original), Executor(optimized)
    compared, max_error = 0, 0.0
    notes: dict[str, None] = {}
    for index, call in enumerate(calls):
        inner = _InnerValues(shared)
        try:
            expected = executors[0].run(call, inner.record)
        except ExecutionError as error:
            raise RejectedInputsError(str(error)) from error
        if expected and not any(tensor.data.size for tensor in expected.values()):
            raise RejectedInputsError("its outputs are empty")
        shapes = ", ".join(f"{name} {list(tensor.data.shape)}" for name, tensor in call.items())
        where = f"on call {index + 1}" + (f" ({shapes})" if shapes else "")
        try:
            actual = executors[1].run(call, inner.check)
        except ExecutionError as error:
            return RaisedFailure("failed", _RUNTIMES, (f"{where}, the second model raises: {error}",), compared)
        faults = list(inner.faults.values()) if related else inner.faults_reaching_outputs(original)
        for name in (name for name in expected if name in actual):
            comparison = compare(expected[name], actual[name])
            max_error = max(max_error, comparison.error)
            faults += [f"output {name} {comparison.fault}"] if comparison.fault else []
            compared += 1
            if (
                expected[name].data.dtype.kind == "f"
                and expected[name].data.size
                and np.isnan(expected[name].data).all()
            ):
                notes[f"output {name} is all NaN on random inputs"] = None
        compared += inner.compared
        if faults:
            return Verification("failed", _RUNTIMES, (f"{where}, {faults[0]}",), compared, max_error)
    unchecked = tuple(executors[0].skip_reasons | executors[1].skip_reasons | notes)
    status: Status = "skipped" if not compared else "partial" if unchecked else "passed"
    return Verification(status, _RUNTIMES if compared else (), unchecked, compared, max_error)


class _InnerValues:
    """Records the original's inner values during one call, then checks the other model's against them."""

    def __init__(self, shared: set[Key]) -> None:
        self.shared = shared
        self.expected: dict[Key, list[Tensor]] = {}
        self.seen: Counter[Key] = Counter()
        self.faults: dict[Key, str] = {}
        self.compared = 0

    def record(self, op: Op, value: Value, tensor: Tensor) -> Tensor:
        if value.key in self.shared and not value.is_state and op.type != "feed" and not _is_side_output(op, value):
            tensors = self.expected.setdefault(value.key, [])
            if len(tensors) < _ITERATIONS_COMPARED:
                tensors.append(tensor)
        return tensor

    def check(self, op: Op, value: Value, tensor: Tensor) -> Tensor:
        tensors, index = self.expected.get(value.key, ()), self.seen[value.key]
        if index >= len(tensors) or value.is_state:
            return tensor
        self.seen[value.key] += 1
        self.compared += 1
        comparison = compare(tensors[index], tensor, check_lod=False)
        if comparison.fault:
            self.faults.setdefault(value.key, f"{value.source_name} {comparison.fault}")
        elif comparison.error and (comparison.exceeds_rounding or any(_can_jump(op, value) for op in value.readers)):
            # Continue with the original's value. Otherwise rounding errors would add up over a deep model, or change
            # the result of an op such as arg_max when two of its inputs are nearly equal.
            return tensor._replace(data=tensors[index].data)
        return tensor

    def faults_reaching_outputs(self, original: Graph) -> list[str]:
        """The faults from which an output can be reached without passing through a float value that agrees.

        In unrelated models one name may mean two different things, so a difference alone proves nothing.
        """
        pending, reached = list(original.outputs), set(original.outputs)
        while pending:
            value = pending.pop()
            agrees = self.seen[value.key] and value.key not in self.faults
            if not (agrees and (value.type.dtype or "").startswith("float")):
                sources = {source for op in value.writers for source in op.reads} - reached
                reached |= sources
                pending += sources
        keys = {value.key for value in reached}
        return [fault for key, fault in self.faults.items() if key in keys]


def _is_side_output(op: Op, value: Value) -> bool:
    info = lookup(op.type)
    return info is not None and any(value in op.outputs.get(slot, ()) for slot in info.side_outputs)


def _can_jump(op: Op, source: Value) -> bool:
    """Whether a rounding error in `source` can make a result of `op` jump, as any integer or boolean result can."""
    if op.type in DISCONTINUOUS:
        return True
    dtypes = [value.type.dtype or "" for value in op.writes if not _is_side_output(op, value)]
    return any(dtype.startswith(("int", "bool")) for dtype in dtypes) and needs_data(op, source)
