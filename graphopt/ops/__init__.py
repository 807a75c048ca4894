"""What is known of each op. Importing a family registers its ops."""

from . import (  # noqa: F401
    activation,
    arrays,
    boxes,
    control,
    conv,
    creation,
    decoding,
    elementwise,
    gradients,
    indexing,
    interpolate,
    joining,
    loss,
    matmul,
    norm,
    padding,
    permute,
    pool,
    quantization,
    recurrent,
    reduce,
    reshape,
    rnn,
    sampling,
    sequence,
    slicing,
    suppression,
    tiling,
    traits,
    unary,
)
from .accessors import (
    attr,
    axis_of,
    has_overrides,
    is_identity,
    is_loop,
    is_pure,
    main_input,
    may_alias,
    needs_data,
    overriding,
    result,
    unknown_attribute,
)
from .attributes import BOOKKEEPING, DEBUG
from .common import like, replace_axis
from .context import ExecutionContext, OpContext, ShapeContext, UnsupportedError
from .creation import fill_value
from .elementwise import aligned_shapes, broadcast_axis
from .layout import is_channels_last
from .matmul import factor_slots, product_scales, transposes
from .norm import uses_running_statistics
from .padding import pad_borders
from .registry import OpInfo, describe, get, gradient_inplace, info_of, lookup, register, registered, single_inplace
from .slicing import TO_THE_END
from .traits import Trait
from .unary import dropout_factor, marks_output, scale_and_shift
from .window import explicit_paddings

__all__ = [
    "BOOKKEEPING", "DEBUG", "TO_THE_END", "ExecutionContext", "OpContext", "OpInfo", "ShapeContext", "Trait",
    "UnsupportedError", "aligned_shapes", "attr", "axis_of", "broadcast_axis", "describe", "dropout_factor",
    "explicit_paddings", "factor_slots", "fill_value", "get", "gradient_inplace", "has_overrides", "info_of",
    "is_channels_last", "is_identity", "is_loop", "is_pure", "like", "lookup", "main_input", "marks_output",
    "may_alias", "needs_data", "overriding", "pad_borders", "product_scales", "register", "registered", "replace_axis",
    "result", "scale_and_shift", "single_inplace", "traits", "transposes", "unknown_attribute",
    "uses_running_statistics",
]  # fmt: skip
