"""Teaches graphopt the custom op `gain`, which amplifies a signal by some decibels, and merges runs of it."""

from graphopt.ir import Op
from graphopt.ops import OpInfo, attr, like, register
from graphopt.pipeline import Pass
from graphopt.rewrite import Rewriter, rule

register(
    OpInfo(
        "gain",
        inputs=("X",),
        outputs=("Out",),
        attrs={"decibels": 0.0},
        infer=like("X"),
        kernel=lambda ctx: ctx.input("X") * 10 ** (ctx.attr("decibels") / 20),
    )
)


@rule("gain")
def merge_gains(second: Op, rewrite: Rewriter) -> None:
    """gain(gain(x, a), b) -> gain(x, a + b)"""
    first = second.input("X").made_by("gain")
    if first is None:
        return
    decibels = attr(first, "decibels") + attr(second, "decibels")
    rewrite.require(abs(decibels) <= 120, "the sum is past the op's range of 120 dB")
    rewrite.replace(second.output("Out"), rewrite.emit("gain", X=first.input("X"), decibels=decibels))
    rewrite.absorb(first)


MERGE_GAINS = Pass("merge-gains", "Merge consecutive gain ops", rules=[merge_gains], after="buffer-elision")
