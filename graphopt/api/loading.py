"""Reads a model for any job."""

from ..formats.format import Model
from ..formats.source import Source
from ..options import Options
from ..pipeline import installed_passes, prepare


def load(source: Source, options: Options | None = None) -> Model:
    installed_passes()  # Plugins describe their ops as they are imported.
    return Model(prepare(source.load(), options or Options()), source.format)
