"""Writes a model to a scratch folder, for Paddle to load."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..formats.format import Model
from ..formats.output import write_for_predictor
from ..formats.source import Source
from ..formats.weights import stored_size
from ..ir import Graph


class Files(NamedTuple):
    """A model as Paddle loads it."""

    paths: list[Path]
    graph: Graph
    weight_bytes: int

    @staticmethod
    def write(model: Model, prefix: Path, with_info: bool, program: bytes | None = None) -> "Files":
        """`program` is the user's own file, so that a fault in reading or writing it cannot hide on both sides.

        The `.pdiparams.info` is always written anew, since Paddle would unpickle the user's.
        """
        paths = write_for_predictor(model, prefix, with_info)
        if program is not None:
            (paths[0] / model.format.folder_program if paths[0].is_dir() else paths[0]).write_bytes(program)
        return Files(paths, model.graph, sum(map(stored_size, model.stored_values())))

    @staticmethod
    def original(source: Source, model: Model, prefix: Path) -> "Files":
        """The user's own program, unless --outputs asks for a variable that it does not fetch."""
        fetched = {value.name for value in source.format.decode(source.program).fetches}
        is_enough = all(value.name in fetched for value in model.graph.outputs)
        return Files.write(model, prefix, source.info_file is not None, source.program if is_enough else None)


@contextmanager
def scratch_prefix() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="graphopt-") as folder:
        yield Path(folder, "model")
