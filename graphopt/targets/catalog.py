"""The targets that a user can choose."""

from dataclasses import replace

from ..errors import GraphoptError
from ..formats.source import PathOrBytes, Source
from ..ir import Graph
from ..options import Options, Release
from .consumers import GPU, LITE, LOWERING, OPENVINO, Consumer, paddle2onnx_beside
from .predictor import forms, fusions, guards, layouts, new_ir_guards, remedies, sharing
from .predictor.memory_optim import MemoryOptim
from .predictor.name_check import check_names
from .predictor.naming import give_own_names, separate_names
from .target import Baseline, MemoryModel, Target, is_from_paddle_2

_CPU = Target(
    name="cpu",
    consumers=(),
    jit_load_refuses=frozenset({"fusion_lstm", "fused_embedding_fc_lstm"}),  # It wants gradients, which they lack.
    accepts_newer_ops=True,
    has_onednn=True,
    on_new_ir=False,
    fused_activations=fusions.POST_OPS,
    fuses_bias_into=fusions.TAKES_BIAS,
    has_channels_innermost=layouts.has_channels_innermost,
    needs_copy=layouts.needs_copy,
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


def _on_new_ir(target: Target) -> Target:
    kept = tuple(each for each in target.guards if each is not remedies.SLOW_LAYERS)  # Only the old IR joins them.
    repairs = target.repairs if target.consumers else remedies.NEW_IR_REPAIRS
    return replace(target, on_new_ir=True, repairs=repairs, guards=kept, separate_names=give_own_names)


def _for_consumers(name: str, consumers: tuple[Consumer, ...], may_lower: bool = True) -> Target:
    """The output may still meet Paddle's CPU predictor, so it keeps the guards against wrong results there."""
    for_converters = (remedies.CHANNELS_LAST, *[LOWERING] * may_lower) if consumers != (GPU,) else ()
    return replace(
        _CPU,
        name=name,
        consumers=consumers,
        accepts_newer_ops=name != "portable",
        has_onednn=False,
        repairs=(
            *remedies.REPAIRS_ANYWHERE,
            *for_converters,
            *(repair for each in consumers for repair in each.repairs),
        ),
        guards=(*remedies.GUARDS, *(guard for consumer in consumers for guard in consumer.guards)),
        separate_names=give_own_names,  # paddle2onnx 2.1 refuses an op that works in place.
    )


def _consumers(release: Release | None) -> dict[str, tuple[Consumer, ...]]:
    single = {"gpu": (GPU,), "onnx": paddle2onnx_beside(release), "openvino": (OPENVINO,), "lite": (LITE,)}
    return single | {"portable": sum(single.values(), ())}


TARGETS = {
    "cpu": _CPU,
    "paddleocr": replace(_on_new_ir(_CPU), name="paddleocr"),
    **{name: _for_consumers(name, consumers) for name, consumers in _consumers(None).items()},
}


def source_for(target: str, model: PathOrBytes, params: PathOrBytes | None, format: str | None) -> Source:
    """A model, to be written in the files that the target's consumers read."""
    default_format = "pdmodel" if target in ("openvino", "lite", "portable") else None
    # paddle2onnx and OpenVINO go by the names of the files, and the former needs all weights in one.
    return Source(model, params, format or default_format, keeps_layout=target not in ("onnx", "openvino"))


def target_for(graph: Graph, options: Options) -> Target:
    """Paddle runs a JSON program on the new IR, whatever the settings."""
    target = TARGETS[options.target]
    if options.release and options.release < (3, 0) and (target.on_new_ir or not graph.has_names):
        remedy = "another --target" if graph.has_names else "--format pdmodel"
        raise GraphoptError(f"--paddle-version {options.paddle_version} has no new IR. Give 3.0 or later, or {remedy}.")
    if target.consumers:
        able = tuple(each for each in _consumers(options.release)[target.name] if graph.has_names or each.reads_json)
        if not able:
            raise GraphoptError(f"{target.consumers[0].name} reads no JSON program. Give --format pdmodel.")
        # Lowering writes ops of Paddle 2.0, and a portable program must run on the Paddle that saved it.
        target = _for_consumers(target.name, able, target.accepts_newer_ops or is_from_paddle_2(graph))
    if graph.has_names:
        return target
    return replace(_on_new_ir(target), accepts_scale_of=guards.predictor_accepts_scale_of)  # Lite reads no JSON.
