"""Replaces ops that Paddle runs on a slow CPU kernel with equivalent ops that have a fast one."""

from graphopt.pipeline import Pass

from .broadcasts import expand_operand
from .norms import norm_as_affine_channel
from .padding import pad_before_wide_window, pad_by_slices
from .pointwise import power_as_product, silu_as_swish
from .products import transpose_stored_matrix
from .reductions import channel_sum_as_convolution, mean_as_pool, reduce_in_plain_layout, spell_out_softmax

FAST_KERNELS = Pass(
    "fast-kernels",
    "Replace ops that are slow on a CPU",
    rules=(
        power_as_product,
        silu_as_swish,
        mean_as_pool,
        channel_sum_as_convolution,
        reduce_in_plain_layout,
        spell_out_softmax,
        expand_operand,
        norm_as_affine_channel,
        pad_by_slices,
        pad_before_wide_window,
        transpose_stored_matrix,
    ),
    targets=("cpu", "paddleocr"),
)
