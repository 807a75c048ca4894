"""Loads a model and infers its types, which every API function starts with."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..analysis.damage import find_damage
from ..errors import GraphoptError, MissingSlotError
from ..formats.foreign import EXPORT_AGAIN
from ..formats.format import Model
from ..formats.source import Source
from ..ir import Graph
from ..options import Options
from ..pipeline import installed_passes, prepare


def load(source: Source, options: Options | None = None) -> Model:
    installed_passes()  # Plugins register their ops when they are imported.
    graph = source.load()
    try:
        return Model(prepare(graph, options or Options()), source.format)
    except GraphoptError:
        raise
    except Exception as error:
        _raise_if_damaged(source, graph, error)
        raise


@contextmanager
def blaming_damage(source: Source) -> Iterator[None]:
    """If a pass fails and the input has an op that cannot run, report the file and not the pass."""
    try:
        yield
    except Exception as error:
        _raise_if_damaged(source, load(source).graph, error)
        raise


def _raise_if_damaged(source: Source, graph: Graph, error: Exception) -> None:
    if fault := error.fault if isinstance(error, MissingSlotError) else find_damage(graph):
        raise GraphoptError(f"{source.name} is damaged: {fault}. {EXPORT_AGAIN}") from error
