"""Rewrites that compute the same with less work, or on a faster kernel."""

from graphopt.pipeline import Pass

from .activations import recognize_activation
from .attention import split_packed_heads
from .gating import factor_gate
from .layer_norms import recognize_layer_norm
from .layout import fold_pad_into_convolution, merge_reshapes, merge_transposes, transpose_without_squeezing
from .linear_maps import merge_consecutive_linears, merge_parallel_linears
from .phases import join_phases
from .shuffles import read_unshuffled_channels, write_shuffled_channels
from .siblings import compute_parts_apart, merge_joined_layers, merge_sibling_convolutions
from .unit_axes import convolve_along_width, keep_unit_axis, squeeze_after_epilogue
from .upsampling import (
    convolve_before_upsampling,
    merge_transposed_convolutions,
    repeat_pixels,
    shuffle_as_transposed_convolution,
)

ALGEBRA = Pass(
    "algebra",
    "Merge or reorder ops to do less arithmetic",
    rules=(
        recognize_activation,
        recognize_layer_norm,
        keep_unit_axis,
        squeeze_after_epilogue,
        convolve_along_width,
        read_unshuffled_channels,
        write_shuffled_channels,
        join_phases,
        merge_transposes,
        merge_reshapes,
        split_packed_heads,
        transpose_without_squeezing,
        fold_pad_into_convolution,
        factor_gate,
        merge_consecutive_linears,
        merge_parallel_linears,
        merge_joined_layers,
        merge_sibling_convolutions,
        compute_parts_apart,
        repeat_pixels,
        convolve_before_upsampling,
        merge_transposed_convolutions,
        shuffle_as_transposed_convolution,
    ),
)
