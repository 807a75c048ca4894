"""Whether a tensor is large enough for a faster kernel to pay, and whether it can be empty."""

from collections.abc import Callable

from graphopt.ir import Dim, Op, Value
from graphopt.ops import traits
from graphopt.rewrite import Rewriter, Sizes, require

FEWEST_ELEMENTS = 1024  # A slow kernel takes 10 to 80 ns for each, and calling a oneDNN kernel about 10 us.


def is_large(value: Value, rewrite: Rewriter, elements: int) -> bool:
    """Whether `value` is a dense float32 tensor that typically has at least so many elements."""
    is_dense = value.type.dtype == "float32" and not value.type.lod
    return is_dense and Sizes(rewrite.graph, rewrite.options.batch_size).nbytes(value) >= 4 * elements


def typical(dim: Dim, rewrite: Rewriter) -> int:
    return Sizes(rewrite.graph, rewrite.options.batch_size).of_dim(dim)


def is_convolution(op: Op) -> bool:
    return op.type in traits.CONVOLUTION


def require_batch(value: Value, refuses_empty: Callable[[Op], bool] = is_convolution) -> None:
    """Many fast kernels refuse an empty batch. They may be used where the program has an op that refuses it already."""
    batch = value.type.dims[0]
    if isinstance(batch, int):
        require(batch, "the batch is empty")
        return
    results = (op.writes[0].type.shape for op in value.block.graph.root.ops if refuses_empty(op))
    factors = (batch // shape[0] for shape in results if shape and shape[0] != 0)
    is_filled = any(isinstance(factor, int) and factor > 0 for factor in factors)
    require(is_filled, "the batch may be empty, which the faster kernel refuses")
