"""Gradient ops. They have no kernels: a training program's memory is planned, but it is not run."""

from dataclasses import replace

from ..ir import TensorType
from . import activation, conv, elementwise, joining, loss, matmul, norm, permute, pool, reduce, reshape, unary  # noqa: F401
from .context import ShapeContext
from .registry import Inferred, OpInfo, get, gradient_inplace, register, slots

_GRAD = "@GRAD"
# As Paddle has them: the ops whose incoming gradient may hold the outgoing one, and the inputs read for shape alone.
_INPLACE = (
    "relu", "leaky_relu", "sigmoid", "tanh", "square", "clip", "elementwise_add", "elementwise_sub", "reshape2",
    "flatten_contiguous_range",
)  # fmt: skip
_NO_NEED_BUFFER = {
    "elementwise_add": ("X", "Y"), "elementwise_sub": ("X", "Y"), "mean": ("X",), "reduce_mean": ("X",),
    "reduce_sum": ("X",), "concat": ("X",), "layer_norm": ("Bias",),
}  # fmt: skip
_OTHERS = (
    "gelu", "softmax", "dropout", "elementwise_mul", "elementwise_div", "mul", "matmul", "matmul_v2", "conv2d",
    "depthwise_conv2d", "pool2d", "batch_norm", "transpose2", "log_loss", "cross_entropy", "softmax_with_cross_entropy",
)  # fmt: skip


def _infer(ctx: ShapeContext) -> Inferred:
    """A gradient has the type of the input that it belongs to."""
    types = {
        slot: [type._replace(content=None) for type in ctx.inputs(source)]
        for slot in ctx.info.outputs
        if ctx.has_input(source := slot.removesuffix(_GRAD))
    }
    if ctx.info.outputs[0] not in types:
        types[ctx.info.outputs[0]] = [_type_of_absent_input(ctx)]
    return types


def _type_of_absent_input(ctx: ShapeContext) -> TensorType:
    """The op names its first forward input only if no other slot gives that one's shape."""
    if ctx.has_input("XShape"):
        record = ctx.input("XShape")
        return TensorType(record.dtype, record.dims[1:] or None)
    return ctx.input("Softmax" if ctx.has_input("Softmax") else "Out" + _GRAD)


def _register(type: str) -> None:
    forward = get(type)
    inputs = (*forward.inputs, *forward.outputs, forward.outputs[0] + _GRAD)
    info = OpInfo(
        f"{type}_grad", inputs, tuple(slot + _GRAD for slot in forward.inputs), forward.attrs, forward.ignored_attrs,
        infer=_infer, no_need_buffer=slots(*_NO_NEED_BUFFER.get(type, ())),
    )  # fmt: skip
    register(replace(info, inplace=gradient_inplace) if type in _INPLACE else info)


for _type in dict.fromkeys((*_INPLACE, *_NO_NEED_BUFFER, *_OTHERS)):
    _register(_type)
