"""Loads a model and infers its types, which every API function starts with."""

from ..formats.format import Model
from ..formats.source import Source
from ..options import Options
from ..pipeline import installed_passes, prepare


def load(source: Source, options: Options | None = None) -> Model:
    installed_passes()  # Plugins register their ops when they are imported.
    return Model(prepare(source.load(), options or Options()), source.format)
