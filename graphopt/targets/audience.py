"""Says who can run a fitted program."""

from collections.abc import Mapping
from typing import NamedTuple

from ..ir import Graph
from .catalog import TARGETS
from .target import Target


class Audience(NamedTuple):
    runs_on: tuple[str, ...]  # The target's consumers, less those that lack something.
    lacks: Mapping[str, tuple[str, ...]]  # For each of those, the ops and forms that no rewrite could remove.
    other_targets: tuple[str, ...]  # The targets for the runtimes that this one does not serve.
    is_for_cpu: bool  # Verification runs Paddle on CPU. For any other consumer, only the ops are checked.


def audience_of(graph: Graph, target: Target) -> Audience:
    lacks = {each.name: each.lacks_in(graph) for each in target.consumers}
    on_cpu = ["Paddle Inference on CPU"] + ["PaddleOCR 3"] * target.on_new_ir
    return Audience(
        tuple(name for name in lacks if not lacks[name]) if target.consumers else tuple(on_cpu),
        {name: each for name, each in lacks.items() if each},
        tuple(name for name, other in TARGETS.items() if name != "portable" and not _serves(target, other)),
        not target.consumers,
    )


def _serves(target: Target, other: Target) -> bool:
    if not other.consumers:
        return not target.consumers and target.on_new_ir >= other.on_new_ir
    return not {each.name for each in target.consumers}.isdisjoint(each.name for each in other.consumers)
