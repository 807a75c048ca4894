"""Sets a model up to be measured on real Paddle, and words its failures for the user."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..analysis.sizes import Sizes
from ..errors import GraphoptError
from ..formats.format import Model
from ..formats.output import write_for_predictor
from ..formats.pir import PIR
from ..ir import Graph
from .paddle import Paddle, PaddleFailure, PaddleRun, hang_limit
from .samples import Call, CallSizes, Sampling, check_sampling, make_call
from .settings import SETTINGS


@dataclass(frozen=True)
class Trial:
    """One model, one setting and one input."""

    paddle: Paddle
    name: str
    files: list[Path]
    setting: str
    call: Call

    @property
    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: tensor.data.shape for name, tensor in self.call.items()}

    def run(self, calls: int = 1, **options: Any) -> PaddleRun:
        """Run in a new process, with the options of a `Job`."""
        try:
            return self.paddle.run(self.files, self.setting, [self.call] * calls, **options)
        except PaddleFailure as failure:
            raise GraphoptError(
                f"at the input sizes {self.input_shapes}, {self.name} {failure}. "
                "Give others with --input-shape or --batch-size."
            ) from None


@contextmanager
def open_trial(paddle: Paddle, name: str, model: Model, setting: str, call: Call) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory(prefix="graphopt-") as folder:
        trial = Trial(paddle, name, write_for_predictor(model, Path(folder, "model")), setting, call)
        if model.format is PIR or SETTINGS[setting].needs_paddle_3:
            _require_runnable(trial)
        yield trial


def _require_runnable(trial: Trial) -> None:
    """The new IR raises or hangs on many of Paddle's own exports. A run without its passes tells how long to wait."""
    reference = replace(trial, setting="reference").run()
    try:
        trial.paddle.run(trial.files, trial.setting, [trial.call], timeout=hang_limit(reference))
    except PaddleFailure as failure:
        plainer = "reference" if trial.setting == "no-onednn" else "no-onednn or reference"
        raise GraphoptError(
            f"on {trial.paddle.name} {SETTINGS[trial.setting].description}, {trial.name} {failure}. "
            f"Choose another --setting, such as {plainer}."
        ) from None


def require_measurable(paddle: Paddle, name: str, model: Model, setting: str) -> None:
    if setting not in SETTINGS:
        raise GraphoptError(f"there is no setting {setting}. Choose from {', '.join(SETTINGS)}.")
    if not (model.graph.has_weights and model.graph.fetches):
        raise GraphoptError(f"{name} has no weights or no fetch ops, so Paddle cannot run it. Give a whole model.")
    if not paddle.has(setting):
        raise GraphoptError(f"the setting {setting} needs Paddle 3. Name an interpreter that has it with --python.")
    if not paddle.reads(model.format):
        raise GraphoptError(f"{paddle.name} cannot load {name}, which is JSON. Name a Paddle 3 with --python.")


def typical_call(graph: Graph, sampling: Sampling) -> Call:
    """A call at the sizes that the memory estimate assumes, except where the user gives others."""
    check_sampling(graph, sampling)
    typical: Mapping[str, tuple[int, ...]] = Sizes(graph, sampling.batch_size).input_shapes
    shapes = {
        name: [given if given > 0 else size for size, given in zip(shape, sampling.shapes.get(name, shape))]
        for name, shape in typical.items()
    }
    # For a LoD input, sequences of length 1 do not add up to the given rows, so `make_call` splits the rows evenly.
    return make_call(graph, CallSizes(sampling.batch_size or 1, (1, 1)), replace(sampling, shapes=shapes))
