"""Where oneDNN keeps an image in a layout of its own, such as channels last or in blocks of channels.

A convolution chooses such a layout, and other oneDNN kernels keep the layout that they are given. Paddle marks the
variable with it (`DenseTensor::set_mem_desc`), and converts the tensor for each plain kernel that reads it.
"""

from collections.abc import Iterator

from ...ir import Graph, Op, Value
from ...ops import attr, is_channels_last, overriding, result
from ...ops.traits import ARITHMETIC, CONVOLUTION, INTERPOLATION, TRANSPOSED_CONVOLUTION
from ...ops.unary import is_guard
from ...rewrite import is_constant
from .fusions import POST_OPS, is_fused_away

# The oneDNN kernels for functions of each element.
ONEDNN_POINTWISE = POST_OPS - {"hard_sigmoid"} | {"exp", "elu", "softplus", "scale"}
_CHOOSES_LAYOUT = (CONVOLUTION, TRANSPOSED_CONVOLUTION, "conv3d")
_KEEPS_LAYOUT = (ARITHMETIC, INTERPOLATION, ONEDNN_POINTWISE, frozenset({
    "batch_norm", "pool2d", "prelu", "concat", "split", "slice", "sum", "softmax", "log_softmax", "layer_norm",
}))  # fmt: skip
_LONGEST_WALK = 256  # values


def has_channels_last(graph: Graph) -> bool:
    """Whether an op is left that may make Paddle permute the dims of every variable that oneDNN marks."""
    return any(map(is_channels_last, graph.ops()))


def layout_sources(
    value: Value, first_operands_only: bool = False, new_ir: bool = False, unguarded: bool = False
) -> Iterator[Op]:
    """The convolutions whose layout `value` may have.

    Unless it is fused into a convolution, an op of two images gives its result the layout of the first.
    With `unguarded`, the answer is what it was before any guard was added.
    """
    found = {value: None} if len(value.type.shape or ()) >= 4 else {}
    pending = list(found)
    while pending and len(found) < _LONGEST_WALK:
        for op in pending.pop().writers:
            if op.is_a(*_CHOOSES_LAYOUT):
                yield op
            # The old IR removes a dropout.
            elif _keeps_layout(op) or (op.type == "dropout" and not new_ir) or (unguarded and is_guard(op)):
                operands = _images(op)[:1] if first_operands_only else _images(op)
                pending += [each for each in operands if each not in found]
                found.update(dict.fromkeys(operands))


def may_have_onednn_layout(value: Value) -> bool:
    return any(layout_sources(value))


def has_channels_innermost(value: Value) -> bool:
    """Whether `value` is expected to have a convolution's layout. This decides speed, and never safety."""
    for _ in range(_LONGEST_WALK):
        op = value.producer
        if op is None or len(value.type.shape or ()) < 4:
            break
        if op.is_a(*_CHOOSES_LAYOUT):
            return True
        is_plain_kernel = op.type in INTERPOLATION and overriding(op, "out_h")
        if is_plain_kernel or not (_keeps_layout(op) or op.type == "dropout") or not _images(op):
            break
        value = _images(op)[0]
    return False


def has_operands_of_one_layout(op: Op) -> bool:
    """Whether both operands are plain or neither is."""
    return len({(may_have_onednn_layout(value), is_plain_unless_fused(value)) for value in _images(op)}) <= 1


def is_plain_unless_fused(value: Value) -> bool:
    """Whether `value` is in the plain layout, were no add fused into a convolution."""
    return not any(layout_sources(value, first_operands_only=True))


def plain_outputs(graph: Graph) -> set[str]:
    return {value.name for value in graph.outputs if is_plain_unless_fused(value)}


def needs_copy(copy: Op) -> bool:
    """Whether a copy brings an image into the plain layout for an output, or for kernels that are slow in another."""
    is_conversion = copy.type == "assign" and any(layout_sources(copy.input("X"), unguarded=True))
    return is_conversion and (result(copy).is_output or _needs_plain_layout(result(copy)))


def _needs_plain_layout(value: Value) -> bool:
    """Whether an op downstream would fall on oneDNN's reference kernel, 10 to 40 times slower, in another layout."""
    pending, seen = [value], {value}
    while pending and len(seen) < _LONGEST_WALK:
        image = pending.pop()
        for op in image.readers:
            if _is_slow_unless_plain(op, image):
                return True
            if _keeps_layout(op):
                pending += [each for each in op.writes if each not in seen]
                seen.update(op.writes)
    return False


def _images(op: Op) -> list[Value]:
    """The operands whose layout the result may take, X first. A constant or a broadcast operand has no say."""
    operands = [each for each in dict.fromkeys(op.inputs.get("X", []) + op.reads) if not is_constant(each)]
    if op.type not in ARITHMETIC:
        return operands
    sizes = {each: sum(dim != 1 for dim in each.type.shape or ()) for each in operands}
    return [each for each in operands if sizes[each] == max(sizes.values())]


def _keeps_layout(op: Op) -> bool:
    return op.is_a(*_KEEPS_LAYOUT) or (op.type == "hard_sigmoid" and is_fused_away(op.input("X")))


def _is_slow_unless_plain(op: Op, image: Value) -> bool:
    if op.is_a("softmax", "log_softmax"):
        return int(attr(op, "axis")) % len(image.type.shape or (1,)) != 1
    if op.type in ARITHMETIC:  # It is slow when it broadcasts along the batch, but not over the whole image.
        shapes = [each.type.shape or () for each in op.reads]
        return any(shape[:1] == (1,) != (image.type.shape or ())[:1] and set(shape[2:]) - {1} for shape in shapes)
    return op.type.startswith("reduce_") and op.attrs.get("dim") not in ([0], [1])
