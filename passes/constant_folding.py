"""Computes ahead of time what is the same in every call. State and random ops are never constants."""

from graphopt.ir import Array, Op, Value
from graphopt.ops import (
    attr,
    get,
    is_pure,
    overriding,
    result,
)
from graphopt.pipeline import Pass
from graphopt.rewrite import Refusal, Rewriter, constant_of, emit_constant, evaluate_op, is_constant, rule

from .common.fusions import require_no_faulty_fusion
from .common.reshapes import static_target


@rule()
def fold_constants(op: Op, rewrite: Rewriter) -> None:
    """op(constants) -> a constant"""
    reads = op.reads
    if not reads or not (all(map(is_constant, reads)) or any(map(is_constant, op.writes))) or not is_pure(op):
        return
    wanted = [value for value in op.writes if value.readers or value.is_output]
    if not wanted or any(value.is_state or value.type.lod or value.kind != "tensor" for value in op.writes):
        return
    known = {value: constant_of(value) for value in wanted}
    if any(data is None for data in known.values()):
        known = _compute(op, wanted, rewrite)
    for value, data in known.items():
        assert data is not None
        rewrite.replace(value, emit_constant(rewrite, data, value))


def _compute(op: Op, wanted: list[Value], rewrite: Rewriter) -> dict[Value, Array | None]:
    sizes = [value.type.nbytes for value in op.writes if value.type.shape is not None or value in wanted]
    freed = sum(int(value.type.nbytes) for value in set(op.reads) if value.is_weight and value.sole_reader is op)
    rewrite.require_room(sum(map(int, sizes)) - freed)
    results = evaluate_op(op, {value: rewrite.constant(value) for value in op.reads})
    if results is None or any(value not in results or results[value].lod for value in wanted):
        raise Refusal(f"{op.type} is not known to give Paddle's result on these constants")
    return {value: results[value].data for value in wanted}


@rule("reshape2", "fill_constant", "expand_v2", "tile", "slice")
def inline_static_operands(op: Op, rewrite: Rewriter) -> None:
    """reshape(x, ShapeTensor=[2, 3]) -> reshape(x, shape=[2, 3]), and the like"""
    changes: dict[str, object] = {}
    for name, slots in get(op.type).overrides.items():
        given = overriding(op, name)
        if not given or not isinstance(attr(op, name), list) or any(value.type.content is None for value in given):
            continue
        elements = [element for value in given for element in value.type.content or ()]
        if op.type == "reshape2":
            elements = [*(static_target(op.input("X").type.shape or (), tuple(elements)) or elements)]
        if all(isinstance(element, int) and abs(element) < 2**31 for element in elements):
            changes |= {name: elements, **dict.fromkeys(slot for slot in slots if slot in op.inputs)}
    if changes:
        if op.type == "reshape2":
            require_no_faulty_fusion(result(op))
        if op.type == "slice" and len(op.reads) == 1 + sum(len(op.inputs.get(slot, ())) for slot in changes):
            changes["infer_flags"] = [1] * len(attr(op, "axes"))
        rewrite.update(op, **changes)


CONSTANT_FOLDING = Pass(
    "constant-folding",
    "Compute constants and shapes ahead of time",
    rules=(inline_static_operands, fold_constants),
)
