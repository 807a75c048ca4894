"""OpenVINO's reader of Paddle models, and its CPU runtime. 2026.5 was tried."""

from ...ir import declaration
from ...ops import attr
from ...ops.traits import TRANSPOSED_CONVOLUTION
from ..remedy import Remedy
from . import forms, op_types
from .consumer import BadForm, Consumer
from .defaults import spell_defaults

OPENVINO = Consumer(
    "OpenVINO",
    op_types.OPENVINO.__contains__,
    reads_json=False,
    oldest_release=2_000_000,
    bad_forms=(
        *forms.SHARED,
        forms.FIRST_BROADCAST,
        forms.UNSORTED_AXES,
        forms.OTHER_SOFTPLUS,
        forms.by_tensor(forms.RESIZES, "scale"),
        forms.by_tensor(("concat",), "axis"),
        forms.by_tensor(("clip",), "min", "max"),
        forms.by_tensor(("pad3d",), "paddings"),
        BadForm(("rnn",), "as a GRU", lambda op: attr(op, "mode") == "GRU", yields_to_fusion=True),
        BadForm(("unstack",), "of an open size", lambda op: -1 in declaration(op.input("X")).dims),
        BadForm(("arg_max", "arg_min"), "with a negative axis", lambda op: attr(op, "axis") < 0),
        BadForm(("tril_triu",), "of a batch", lambda op: op.input("X").type.rank != 2),
        forms.WRAPPING_PAD,
        BadForm(forms.CONVOLUTIONS, "of any layout", lambda op: attr(op, "data_format") == "AnyLayout"),
        BadForm((TRANSPOSED_CONVOLUTION,), "with output padding", lambda op: any(attr(op, "output_padding"))),
        BadForm(
            forms.POOLS,
            "with one bin along some axes only",
            lambda op: attr(op, "adaptive") and min(attr(op, "ksize")) == 1 < max(attr(op, "ksize")),
        ),
        BadForm(("tensor_array_to_tensor",), "that stacks", lambda op: attr(op, "use_stack") or attr(op, "axis")),
    ),
    guards=(
        Remedy("OpenVINO needs attributes that old exports leave out", spell_defaults(*forms.CONVOLUTIONS, "pool2d")),
    ),
)
