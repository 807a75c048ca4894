"""The targets that a user can choose."""

from dataclasses import replace

from ..errors import GraphoptError
from ..ir import Graph
from ..options import Options
from .predictor import forms, fusions, guards, layouts, new_ir_guards, remedies, sharing
from .predictor.memory_optim import MemoryOptim
from .predictor.name_check import check_names
from .predictor.naming import give_own_names, separate_names
from .target import Baseline, MemoryModel, Target

_CPU = Target(
    name="cpu",
    refused_ops=frozenset(),
    jit_load_refuses=frozenset({"fusion_lstm", "fused_embedding_fc_lstm"}),  # It wants gradients, which they lack.
    accepts_newer_ops=True,
    has_onednn=True,
    on_new_ir=False,
    fused_activations=fusions.POST_OPS,
    fuses_bias_into=fusions.TAKES_BIAS,
    has_channels_innermost=layouts.has_channels_innermost,
    needs_copy=guards.needs_copy,
    accepts_scale_of=guards.accepts_scale_of,
    repairs=remedies.OLD_IR_REPAIRS,
    survey=lambda graph, sizes: Baseline(
        MemoryOptim(graph, sizes), layouts.plain_outputs(graph), new_ir_guards.crashes(graph)
    ),
    guards=(remedies.SLOW_LAYERS, remedies.SLOW_ADDS, *remedies.GUARDS),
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
    guards=remedies.GUARDS,
)


def _on_new_ir(target: Target) -> Target:
    kept = tuple(each for each in target.guards if each is not remedies.SLOW_LAYERS)  # Only the old IR joins them.
    return replace(target, on_new_ir=True, repairs=remedies.NEW_IR_REPAIRS, guards=kept, separate_names=give_own_names)


TARGETS = {target.name: target for target in (_CPU, replace(_on_new_ir(_CPU), name="paddleocr"), _PORTABLE)}


def target_for(graph: Graph, options: Options) -> Target:
    """Paddle runs a JSON program on the new IR, whatever the settings."""
    target = TARGETS[options.target]
    if options.release and options.release < (3, 0) and (target.on_new_ir or not graph.has_names):
        remedy = "another --target" if graph.has_names else "--format pdmodel"
        raise GraphoptError(f"--paddle-version {options.paddle_version} has no new IR. Give 3.0 or later, or {remedy}.")
    if graph.has_names:
        return target
    return replace(_on_new_ir(target), accepts_scale_of=guards.predictor_accepts_scale_of)  # Lite reads no JSON.
