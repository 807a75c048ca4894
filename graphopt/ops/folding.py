"""Which kernels may compute a constant that goes into a model.

The same kernel folds and then verifies, so a difference from Paddle would go unnoticed. A built-in op is therefore
listed here only with the inputs on which tests/fold_cases.py holds it equal to Paddle's.
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..ir import Array
from .registry import get

Domain = Callable[[Sequence[Array], Sequence[Array]], bool]  # Of an op's inputs, and what our kernel makes of them.
_COMPUTABLE = ("bool", "int32", "int64", "float32", "float64")


def _anything(inputs: Sequence[Array], results: Sequence[Array]) -> bool:
    return True


def _usual_dtypes(inputs: Sequence[Array], results: Sequence[Array]) -> bool:
    """Paddle rounds to float16 in its own way, and its small integers overflow."""
    return all(data.dtype.name in _COMPUTABLE for data in (*inputs, *results))


def _finite(inputs: Sequence[Array], results: Sequence[Array]) -> bool:
    """What becomes of a NaN depends on the order of comparisons, and on the kernel that Paddle picks."""
    return _usual_dtypes(inputs, results) and all(np.isfinite(data).all() for data in (*inputs, *results))


def _finite_floats(inputs: Sequence[Array], results: Sequence[Array]) -> bool:
    return _finite(inputs, results) and all(data.dtype.kind == "f" for data in results)


def _convertible(inputs: Sequence[Array], results: Sequence[Array]) -> bool:
    """C++ does not define the integer that a NaN, or a float out of range, becomes."""
    (x,), (y,) = inputs, results
    if x.dtype.kind == "f" and y.dtype.kind == "i" and not (np.abs(x.astype("float64")) < np.iinfo(y.dtype).max).all():
        return False
    return x.dtype.kind != "c" and y.dtype.name in _COMPUTABLE


_GROUPS: dict[Domain, str] = {
    _anything: """
        assign shape reshape reshape2 squeeze squeeze2 unsqueeze unsqueeze2 flatten flatten2 flatten_contiguous_range
        transpose transpose2 flip reverse concat stack split unstack unbind slice gather index_select
        gather_nd lookup_table lookup_table_v2 expand expand_v2 expand_as_v2 tile tril_triu where
    """,
    _usual_dtypes: """
        fill_constant fill_constant_batch_size_like fill_any_like fill_zeros_like assign_value one_hot_v2 pad
        elementwise_add elementwise_sub elementwise_mul elementwise_div scale sum increment abs square floor ceil
        less_than less_equal greater_than greater_equal logical_and logical_or logical_xor logical_not
    """,
    _finite: """
        range set_value equal not_equal elementwise_max elementwise_min elementwise_floordiv elementwise_mod clip relu
        sign cumsum arg_max arg_min reduce_sum reduce_prod reduce_max reduce_min reduce_all reduce_any
    """,
    _finite_floats: """
        sqrt rsqrt reciprocal exp log sin cos tanh sigmoid softmax pow elementwise_pow mean reduce_mean
        matmul matmul_v2 mul
    """,
    _convertible: "cast",
}
FOLDABLE = {type: domain for domain, types in _GROUPS.items() for type in types.split()}


def folding_domain(type: str) -> Domain | None:
    """Where an op's kernel may fold. A plugin vouches for its own."""
    is_built_in = getattr(get(type).kernel, "__module__", "").startswith(f"{__package__}.")
    return FOLDABLE.get(type) if is_built_in else _anything
