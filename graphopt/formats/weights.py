"""Paddle's weight records. They are read through memory maps and written in chunks, so large models fit in memory."""

import math
import mmap
import struct
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import numpy as np
from google.protobuf.message import DecodeError

from ..errors import GraphoptError
from ..ir import DTYPE_CODES, DTYPES, Array, Value, Weight
from ..ir.types import storage_dtype
from . import limits
from . import program_desc_pb2 as wire

_SMALLEST_MAPPED = 1 << 20  # Each map holds a file descriptor, and a model may have thousands of small files.
_SMALLEST_SPILLED = 1 << 24  # A computed weight of this many bytes moves to a temporary file.
_WRITE_CHUNK = 1 << 26
Buffer = bytes | mmap.mmap


class WeightError(GraphoptError):
    """A weight file does not fit the program. `Source` adds the file's name and the remedy to the message."""


def map_file(path: Path) -> Buffer:
    with path.open("rb") as file:
        if path.stat().st_size < _SMALLEST_MAPPED:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def derived_weight(data: Array) -> Weight:
    """Wrap computed data as a read-only weight. A large one moves to a mapped temporary file, to save memory."""
    data = np.asarray(data, order="C").view()
    if data.nbytes >= _SMALLEST_SPILLED:
        with tempfile.TemporaryFile() as file:
            data.tofile(file)
            data = np.memmap(file, data.dtype, "r", shape=data.shape).view(np.ndarray)
    data.flags.writeable = False
    return Weight(data)


def read_records(buffer: Buffer, values: list[Value]) -> None:
    """Give each of `values` its weight, from a file that holds exactly their records."""
    offset = 0
    for value in values:
        try:
            offset = _read_record(buffer, offset, value)
        except (struct.error, OverflowError):
            raise WeightError(f"it ends before weight {value.name}") from None
    if offset != len(buffer):
        raise WeightError(f"it holds {len(buffer) - offset} bytes more than the program's weights")


def write_records(file: BinaryIO, values: Iterable[Value]) -> None:
    for value in values:
        write_record(file, value)


def write_record(file: BinaryIO, value: Value) -> None:
    assert value.weight is not None
    file.write(_header(value))
    data = np.ascontiguousarray(value.weight.data).reshape(-1).view(np.uint8)
    for start in range(0, data.size, _WRITE_CHUNK):
        file.write(data[start : start + _WRITE_CHUNK].data)


def stored_size(value: Value) -> int:
    """The bytes in a weight's record. If the weights are absent, the bytes of data that the program declares."""
    if value.weight:
        return len(_header(value)) + value.weight.data.nbytes
    return abs(int(value.declared.nbytes)) if value.declared else 0


def _header(value: Value) -> bytes:
    assert value.weight is not None
    data, header = value.weight
    if header is not None:
        return header
    desc = wire.TensorDesc(data_type=DTYPE_CODES[data.dtype.name], dims=data.shape).SerializeToString()
    return struct.pack("<IQIi", 0, 0, 0, len(desc)) + desc


def _read_record(buffer: Buffer, start: int, value: Value) -> int:
    if value.kind != "tensor" or value.declared is None:
        raise WeightError(f"weight {value.name} is not a dense tensor, and only those can be read")
    no_record = WeightError(f"it has no weight record where {value.name} should be")
    version, levels = struct.unpack_from("<IQ", buffer, start)
    if version or levels > limits.RANK:
        raise no_record
    offset = start + 12
    for _ in range(levels):
        offset += 8 + struct.unpack_from("<Q", buffer, offset)[0]
    version, desc_size = struct.unpack_from("<Ii", buffer, offset)
    if version or not 0 < desc_size < 1024:
        raise no_record
    try:
        desc = wire.TensorDesc.FromString(struct.unpack_from(f"{desc_size}s", buffer, offset + 8)[0])
    except DecodeError:
        raise no_record from None
    offset += 8 + desc_size
    dtype, shape = DTYPES.get(desc.data_type), tuple(desc.dims)
    if dtype is None or len(shape) > limits.RANK or not all(0 <= size <= limits.TENSOR_BYTES for size in shape):
        raise no_record
    if not _fits(value, dtype, shape):
        raise WeightError(f"it holds {dtype}{list(shape)} where the program has {value.name}: {value.declared}")
    storage, count = storage_dtype(dtype), math.prod(shape)
    end: int = offset + count * storage.itemsize
    if end > len(buffer):
        raise WeightError(f"it ends in the middle of weight {value.name}")
    value.weight = Weight(np.frombuffer(buffer, storage, count, offset).reshape(shape), buffer[start:offset])
    if dtype != value.declared.dtype:  # These are codes and not the declared numbers, so no rule may read them.
        value.is_state = value.escapes = True
    return end


def _fits(value: Value, dtype: str, shape: tuple[int, ...]) -> bool:
    assert value.declared is not None
    declared = value.declared.dims
    # Paddle's quantizer stores int8 and leaves the declaration as it was.
    if value.declared.dtype != dtype and not (dtype == "int8" and "float" in (value.declared.dtype or "")):
        return False
    if -1 in declared or (not declared and value.writers):  # State whose size is known only once it has run.
        return True
    return [size for size in declared if size != 1] == [size for size in shape if size != 1]
