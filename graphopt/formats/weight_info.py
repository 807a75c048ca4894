"""`NAME.pdiparams.info`, the pickled list of weights that `paddle.jit.load` reads. It is never unpickled here."""

import pickle
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

from ..ir import Graph, Value
from ..ops.traits import ACTIVATION, ARITHMETIC, FILL

_DIFFERENTIABLE = (ACTIVATION, ARITHMETIC, FILL, "scale", "assign")


def info_path(params: Path) -> Path:
    return params.with_name(params.name + ".info")


def write_info(file: BinaryIO, values: Iterable[Value]) -> None:
    """Describe each weight as a frozen parameter, so that Paddle never looks for the gradient of an op."""
    info = {value.name: {"structured_name": value.name, "stop_gradient": True, "trainable": False} for value in values}
    pickle.dump(info, file, protocol=2)


def needs_info(graph: Graph) -> bool:
    """Without the file, Paddle builds a backward pass on load. That fails on some ops that rewrites add."""
    return any(op.origin is None and not op.is_a(*_DIFFERENTIABLE) for op in graph.ops())


def reuse_listed_names(graph: Graph, stored: Sequence[Value], listed: Sequence[str]) -> None:
    """Give new weights the names of removed ones, as far as those last. `listed` are the input's weights.

    `paddle.jit.load("net")` takes a `net.opt` beside it for a further method, and raises unless the original's file
    lists all the weights of that too.
    """
    free = dict.fromkeys(sorted(set(listed) - {value.name for value in graph.values()}))
    listed_names = set(listed)
    new = [value for value in stored if value.name not in listed_names and value.is_weight and not value.is_output]
    for value in new:  # First those whose name was made from a free one.
        if (name := value.name.rpartition(".")[0]) in free:
            value.name = name
            del free[name]
    for value, name in zip([value for value in new if value.name not in listed_names], free):
        value.name = name
