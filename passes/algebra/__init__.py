"""Rewrites that compute the same with less work, or on a faster kernel."""

from graphopt.pipeline import Pass

from .attention import split_packed_heads
from .gating import factor_gate
from .layout import fold_pad_into_convolution, merge_reshapes, merge_transposes, transpose_without_squeezing
from .linear_maps import merge_consecutive_linears, merge_parallel_linears, merge_sibling_convolutions
from .upsampling import convolve_before_upsampling, merge_transposed_convolutions, repeat_pixels

ALGEBRA = Pass(
    "algebra",
    "Merge linear ops, transposes, reshapes and pads, and convolve before upsampling",
    rules=(
        merge_transposes,
        merge_reshapes,
        split_packed_heads,
        transpose_without_squeezing,
        fold_pad_into_convolution,
        factor_gate,
        merge_consecutive_linears,
        merge_parallel_linears,
        merge_sibling_convolutions,
        repeat_pixels,
        convolve_before_upsampling,
        merge_transposed_convolutions,
    ),
)
