"""The targets that a user can choose."""

from dataclasses import replace

from .predictor import forms, fusions, guards, layouts, loop_state, new_ir_guards, plain_kernels, sharing
from .predictor.channels_first import put_channels_first
from .predictor.memory_optim import MemoryOptim
from .predictor.name_check import check_names
from .predictor.naming import separate_names
from .target import Baseline, MemoryModel, Step, Target

# A barrier for the new IR alone would hide a pattern from the guards of the old IR, so those come first.
_SAFETY: tuple[Step, ...] = (
    guards.AGAINST_WRONG_RESULTS,
    new_ir_guards.GUARDS,
    new_ir_guards.keep_out_of_place,
    guards.keep_a_weight,
)

_CPU = Target(
    name="cpu",
    refused_ops=frozenset(),
    jit_load_refuses=frozenset({"fusion_lstm", "fused_embedding_fc_lstm"}),  # It wants gradients, which they lack.
    accepts_newer_ops=True,
    has_onednn=True,
    fused_activations=fusions.POST_OPS,
    fuses_bias_into=fusions.TAKES_BIAS,
    needs_copy=guards.needs_copy,
    accepts_scale_of=guards.accepts_scale_of,
    repairs=[
        put_channels_first,
        loop_state.make_loop_state_plain,
        (
            plain_kernels.nearest_on_plain_kernel,
            plain_kernels.prelu_as_onednn_expects,
            plain_kernels.interpolate_on_plain_kernel,
        ),
    ],
    survey=lambda graph, sizes: Baseline(
        MemoryOptim(graph, sizes), layouts.plain_outputs(graph), new_ir_guards.crashes(graph)
    ),
    guards=(guards.chained_layers, *_SAFETY),
    separate_names=separate_names,
    check_names=check_names,
    memory=MemoryModel(
        planner=MemoryOptim,
        obstacle=sharing.obstacle,
        shareable_values=sharing.shareable_values,
        may_share_result=forms.may_share_result,
        may_swap_operands=layouts.has_operands_of_one_layout,
        may_fuse=fusions.may_fuse,
        is_fused_away=fusions.is_fused_away,
        may_become_residual=fusions.may_become_residual,
        conversions=forms.conversions,
        trusts_declared_dims=sharing.trusts_declared_dims,
    ),
)

# A portable program runs on Paddle's CPU predictor too, so it needs the same guards against wrong results.
_PORTABLE = replace(
    _CPU,
    name="portable",
    # Paddle has the first three for CPUs alone, converters lack `gru`, and OpenVINO cannot unstack a dynamic batch.
    refused_ops=frozenset({"fusion_lstm", "fused_embedding_fc_lstm", "im2sequence", "gru", "unstack"}),
    accepts_newer_ops=False,
    has_onednn=False,
    guards=_SAFETY,
)

TARGETS = {target.name: target for target in (_CPU, _PORTABLE)}
