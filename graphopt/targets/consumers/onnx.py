"""paddle2onnx, followed by onnxruntime. 1.3.1 was tried beside Paddle 2.6.2, and 2.1.0 beside Paddle 3.3.1."""

from dataclasses import replace

import numpy as np

from ...ir import Op, Value, declaration
from ...ops import attr, overriding, result
from ...options import Release
from ...rewrite import Rewriter, emit_literal, rule
from ..remedy import Remedy
from . import forms, op_types
from .consumer import BadForm, Consumer
from .defaults import spell_defaults
from .lowering.sizes import emit_enlarged_size


@rule(*forms.RESIZES)
def scale_as_operand(op: Op, rewrite: Rewriter) -> None:
    """resize(x, scale=s) -> resize(x, Scale=s), or else resize(x, OutSize=shape(x) * s)"""
    if not attr(op, "scale"):
        return
    x = op.input("X")
    scales = np.resize(np.float32(attr(op, "scale")), x.type.rank - 2)
    if op.inputs.get("SizeTensor") or overriding(op, "scale") or scales.min() <= 0:  # Paddle ignores the attribute.
        rewrite.update(op, scale=[])
        return
    resized = rewrite.clone(op, scale=[], Scale=emit_literal(rewrite, scales))
    if rewrite.target.lacks(resized):
        # From a size, Paddle derives the step between pixels anew. That gives the same step in these cases.
        rewrite.require(not (scales % 1).any(), "a converter of this target reads a fractional scale only as it is")
        rewrite.start_over()
        sizes = emit_enlarged_size(rewrite, x, scales)
        resized = rewrite.clone(op, scale=[], OutSize=op.optional_input("OutSize") or sizes)
    rewrite.replace(result(op), result(resized))


@rule("fill_constant", "expand_v2")
def join_sizes(op: Op, rewrite: Rewriter) -> None:
    """Of a list of sizes, paddle2onnx 2.1 reads only the first. Paddle stacks those of a fill in a ProgramDesc."""
    listed, whole = ("expand_shapes_tensor", "Shape") if op.type == "expand_v2" else ("ShapeTensorList", "ShapeTensor")
    sizes = op.inputs.get(listed)
    if not sizes or op.inputs.get(whole):
        return
    if (op.type == "expand_v2") if rewrite.graph.has_names else any(each.type.rank for each in sizes):
        rows = [_as_row(rewrite, each) for each in sizes]
        rewrite.update(op, **{listed: None, whole: rewrite.emit("concat", X=rows, axis=0)})


@rule("reshape2")
def sizes_as_rows(op: Op, rewrite: Rewriter) -> None:
    """paddle2onnx 2.1 joins the sizes as they are. Since Paddle 2.5 a picked one has rank 0, whatever is declared."""
    sizes = op.inputs.get("ShapeTensor", [])
    if any(_is_picked(each) and declaration(each).rank for each in sizes):
        rewrite.update(op, ShapeTensor=[_as_row(rewrite, each) for each in sizes])


def _flips_open_axis(op: Op) -> bool:
    return any(declaration(op.input("X")).dims[axis] == -1 for axis in attr(op, "axis"))


def _is_picked(size: Value) -> bool:
    return bool((cut := size.made_by("slice")) and attr(cut, "decrease_axis"))


def _as_row(rewrite: Rewriter, size: Value) -> Value:
    return size if size.type.shape == (1,) and not _is_picked(size) else rewrite.emit("reshape2", X=size, shape=[1])


_GUARDS = (
    Remedy(
        "paddle2onnx needs attributes that old exports leave out",
        spell_defaults("prelu", "softmax", "conv2d_transpose"),
    ),
)
_BAD_FORMS = (
    *forms.SHARED,
    forms.FIRST_BROADCAST,
    forms.UNSORTED_AXES,
    BadForm(forms.POOLS, "with uneven bins", forms.has_uneven_bins),
    forms.FLOAT64,
    forms.TANH_GELU,
    BadForm(("cumsum",), "that is exclusive or reversed", lambda op: attr(op, "exclusive") or attr(op, "reverse")),
    forms.WRAPPING_PAD,
    BadForm(("rnn",), "whose layers' last states are read", lambda op: attr(op, "num_layers") > 1, if_read="State"),
    BadForm(("flip",), "of an open size", _flips_open_axis),
    forms.by_tensor(("gather",), "axis"),
)
_ONE = Consumer("paddle2onnx 1.3", op_types.PADDLE2ONNX_1.__contains__, False, _BAD_FORMS, guards=_GUARDS)
_TWO = replace(
    _ONE,
    name="paddle2onnx 2.1",
    has_op=op_types.PADDLE2ONNX_2.__contains__,
    reads_json=True,
    repairs=(Remedy("paddle2onnx 2.1 misreads a list of sizes", (join_sizes, sizes_as_rows), since=(3, 0)),),
)
# Paddle 3.3 made these attributes float64, and paddle2onnx 2.1 still reads them as float32: it raises, or errs.
_TWO_BESIDE_3_3 = replace(
    _TWO,
    bad_forms=(
        *_BAD_FORMS,
        BadForm(forms.RESIZES, "with a scale attribute", lambda op: attr(op, "scale")),
        BadForm(("softplus", "leaky_relu", "group_norm"), "beside Paddle 3.3"),
        forms.CONSTANT_PAD,
    ),
    repairs=(
        *_TWO.repairs,
        Remedy("paddle2onnx 2.1 refuses the scale of an interpolation", scale_as_operand, since=(3, 3)),
    ),
)


def paddle2onnx_beside(release: Release | None) -> tuple[Consumer, ...]:
    """The converters that go with a release of Paddle, or with any."""
    if release is None:
        return _TWO_BESIDE_3_3, _ONE
    return (_ONE if release < (3, 0) else _TWO if release < (3, 3) else _TWO_BESIDE_3_3,)
