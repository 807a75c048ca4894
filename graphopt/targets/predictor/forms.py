"""The forms of op that may read or write a shared variable. No row, no sharing.

A variable keeps the layout mark of the last oneDNN kernel that wrote it. Most plain kernels leave that mark in place,
and their result is then misread: silently, if the shape happens to fit. Which kernel runs depends on an op's rank and
attributes, and on what Paddle fuses it with, so a row names all of these. tests/test_shared_forms.py proves each row on
real Paddle.
"""

from collections.abc import Callable, Collection
from enum import Enum, auto
from typing import NamedTuple

from ...ir import Op, Value, remembered
from ...ops import (
    attr,
    axis_of,
    factor_slots,
    has_overrides,
    info_of,
    is_identity,
    main_input,
    marks_output,
    result,
    transposes,
)
from ...ops.traits import CONVOLUTION
from .fusions import fc_bias_add, is_fused_away, is_in_plain_fusion
from .layouts import ONEDNN_POINTWISE


class Role(Enum):
    ONEDNN = auto()  # It reads any layout as it is, and marks its result.
    PLAIN = auto()  # It reads a converted copy, and clears the mark on its result.
    READER = auto()  # It may read a converted copy, and must not write a shared variable.


class Form(NamedTuple):
    name: str
    types: Collection[str]
    ranks: Collection[int]  # Of its widest input.
    role: Role
    condition: Callable[[Op], bool] = lambda op: True


def _has_own_weight(op: Op) -> bool:
    """oneDNN caches these kernels, with their strides and bias, under the names of the input and the weight."""
    weight = op.input(factor_slots(op).weight)
    return weight.is_weight and weight.reader_count == 1


def _becomes_fc(op: Op) -> bool:
    return _has_own_weight(op) and op.input("Y").type.rank == 2 and not any(transposes(op)) and bool(fc_bias_add(op))


def _multiplies_stacks(op: Op) -> bool:
    return op.input("X").type.rank == op.input("Y").type.rank and not op.input("Y").persistable


def _has_full_operand(op: Op) -> bool:
    """Whether one operand has the result's dims, as far as that is known, and the other is no 0-D tensor."""
    shapes, out = [value.type.dims for value in op.reads], result(op).type.dims
    return all(shapes) and any(len(dims) == len(out) and dims.count(1) == out.count(1) for dims in shapes)


def _is_plain_pool(op: Op) -> bool:
    return not attr(op, "adaptive") or attr(op, "ksize") == [1, 1]


def _is_last_axis(op: Op) -> bool:
    return axis_of(op) == main_input(op).type.rank - 1


_ANY, _IMAGE = (2, 3, 4), (4,)
_ARITHMETIC = ("elementwise_add", "elementwise_sub", "elementwise_mul")

# The first row that fits an op is its form.
FORMS = (
    Form("convolution", CONVOLUTION, _IMAGE, Role.ONEDNN, _has_own_weight),
    Form("transposed convolution", ("conv2d_transpose",), _IMAGE, Role.ONEDNN, _has_own_weight),
    Form("fc", ("matmul", "matmul_v2", "mul"), (2, 3), Role.ONEDNN, _becomes_fc),
    Form("product of stacks", ("matmul", "matmul_v2"), (3, 4), Role.ONEDNN, _multiplies_stacks),
    Form("pointwise", ONEDNN_POINTWISE, _ANY, Role.ONEDNN, lambda op: not is_identity(op)),
    Form("scale before a fetch", ("scale",), _ANY, Role.READER, marks_output),
    Form("fused hard_sigmoid", ("hard_sigmoid",), _IMAGE, Role.ONEDNN, lambda op: is_fused_away(op.input("X"))),
    Form("arithmetic", _ARITHMETIC, _ANY, Role.ONEDNN, _has_full_operand),
    Form("softmax", ("softmax",), _ANY, Role.ONEDNN),
    Form("concat", ("concat",), _ANY, Role.ONEDNN, lambda op: len(op.reads) > 1),
    Form("transpose", ("transpose2",), _ANY, Role.ONEDNN),
    Form("batch_norm", ("batch_norm",), _IMAGE, Role.ONEDNN, lambda op: bool(attr(op, "is_test"))),
    Form("layer_norm of the last axis", ("layer_norm",), (2, 3), Role.ONEDNN, _is_last_axis),
    Form("pool", ("pool2d",), _IMAGE, Role.ONEDNN, _is_plain_pool),
    Form("nearest", ("nearest_interp_v2",), _IMAGE, Role.ONEDNN, lambda op: attr(op, "interp_method") == "nearest"),
    Form("plain activation", ("silu", "hard_sigmoid"), _ANY, Role.PLAIN),
    Form("product by a matrix", ("matmul", "matmul_v2", "mul"), _ANY, Role.READER, _has_own_weight),
    Form(
        "reader of any rank", ("split", "slice", "shape", "reduce_mean", "reduce_max", "layer_norm"), _ANY, Role.READER
    ),
    Form("reader of images", ("pixel_shuffle", "bilinear_interp_v2", "pool2d", "prelu"), _IMAGE, Role.READER),
)
_BY_TYPE = {type: [form for form in FORMS if type in form.types] for form in FORMS for type in form.types}
# The Executor, which runs training programs, neither fuses ops nor moves them to oneDNN, so no variable is marked.
_IN_TRAINING = Form("training", (), (), Role.ONEDNN)


@remembered
def form_of(op: Op) -> Form | None:
    # An op that asks for oneDNN gets it even when its neighbours do not.
    if not info_of(op) or op.attrs.get("use_mkldnn") or op.attrs.get("use_onednn"):
        return None
    if op.block.graph.is_training:
        return _IN_TRAINING
    if op.type not in _BY_TYPE or has_overrides(op) or op.block.parent or not all(map(_is_dense_float32, op.reads)):
        return None
    rank = max(value.type.rank for value in op.reads)
    form = next((form for form in _BY_TYPE[op.type] if rank in form.ranks and form.condition(op)), None)
    return None if form is None or is_in_plain_fusion(op) else form


def may_share_result(op: Op) -> bool:
    form = form_of(op)
    return form is not None and form.role is not Role.READER


def conversions(value: Value) -> set[str]:
    """The ways in which a value may be converted for a reader: "to" or "from" oneDNN's layout.

    Paddle's new executor (data_transfer.cc) keeps a converted copy under the variable's name, so each way may occur
    once in a variable.
    """
    readers = [op for op in value.readers if op.type != "fetch"]
    ways = set() if not readers or all(map(_runs_on_onednn, value.writers)) else {"to"}
    return ways if all(map(_runs_on_onednn, readers)) else ways | {"from"}


def _runs_on_onednn(op: Op) -> bool:
    form = form_of(op)
    return form is not None and form.role is Role.ONEDNN


def _is_dense_float32(value: Value) -> bool:
    type = value.type
    return value.kind == "tensor" and type.dtype == "float32" and type.shape is not None and not type.lod
