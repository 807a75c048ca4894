"""Estimates how far rounding alone can move a model's values, so that such a difference is not taken for a fault.

A model can amplify rounding without limit: a softmax of large logits, a near tie, the mean of a normalized tensor.
So the original is run again with a little noise on each result that was rounded, and what moves is in doubt.
Inputs and weights get no noise. They are exact, and a rewrite that loses their precision is at fault.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set

import numpy as np

from ..ir import Array, Graph, Op, Tensor, Value
from ..ops.traits import BINARY, POINTWISE
from .compare import Difference, agreeing
from .executor import ExecutionError, Executor
from .samples import Call

# An output's name, or an inner value's key with the number of times that it was written before in the call.
Place = str | tuple[tuple[str, int] | None, int]

_NOISE = 1e-5  # Relative. Far above one rounding, as kernels sum many terms, and far below the tolerance.
_MARGIN = 4
_TRIALS = 8
_EXACT_BITS = (1 << 14) - 1  # A float32 whose last bits are all zero, such as 1 or 0.5, was hardly rounded.


def beyond_rounding(
    graph: Graph, calls: Sequence[Call], differences: Mapping[Place, Difference], *, if_unknown: bool = True
) -> list[Place]:
    """Where the differences on the last of `calls` are more than the rounding in `graph` explains.

    `if_unknown` says whether to count a difference in a value that the executor cannot compute.
    """
    if not differences:
        return []
    if not any(value.persistable and value.is_state and value.kind == "tensor" for value in graph.values()):
        calls = calls[-1:]
    clean = _run(graph, calls, differences.keys(), None)
    doubts = {place: np.zeros(tensor.data.shape) for place, tensor in clean.items()}
    remaining = [place for place in differences if if_unknown or place in clean]
    for trial in range(_TRIALS):
        if not any(place in clean for place in remaining):
            break
        for place, noisy in _run(graph, calls, clean.keys() & remaining, trial).items():
            doubts[place] = np.maximum(doubts[place], _movement(clean[place].data, noisy.data))
            if noisy.data.shape != clean[place].data.shape or _explains(doubts[place], differences[place]):
                remaining.remove(place)
    return remaining


def _movement(clean: Array, noisy: Array) -> Array:
    """How far each element moved. One that moved past the tolerance puts the whole tensor in that much doubt."""
    if clean.shape != noisy.shape:
        return np.array(np.inf)
    if clean.dtype.kind not in "fc":
        return np.where(clean != noisy, np.inf, 0)
    with np.errstate(all="ignore"):
        moved = np.where((clean == noisy) | (np.isnan(clean) & np.isnan(noisy)), 0, np.abs(noisy - clean))
    moved = np.where(np.isnan(moved), np.inf, moved)
    return np.asarray(np.maximum(moved, np.max(moved, where=~agreeing(clean, noisy), initial=0)))


def _explains(doubt: Array, difference: Difference) -> bool:
    want, got = difference.want.data, difference.got.data
    same_form = want.dtype == got.dtype and want.shape == got.shape == doubt.shape
    if not same_form or agreeing(want, got).all():  # Only the LoD differs, then.
        return False
    return bool((agreeing(want, got, _MARGIN * doubt) | np.isinf(doubt)).all())


def _run(graph: Graph, calls: Sequence[Call], places: Set[Place], trial: int | None) -> dict[Place, Tensor]:
    """The tensors at `places` on the last call. Each odd trial mirrors the one before, so a tie tips both ways."""
    random, sign = np.random.default_rng((trial or 0) // 2), (-1) ** (trial or 0)
    executor = Executor(graph)
    found: dict[Place, Tensor] = {}
    writes: Counter[object] = Counter()

    def observe(op: Op, value: Value, tensor: Tensor) -> Tensor:
        data = tensor.data
        if trial is not None and data.dtype.kind == "f" and op.type != "feed" and not _is_copy(data, executor, op):
            tensor = tensor._replace(data=_with_noise(op, data, sign * random.uniform(-1, 1, data.shape)))
        if (place := (value.key, writes[value.key])) in places:
            found[place] = tensor
        writes[value.key] += 1
        return tensor

    try:
        for call in calls:
            writes.clear()
            outputs = executor.run(call, observe)
    except ExecutionError:
        return {}
    return found | {name: tensor for name, tensor in outputs.items() if name in places}


def _is_copy(data: Array, executor: Executor, op: Op) -> bool:
    """Whether an op only moved or selected elements, to judge by a few of its result's."""
    sample = data.flat[:: data.size // 7 + 1]
    operands = list(_float_operands(executor, op))
    return not operands or bool(np.any([np.isin(sample, operand) for operand in operands], axis=0).all())


def _float_operands(executor: Executor, op: Op) -> Iterator[Array]:
    for value in op.reads:
        if (tensor := executor.peek(value)) is not None and tensor.data.dtype.kind == "f":
            yield tensor.data


def _with_noise(op: Op, data: Array, noise: Array) -> Array:
    size = np.abs(data)
    if not op.is_a(POINTWISE, BINARY) and data.size:
        size = size + np.median(size)  # The error of a sum follows the size of its terms, even where they cancel.
    is_rounded = (data.astype(np.float32).view(np.uint32) & _EXACT_BITS != 0) & np.isfinite(size)
    relative = max(_NOISE, 2 * float(np.finfo(data.dtype).eps))
    return np.where(is_rounded, data + relative * size * noise, data).astype(data.dtype)
