"""Limits on input, each far above any real model."""

import math

from ..ir.types import TensorType, storage_dtype
from .format import MalformedError

PROGRAM_BYTES = 2**31 - 1  # Protobuf's own limit.
OPS = 2_000_000
BLOCKS = 100_000
BLOCK_DEPTH = 64
RANK = 32
TENSOR_BYTES = 2**40


def check_size(type: TensorType, subject: str) -> None:
    """Raise if a declared type is beyond the limits. `subject` names its owner, for the message."""
    dims = [int(size) for size in type.dims]
    if len(dims) > RANK:
        raise MalformedError(f"{subject} has over {RANK} dims")
    if math.prod(size for size in dims if size >= 0) * storage_dtype(type.dtype or "uint8").itemsize > TENSOR_BYTES:
        raise MalformedError(f"{subject} claims the shape {dims}, which is over 1 TiB")
