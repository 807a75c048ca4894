"""The intermediate representation."""

from .check import check_structure
from .declarations import common_dims, declaration
from .dims import (
    Dim,
    Expr,
    Shape,
    UndecidableError,
    evaluate,
    is_nonnegative,
    product,
    symbols,
    unknown_dim,
    unknown_int,
)
from .facts import graphs_unchanged, remembered
from .graph import EMPTY, Block, Graph, Op, OpKind, Slots, Value, Weight
from .ssa import split_state
from .types import DTYPE_CODES, DTYPES, Array, Lod, Tensor, TensorType

__all__ = [
    "DTYPES", "DTYPE_CODES", "EMPTY", "Array", "Block", "Dim", "Expr", "Graph", "Lod", "Op", "OpKind", "Shape", "Slots",
    "Tensor", "TensorType", "UndecidableError", "Value", "Weight", "check_structure", "common_dims", "declaration",
    "evaluate", "graphs_unchanged", "is_nonnegative", "product", "remembered", "split_state", "symbols", "unknown_dim",
    "unknown_int",
]  # fmt: skip
