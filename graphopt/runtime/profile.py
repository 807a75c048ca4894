"""Times each op of a model on real Paddle."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from ..errors import GraphoptError
from ..ir import Op, Value
from .attribution import Shape, Step, attribute, shape_at, type_of
from .paddle import Event, PaddleFailure, RaceRun
from .trial import Trial
from .workload import shapes_of

PLAIN = "plain"
_REORDER = "reorder"


class OpTime(NamedTuple):
    """An op as Paddle ran it, after its fusions."""

    type: str
    seconds: float  # In one call, over all its runs.
    runs: int  # More than one in a loop.
    kernel: str
    input_shapes: tuple[Shape | None, ...]  # Of the main op among `model_ops`. None where the data decides.
    output_shape: Shape  # On its first run.
    model_ops: tuple[str, ...]  # The types of the model's ops that it stands for. Empty for one that Paddle added.
    output: str | None  # The model's name for its result.
    source: str | None  # The line or layer that made it, or else the name of its weight.


def time_ops(trial: Trial, run: RaceRun) -> list[OpTime]:
    """The ops of a traced race, in the order in which they ran. With several calls, each has its mean time."""
    (entrant,), calls = trial.entrants, trial.workload.calls
    # The first call also reorders the weights.
    job = trial.job(entrant)._replace(calls=[calls[0]] * 2, logs_kernels=True)
    (logged,) = trial.paddle.run_all([job])
    if isinstance(logged, PaddleFailure) or not run.events:
        raise GraphoptError(f"{trial.paddle.name} runs {entrant.name}, but fails to trace it. Try another --setting.")
    ops: dict[tuple[str, str | None, int], OpTime] = {}
    for shapes, events in zip(map(shapes_of, calls), run.events):
        seen: Counter[tuple[str, str | None]] = Counter()
        for step in attribute(entrant.files.graph, list(_with_kernels(events, logged.events)), shapes):
            op = _describe(step, shapes)
            seen[op.type, op.output] += 1
            key = op.type, op.output, seen[op.type, op.output]
            known = ops.get(key, op._replace(seconds=0.0))
            ops[key] = known._replace(seconds=known.seconds + op.seconds / len(calls))
    return list(ops.values())


def seconds_by_type(run: RaceRun) -> dict[str, float]:
    """The time of a call in each type of op that Paddle ran, slowest first."""
    seconds: dict[str, float] = defaultdict(float)
    for event in chain.from_iterable(run.events):
        seconds[type_of(event)] += event.seconds / len(run.events)
    return dict(sorted(seconds.items(), key=lambda item: -item[1]))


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
