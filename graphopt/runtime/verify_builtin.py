"""Compares two models on the NumPy executor, inner values included."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..ir import Graph, Op, Tensor, Value
from ..ops import lookup, needs_data
from ..ops.traits import DISCONTINUOUS, SELECTION
from .compare import Comparison, Difference, compare, where_finite
from .executor import ExecutionError, Executor
from .rounding import Place, beyond_rounding
from .samples import Call
from .verdict import RaisedFailure, RejectedInputsError, Status, Verification

_RUNTIMES = ("builtin",)
_ITERATIONS_COMPARED = 8  # Of a value inside a loop.
Key = tuple[str, int] | None


def verify_builtin(
    original: Graph, optimized: Graph, calls: Sequence[Call], extremes: Sequence[Call], related: bool
) -> Verification:
    """Run both models, and compare their outputs and the inner values that have the same `key`.

    The original must accept `calls`, and may reject `extremes`. `related` says that the second model was rewritten
    from the first, so every such pair of values must be equal.
    """
    shared = _comparable_keys(original, related) & _comparable_keys(optimized, related)
    executors = Executor(original), Executor(optimized)
    compared, max_error = 0, 0.0
    notes: dict[str, None] = {}
    every_call = [*calls, *extremes]
    for index, call in enumerate(every_call):
        is_extreme = index >= len(calls)
        values = _Values(shared, related, is_extreme)
        try:
            expected = executors[0].run(call, values.record)
        except ExecutionError as error:
            if is_extreme:
                break
            raise RejectedInputsError(str(error)) from error
        if not is_extreme and expected and not any(tensor.data.size for tensor in expected.values()):
            raise RejectedInputsError("its outputs are empty")
        shapes = ", ".join(f"{name} {list(tensor.data.shape)}" for name, tensor in call.items())
        where = f"on call {index + 1}" + (f" ({shapes}{', extreme values' * is_extreme})" if shapes else "")
        try:
            actual = executors[1].run(call, values.check)
        except ExecutionError as error:
            return RaisedFailure("failed", _RUNTIMES, (f"{where}, the second model raises: {error}",), compared)
        for name in (name for name in expected if name in actual):
            output_error, data = values.check_output(name, expected[name], actual[name]), expected[name].data
            if not is_extreme:
                max_error = max(max_error, output_error)
                if data.dtype.kind == "f" and data.size and np.isnan(data).all():
                    notes[f"output {name} is all NaN on random inputs"] = None
        compared += values.compared
        differences = values.differences if related else values.differences_reaching_outputs(original)
        if places := beyond_rounding(original, every_call[: index + 1], differences):
            return Verification("failed", _RUNTIMES, (f"{where}, {differences[places[0]].fault}",), compared, max_error)
    unchecked = tuple(executors[0].skip_reasons | executors[1].skip_reasons | notes)
    status: Status = "skipped" if not compared else "partial" if unchecked else "passed"
    return Verification(status, _RUNTIMES if compared else (), unchecked, compared, max_error)


def _comparable_keys(graph: Graph, related: bool) -> set[Key]:
    """Between unrelated models, a variable that holds several values in turn identifies none of them."""
    keys = [value.key for value in graph.values() if value.key]
    writes = Counter(name for name, _ in keys)
    return {key for key in keys if related or writes[key[0]] == 1}


class _Values:
    """Records the original's inner values during one call, then checks the other model's values against them."""

    def __init__(self, shared: set[Key], related: bool, is_extreme: bool) -> None:
        self.shared, self.related, self.is_extreme = shared, related, is_extreme
        self.expected: dict[Key, list[Tensor]] = {}
        self.seen: Counter[Key | str] = Counter()
        self.differences: dict[Place, Difference] = {}
        self.compared = 0

    def record(self, op: Op, value: Value, tensor: Tensor) -> Tensor:
        if (
            value.key in self.shared
            and not _is_variable(value)
            and op.type != "feed"
            and not _is_side_output(op, value)
        ):
            tensors = self.expected.setdefault(value.key, [])
            if len(tensors) < _ITERATIONS_COMPARED:
                tensors.append(tensor)
        return tensor

    def check(self, op: Op, value: Value, tensor: Tensor) -> Tensor:
        tensors, index = self.expected.get(value.key, ()), self.seen[value.key]
        if index >= len(tensors) or _is_variable(value):
            return tensor
        want = tensors[index]
        if (want.data.dtype, want.data.shape) != (tensor.data.dtype, tensor.data.shape):
            if self.related:
                self._compare((value.key, index), value.source_name, want, tensor._replace(lod=want.lod))
            return tensor
        self.seen[value.key] += 1
        comparison = self._compare((value.key, index), value.source_name, want, tensor._replace(lod=want.lod))
        if comparison.fault and not self.related:
            return tensor
        if (
            comparison.fault
            or comparison.exceeds_rounding
            or (comparison.error and any(_can_jump(op, value) for op in value.readers))
        ):
            # Continue with the original's value. Otherwise rounding errors would add up over a deep model, or change
            # the result of an op such as arg_max when two of its inputs are nearly equal.
            return tensor._replace(data=want.data)
        return tensor

    def check_output(self, name: str, want: Tensor, got: Tensor) -> float:
        self.seen[name] += 1
        return self._compare(name, f"output {name}", want, got).error

    def _compare(self, place: Place, name: str, want: Tensor, got: Tensor) -> Comparison:
        self.compared += 1
        comparison = compare(want, got)
        if comparison.fault and self.is_extreme:
            got = where_finite(want, got)
            comparison = compare(want, got)._replace(exceeds_rounding=True)
        if comparison.fault:
            self.differences[place] = Difference(want, got, f"{name} {comparison.fault}")
        return comparison

    def differences_reaching_outputs(self, original: Graph) -> dict[Place, Difference]:
        """The differences from which an output can be reached without passing through a float value that agrees.

        In unrelated models one name may mean two different things, so a difference alone proves nothing.
        """
        differing = {place if isinstance(place, str) else place[0] for place in self.differences}
        pending, reached = list(original.outputs), set(original.outputs)
        while pending:
            value = pending.pop()
            identity = value.name if value.is_output else value.key
            agrees = self.seen[identity] and identity not in differing
            if not (agrees and (value.type.dtype or "").startswith("float")):
                sources = {source for op in value.writers for source in op.reads} - reached
                reached |= sources
                pending += sources
        keys = {value.key for value in reached if not value.is_output}
        return {place: each for place, each in self.differences.items() if isinstance(place, str) or place[0] in keys}


def _is_variable(value: Value) -> bool:
    """Whether a value is state for more reason than that an opaque op names it."""
    return value.is_state and (value.persistable or not value.escapes or len(value.writers) > 1)


def _is_side_output(op: Op, value: Value) -> bool:
    info = lookup(op.type)
    return info is not None and any(value in op.outputs.get(slot, ()) for slot in info.side_outputs)


def _can_jump(op: Op, source: Value) -> bool:
    """Whether a rounding error in `source` can make a result of `op` jump, as any integer or boolean result can."""
    if op.is_a(DISCONTINUOUS, SELECTION):
        return True
    dtypes = [value.type.dtype or "" for value in op.writes if not _is_side_output(op, value)]
    return any(dtype.startswith(("int", "bool")) for dtype in dtypes) and needs_data(op, source)
