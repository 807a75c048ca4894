"""Times each op of a model on real Paddle."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import GraphoptError
from ..ir import Graph, Op, Value
from .attribution import Shape, Step, attribute, shape_at
from .paddle import Event, hang_limit
from .settings import JIT_LOAD
from .trial import Trial

PLAIN = "plain"
_REORDER = "reorder"
_UNTRACED_SHARE = 0.25  # Of the time for measuring, this much goes to whole calls.


class OpTime(NamedTuple):
    """An op as Paddle ran it, after its fusions."""

    type: str
    seconds: float  # In one call, over all its runs.
    runs: int  # More than one in a loop.
    kernel: str
    input_shapes: tuple[Shape | None, ...]  # Of the main op among `model_ops`. None where the data decides.
    output_shape: Shape  # On its first run.
    model_ops: tuple[
        str, ...
    ]  # The types of the model's ops that it stands for. Empty if none was found, as for a conversion.
    output: str | None  # The model's name for its result.
    source: str | None  # The line or layer that made it, or else the name of its weight.


def time_ops(trial: Trial, graph: Graph, seconds: float) -> tuple[float, list[OpTime]]:
    """The latency of a call that is not traced, and the ops in the order in which they ran."""
    if trial.setting == JIT_LOAD:
        raise GraphoptError(f"the setting {JIT_LOAD} uses no predictor, so its ops cannot be timed. Choose another.")
    logged = trial.run(trace="kernels", calls=2)  # The first call also reorders the weights.
    timeout = hang_limit(logged) + seconds
    timed = trial.run(trace="times", time_for=seconds * (1 - _UNTRACED_SHARE), timeout=timeout)
    whole = trial.run(time_for=seconds * _UNTRACED_SHARE, timeout=timeout)
    steps = attribute(graph, list(_with_kernels(timed.events, logged.events)), trial.input_shapes)
    return whole.call_seconds, [_describe(step, trial.input_shapes) for step in steps]


def _with_kernels(timed: Sequence[Event], logged: Sequence[Event]) -> Iterator[Event]:
    """Pairs the events of two processes type by type, as a loop may have run more often in one."""
    by_type: dict[str, deque[Event]] = defaultdict(deque)
    for event in logged:
        by_type[event.type].append(event)
    for event in timed:
        yield event._replace(kernels=by_type[event.type].popleft().kernels) if by_type[event.type] else event


def _describe(step: Step, input_shapes: Mapping[str, Shape]) -> OpTime:
    first, main = step.runs[0], step.main_op
    results = [value.name for value in step.ops[-1].writes if value.readers] if step.ops else []
    shapes = [event.shape for event in first if event.name in results] or [event.shape for event in first]
    return OpTime(
        type=step.type,
        seconds=sum(event.seconds for run in step.runs for event in run),
        runs=len(step.runs),
        kernel=_kernel([kernel for event in first for kernel in event.kernels]),
        input_shapes=tuple(shape_at(value, input_shapes) for value in _operands(main)) if main else (),
        output_shape=max(shapes, key=math.prod),
        model_ops=tuple(op.type for op in step.ops),
        output=results[0] if results else None,
        source=_source(main) if main else None,
    )


def _kernel(primitives: Sequence[tuple[str, str]]) -> str:
    """oneDNN's implementations, such as "jit:avx2", and whether it also copied a tensor or changed its layout."""
    names = [name for kind, name in primitives if kind != _REORDER]
    names += [kind for kind, _ in primitives if kind == _REORDER]
    return " + ".join(dict.fromkeys(names)) or PLAIN


def _operands(op: Op) -> list[Value]:
    """The tensors that an op reads, with its weights last."""
    return sorted((value for value in op.reads if value.kind == "tensor"), key=lambda value: value.is_weight)


def _source(op: Op) -> str | None:
    layer = str(op.attrs.get("op_namescope", "")).strip("/")
    return op.location or layer or next((value.name for value in op.reads if value.is_weight), None)
