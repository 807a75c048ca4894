"""Paddle Lite's `opt` and its runtime. 2.12 was tried, on x86."""

from ...ir import Op, Value
from ...ops import attr, has_overrides, marks_output, result
from ...ops.traits import ACTIVATION, ARITHMETIC
from ...ops.unary import GUARD_NAME
from ...rewrite import Rewriter, rule
from ..predictor.barriers import as_guard, keeps_apart, on_any_ir
from ..remedy import Remedy
from . import forms, op_types
from .consumer import BadForm, Consumer
from .defaults import spell_defaults

_REDUCTIONS = ("reduce_sum", "reduce_mean", "reduce_max", "reduce_min", "reduce_prod")
_FILLS = ("fill_constant", "fill_constant_batch_size_like")


@rule("batch_norm")
def drop_reserve_space(op: Op, rewrite: Rewriter) -> None:
    if (spare := op.outputs.get("ReserveSpace")) and not any(each.readers or each.is_output for each in spare):
        rewrite.drop_output(op, "ReserveSpace")
        rewrite.describe("dropped the output ReserveSpace")


@keeps_apart(on_any_ir, "abs")
def activation_without_kernel(value: Value, op: Op) -> object:
    """lite_elementwise_activation_fuse_pass takes it in, though the fused kernel for x86 lacks it."""
    return value.sole_reader and value.made_by(ARITHMETIC)


@keeps_apart(on_any_ir, "conv2d")
def padded_after_convolution(value: Value, op: Op) -> object:
    """lite_conv_conv_fuse_pass aborts on a padded convolution that it takes for pointwise, as one side is 1."""
    sides = op.input("Filter").type.dims[2:]
    return 1 in sides and any(attr(op, "paddings")) and value.sole_reader and _ends_convolution(value)


@keeps_apart(on_any_ir, "scale")
def scale_after_activation(value: Value, op: Op) -> object:
    """lite_conv_scale_fuse_pass moves it into the filter, past an activation that the convolution has taken in."""
    activation = value.made_by(ACTIVATION)
    return activation and value.sole_reader and not marks_output(op) and _ends_convolution(activation.input("X"))


@keeps_apart(on_any_ir, "squeeze2")
def padded_image(value: Value, op: Op) -> object:
    """unsqueeze2_pad3d_squeeze2_fuse_pass exchanges the paddings of the rows and the columns."""
    pad = value.made_by("pad3d")
    return pad and attr(pad, "paddings")[:2] != attr(pad, "paddings")[2:4]


def _as_sum(rewrite: Rewriter, value: Value) -> Value:
    return as_guard(rewrite.emit("sum", X=[value]))


@keeps_apart(_as_sum)
def refuse_rather_than_misread(value: Value, op: Op) -> object:
    """Lite lacks `sum`. So with one before an op that it would get wrong, it raises instead."""
    is_misread = op.type != "sum" and LITE.has_op(op.type) and LITE.lacks(op)
    return is_misread and value is op.reads[0] and value.type.dtype == "float32" and not value.made_by("sum")


def _ends_convolution(value: Value) -> object:
    """Lite has fused a convolution's bias and norm by then."""
    tail = value.made_by("elementwise_add", "batch_norm")
    return _ends_convolution(tail.input("X")) if tail else value.made_by("conv2d", "depthwise_conv2d")


def _has_scalar_constant(op: Op) -> bool:
    return any((each.is_weight or each.made_by("assign_value")) and not each.type.rank for each in op.reads)


_AS_OF_OLD = (
    spell_defaults("relu6", "swish", "hard_swish"),
    spell_defaults(*forms.COMPARISONS, *_FILLS, force_cpu=False),
    drop_reserve_space,
)
LITE = Consumer(
    "Paddle Lite",
    (op_types.LITE | {"sum"}).__contains__,  # So that `refuse_rather_than_misread` may write it.
    reads_json=False,
    bad_forms=(
        *forms.SHARED,
        forms.FLOAT64,
        forms.by_tensor(("pad3d",), "paddings"),
        forms.by_tensor(("scale",), "scale"),
        BadForm(("fill_constant",), "of rank 0", lambda op: not attr(op, "shape") and not has_overrides(op)),
        BadForm(forms.COMPARISONS, "with a constant of rank 0", _has_scalar_constant),
        BadForm(("instance_norm",), "without saved statistics", lambda op: not op.outputs.get("SavedMean")),
        BadForm(_REDUCTIONS, "of over four axes", lambda op: op.input("X").type.rank > 4),
        BadForm(("sum",), "of tensors", lambda op: not result(op).name.startswith(GUARD_NAME)),
        forms.PAD_VALUE,
        forms.WRAPPING_PAD,
        forms.TANH_GELU,
        BadForm(("cast",), "to float64", lambda op: result(op).type.dtype == "float64"),
        BadForm(("top_k_v2",), "of the smallest", lambda op: not attr(op, "largest")),
        BadForm(("strided_slice",), "that runs backwards", lambda op: min(attr(op, "strides"), default=1) < 0),
        BadForm(("rnn",), "whose last state is read", if_read="State", yields_to_fusion=True),
    ),
    guards=(
        Remedy("Paddle Lite needs these ops as Paddle 2.4 wrote them", _AS_OF_OLD),
        Remedy(
            "Paddle Lite would fuse these ops wrongly",
            (activation_without_kernel, padded_after_convolution, padded_image, scale_after_activation),
        ),
        Remedy("Paddle Lite may misread this op, and now raises instead", refuse_rather_than_misread),
    ),
)
