"""Reads the inputs that a user gives to verify with."""

import zipfile
import zlib
from pathlib import Path

import numpy as np

from ..errors import GraphoptError
from ..ir import Array
from .os_errors import reporting_os_errors


def read_arrays(path: Path) -> dict[str, Array]:
    try:
        with reporting_os_errors(), path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        arrays = {}
    if not arrays or not all(isinstance(data, np.ndarray) and data.dtype.kind in "biufc" for data in arrays.values()):
        raise GraphoptError(f"{path} is not an .npz file of numbers. Write it with numpy.savez(file, NAME=array).")
    return arrays
