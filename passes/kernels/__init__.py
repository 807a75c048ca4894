"""Replaces ops that Paddle runs on a slow CPU kernel with equivalent ops that have a fast one."""

from graphopt.pipeline import Pass

from .pointwise import power_as_product, silu_as_swish
from .reductions import mean_as_pool, reduce_in_plain_layout, spell_out_softmax

FAST_KERNELS = Pass(
    "fast-kernels",
    "Replace ops that have a slow CPU kernel with equivalent fast ones",
    rules=(power_as_product, silu_as_swish, mean_as_pool, reduce_in_plain_layout, spell_out_softmax),
    targets=("cpu", "paddleocr"),
)
