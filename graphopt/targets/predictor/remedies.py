"""Each fault of Paddle's CPU predictor that fitting avoids, with the first release that has it."""

from ..remedy import Remedy
from . import guards, loop_state, misreadings, new_ir_guards, plain_kernels, resizing, slow_fusions
from .channels_first import put_channels_first

_FUSION = "Paddle's own fusions would break the model"
_INTERPOLATION = "the new IR raises on oneDNN's interpolation"

CHANNELS_LAST = Remedy("oneDNN goes wrong after a channels-last op", put_channels_first)
_LOOP_STATE = Remedy("the state of a loop changes its layout between steps", loop_state.make_loop_state_plain)
_NEAREST = Remedy("oneDNN's nearest interpolation picks other pixels", plain_kernels.nearest_on_plain_kernel)
_PRELU = Remedy("oneDNN misreads this form of prelu", plain_kernels.prelu_as_onednn_expects)
_ADAPTIVE_POOL = Remedy(
    "oneDNN's adaptive pool is wrong once the image's size changes", plain_kernels.adaptive_pool_on_plain_kernel
)

_SCRATCH = Remedy("Paddle takes a weight that each call overwrites for a constant", misreadings.repair_scratch_weights)
_ENDLESS_LOOP = Remedy(
    "a loop that overwrites its counter never ends", loop_state.carry_overwritten_values, since=(3, 0)
)

# The others work round oneDNN's kernels, with forms that are slow elsewhere or that converters refuse.
REPAIRS_ANYWHERE = (_SCRATCH, _ENDLESS_LOOP, _LOOP_STATE, _PRELU)
OLD_IR_REPAIRS = (
    _SCRATCH,
    CHANNELS_LAST,
    _LOOP_STATE,
    _NEAREST,
    _PRELU,
    _ADAPTIVE_POOL,
    Remedy(_INTERPOLATION, plain_kernels.interpolate_on_plain_kernel, since=(3, 3)),
)
NEW_IR_REPAIRS = (
    _SCRATCH,
    _ENDLESS_LOOP,
    CHANNELS_LAST,
    _LOOP_STATE,
    Remedy(_INTERPOLATION, resizing.RULES, since=(3, 3)),
    _NEAREST,
    _PRELU,
    _ADAPTIVE_POOL,
)

SLOW_LAYERS = Remedy("Paddle would join these layers on a slow kernel", slow_fusions.chained_layers)
SLOW_ADDS = Remedy(
    "Paddle would fuse this add into a product on a slow kernel", slow_fusions.broadcast_added_to_product
)
# A barrier for the new IR alone would hide a pattern from the guards of the old IR, so those come first.
GUARDS = (
    Remedy(_FUSION, guards.AGAINST_WRONG_RESULTS),
    Remedy(
        "the new IR crashes on leaky_relu after a convolution or a product",
        (new_ir_guards.leaky_relu_after_convolution, new_ir_guards.leaky_relu_after_product),
        since=(3, 3),
    ),
    Remedy("Paddle's own optimizations would break the model", new_ir_guards.GUARDS, since=(3, 0)),
    Remedy("an op would overwrite a oneDNN result that others read", new_ir_guards.keep_out_of_place, since=(3, 0)),
    Remedy(
        "the new IR misreads this fill", (misreadings.fill_value_as_number, misreadings.sizes_of_one_rank), since=(3, 0)
    ),
    Remedy("Paddle cannot read an empty weight file", guards.keep_a_weight),
)
