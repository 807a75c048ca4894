"""The built-in passes, in the order in which they run."""

from .affine_folding import AFFINE_FOLDING
from .algebra import ALGEBRA
from .buffer_elision import BUFFER_ELISION
from .constant_folding import CONSTANT_FOLDING
from .kernels import FAST_KERNELS
from .lookups import LOOKUP_MERGING
from .memory import BUFFER_REUSE, INPLACE_REUSE
from .narrowing import NARROWING
from .recurrent import LSTM_FUSION
from .redundancy import REDUNDANCY
from .strip_debug import STRIP_DEBUG

PASSES = [
    STRIP_DEBUG,
    BUFFER_ELISION,
    LSTM_FUSION,
    CONSTANT_FOLDING,
    AFFINE_FOLDING,
    ALGEBRA,
    NARROWING,
    LOOKUP_MERGING,
    FAST_KERNELS,
    REDUNDANCY,
    INPLACE_REUSE,
    BUFFER_REUSE,
]
