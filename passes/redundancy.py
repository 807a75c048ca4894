"""Does once what the program does repeatedly: equal ops, and ops in a loop that do not depend on it."""

from collections.abc import Hashable

from graphopt.ir import Block, Op, Value
from graphopt.ops import BOOKKEEPING, get, is_loop, is_pure, traits
from graphopt.pipeline import Pass
from graphopt.rewrite import Rewriter, rule

from .common.linear import LINEAR_OPS

# A hoisted op runs even when the loop does not, so it must not be one that can reject its data.
_HOISTABLE = (
    *LINEAR_OPS, traits.ACTIVATION, "abs", "sqrt", "clip", "elementwise_add", "elementwise_sub", "elementwise_mul",
    "scale", "cast", "shape", "transpose2", "reshape2", "unsqueeze2", "squeeze2", "concat", "split", "softmax",
    "layer_norm", "batch_norm",
)  # fmt: skip


def _merge_equal_ops(rewrite: Rewriter) -> None:
    for block in list(rewrite.graph.blocks):
        _merge_in_block(block, rewrite)


def _merge_in_block(block: Block, rewrite: Rewriter) -> None:
    earlier: dict[Hashable, Op] = {}

    def reuse_earlier(op: Op, rewrite: Rewriter) -> None:
        for slot in (slot for slot in op.outputs if slot not in op.unwritten):
            olds, news = op.outputs[slot], twin.outputs.get(slot, [])
            is_wanted = any(value.readers for value in olds)
            rewrite.require(len(news) == len(olds) or not is_wanted, f"the equal op has no {slot}")
            for old, new in zip(olds, news):
                rewrite.replace(old, new)

    for op in block.ops:
        # Ops without inputs stay apart: Paddle folds a constant only if it has one reader.
        if op not in block.graph or not op.reads or not is_pure(op) or any(v.is_state for v in op.reads + op.writes):
            continue
        inputs = tuple((slot, *map(_identity, values)) for slot, values in sorted(op.inputs.items()) if values)
        key = (op.type, inputs, _signature(op))
        twin = earlier.get(key, op)
        if twin is op or twin not in block.graph:
            earlier[key] = op
        elif not any(value.is_output for value in op.writes):
            rewrite.attempt("reuse-equal-op", op, reuse_earlier)


def _identity(value: Value) -> Hashable:
    """Equal for values that are equal because they are the same literal."""
    producer = value.producer
    return (producer.type, _signature(producer)) if producer and not producer.reads and is_pure(producer) else value


def _signature(op: Op) -> str:
    """Side outputs do not count: an op from a JSON file lacks some that a new op has."""
    info = get(op.type)
    attrs = {**info.attrs, **op.attrs}
    outputs = [(slot, len(values)) for slot, values in op.outputs.items() if slot not in info.side_outputs]
    return repr((outputs, sorted(item for item in attrs.items() if item[0] not in BOOKKEEPING)))


@rule(*_HOISTABLE)
def hoist_from_loop(op: Op, rewrite: Rewriter) -> None:
    """while: y = f(x) -> y = f(x); while: ..., where the loop does not change x"""
    loop = op.block.owner
    if loop is None or not is_loop(loop) or not is_pure(op) or any(value.is_state for value in op.writes):
        return
    if not any(value.is_state or value.block is op.block for value in op.reads):
        rewrite.insert_before(loop)
        rewrite.update(op)


REDUNDANCY = Pass(
    "redundancy-elimination",
    "Do repeated work once, in loops too",
    rules=(hoist_from_loop,),
    run=_merge_equal_ops,
)
