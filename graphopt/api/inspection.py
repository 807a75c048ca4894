"""Describes one model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..formats.source import PathOrBytes, Source
from ..options import Options
from ..report.inspection import Inspection
from ..report.model import Snapshot
from .loading import load


def inspect(
    model: PathOrBytes, params: PathOrBytes | None = None, *, input_shapes: Mapping[str, Sequence[int]] | None = None
) -> Inspection:
    """Read a model and describe it. `input_shapes` are the sizes to estimate its memory at."""
    source = Source(model, params)
    loaded = load(source, Options(input_shapes=input_shapes or {}))
    sought = None if loaded.graph.has_weights else source.weights_sought
    return Inspection(
        source.name, loaded.graph, loaded.stored_values(), Snapshot.of(loaded, len(source.program)), sought
    )
