"""Writes a model to a scratch folder for Paddle to load, without the safeguards of `Destination`."""

from functools import partial
from pathlib import Path

from ...ir import Graph
from ..format import Format, Model
from ..layout import PARAMS_SUFFIX
from ..os_errors import reporting_os_errors
from ..pir import PIR
from ..registry import DEFAULT_FORMAT
from ..weight_info import info_path, write_info
from ..weights import write_records
from .staging import write_file

_REMEDY = "Free some space, or set TMPDIR."


def write_combined(graph: Graph, prefix: Path, format: Format = DEFAULT_FORMAT) -> list[Path]:
    """Write a program and one file of weights, named as `paddle.jit.save` names them. Returns the two paths."""
    program, params = (prefix.with_name(prefix.name + suffix) for suffix in (format.suffix, PARAMS_SUFFIX))
    with reporting_os_errors(_REMEDY, prefix.parent):
        write_file(program, lambda file: file.write(format.encode(graph)))
        write_file(params, partial(write_records, values=format.stored_values(graph)))
    return [program, params]


def write_for_jit_load(model: Model, prefix: Path, with_info: bool) -> Path:
    """Write a model, and return the argument for `paddle.jit.load`."""
    _, params = write_combined(model.graph, prefix, model.format)
    with reporting_os_errors(_REMEDY, prefix.parent):
        if not model.stored_values():
            params.unlink()  # Paddle refuses an empty one.
        elif with_info:
            write_file(info_path(params), partial(write_info, values=model.stored_values()))
    return prefix


def write_for_predictor(model: Model, prefix: Path, with_info: bool = False) -> list[Path]:
    """Write a model, and return the arguments for `paddle.inference.Config`."""
    if model.stored_values() or model.format is PIR:
        write_for_jit_load(model, prefix, with_info)
        return [prefix.with_name(prefix.name + suffix) for suffix in (model.format.suffix, PARAMS_SUFFIX)]
    # Paddle 2.6 loads a ProgramDesc that has no weights only from a folder.
    with reporting_os_errors(_REMEDY, prefix):
        write_file(prefix / model.format.folder_program, lambda file: file.write(model.encode()))
    return [prefix]
