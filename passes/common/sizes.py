"""Whether a tensor is large enough for a faster kernel to pay, and whether it can be empty."""

from collections.abc import Callable

from graphopt.ir import Dim, Op, Value
from graphopt.rewrite import Rewriter, Sizes, require

from .batches import is_convolution, may_be_empty

FEWEST_ELEMENTS = 1024  # A slow kernel takes 10 to 80 ns for each, and calling a oneDNN kernel about 10 us.


def is_large(value: Value, rewrite: Rewriter, elements: int) -> bool:
    """Whether `value` is a dense float32 tensor that typically has at least so many elements."""
    is_dense = value.type.dtype == "float32" and not value.type.lod
    return is_dense and Sizes(rewrite.graph, rewrite.options.batch_size).nbytes(value) >= 4 * elements


def typical(dim: Dim, rewrite: Rewriter) -> int:
    return Sizes(rewrite.graph, rewrite.options.batch_size).of_dim(dim)


def require_batch(value: Value, refuses_empty: Callable[[Op], bool] = is_convolution) -> None:
    is_filled = not may_be_empty(value.type.dims[0], value.block.graph, refuses_empty)
    require(is_filled, "the batch may be empty, which the faster kernel refuses")
