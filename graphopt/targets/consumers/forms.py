"""The forms of ops that several converters refuse or misread."""

from ...ir import Op, OpKind, declaration
from ...ops import attr, is_channels_last, main_input, overriding
from ...ops.traits import ARITHMETIC, CONVOLUTION, INTERPOLATION, TRANSPOSED_CONVOLUTION, VOLUMETRIC
from .consumer import BadForm

RESIZES = tuple(f"{method}_interp_v2" for method in ("nearest", "linear", "bilinear", "trilinear", "bicubic"))
OLD_RESIZES = ("nearest_interp", "bilinear_interp")
CONVOLUTIONS = ("conv2d", "depthwise_conv2d", "conv2d_transpose", "depthwise_conv2d_transpose")
COMPARISONS = ("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal")
POOLS = ("pool2d", "pool3d")
_ON_IMAGES: tuple[OpKind, ...] = (CONVOLUTION, TRANSPOSED_CONVOLUTION, INTERPOLATION, VOLUMETRIC, *RESIZES, *POOLS)
_WITH_LAYOUT: tuple[OpKind, ...] = (*_ON_IMAGES, "batch_norm", "group_norm", "prelu", "pad3d")


def by_tensor(kinds: tuple[str, ...], *names: str) -> BadForm:
    """The form in which a tensor overrides one of these attributes."""
    return BadForm(kinds, f"with its {names[0]} in a tensor", lambda op: any(overriding(op, name) for name in names))


def has_uneven_bins(op: Op) -> bool:
    """Whether an adaptive pool has several bins, and they are not declared to be of one size."""
    sizes = zip(declaration(op.input("X")).dims[2:], attr(op, "ksize"))
    return attr(op, "adaptive") and set(attr(op, "ksize")) != {1} and any(int(n) < 0 or n % bins for n, bins in sizes)


def _broadcasts_first_operand(op: Op) -> bool:
    missing = op.input("Y").type.rank - op.input("X").type.rank
    return missing > 0 and attr(op, "axis") not in (-1, missing)


CHANNELS_LAST = BadForm(_WITH_LAYOUT, "with channels last", is_channels_last)
FLOAT64 = BadForm(_ON_IMAGES, "in float64", lambda op: main_input(op).type.dtype == "float64")
LENGTHS = BadForm(("rnn",), "with lengths", lambda op: op.optional_input("SequenceLength"))
PLAIN_RNN = BadForm(("rnn",), "without gates", lambda op: attr(op, "mode") not in ("LSTM", "GRU"))
FIRST_BROADCAST = BadForm((ARITHMETIC,), "that broadcasts X along an axis", _broadcasts_first_operand)
UNSORTED_AXES = BadForm(
    ("unsqueeze2",), "with unsorted axes", lambda op: (axes := [a for a in attr(op, "axes") if a >= 0]) != sorted(axes)
)
OTHER_SOFTPLUS = BadForm(
    ("softplus",), "with other constants", lambda op: (attr(op, "beta"), attr(op, "threshold")) != (1, 20)
)
WRAPPING_PAD = BadForm(("pad3d",), "that wraps around", lambda op: attr(op, "mode") == "circular")
PAD_VALUE = BadForm(
    ("pad3d",), "with a value other than 0", lambda op: attr(op, "mode") == "constant" and attr(op, "value")
)
CONSTANT_PAD = BadForm(("pad3d",), "with a constant", lambda op: attr(op, "mode") == "constant")
TANH_GELU = BadForm(("gelu",), "by tanh", lambda op: attr(op, "approximate"))
SHARED = (CHANNELS_LAST, LENGTHS, PLAIN_RNN)
