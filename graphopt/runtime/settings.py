"""The ways in which Paddle can load a model."""

from typing import Any, NamedTuple

from ..errors import GraphoptError

JIT_LOAD = "jit-load"
_MOST_THREADS = 256
Step = tuple[Any, ...]  # A method of `paddle.inference.Config`, and its arguments.


class Setting(NamedTuple):
    description: str  # Follows Paddle's name in a message.
    steps: tuple[Step, ...] | None  # None for `paddle.jit.load`, which uses no predictor.
    needs_paddle_3: bool = False
    json_steps: tuple[Step, ...] = ()  # Further steps for a JSON program.
    fallback: str = "no-onednn"  # What users turn to when a model does not run under this setting.

    @property
    def repairing_target(self) -> str:
        """The --target whose repairs and guards are for this setting."""
        return "paddleocr" if self.needs_paddle_3 else "cpu"


_NEW_IR = (("enable_new_ir", True), ("enable_new_executor", True))
_PADDLEOCR = (
    ("enable_mkldnn",), ("set_mkldnn_cache_capacity", 10), *_NEW_IR, ("set_optimization_level", 3),
    ("enable_memory_optim",),
)  # fmt: skip
# A JSON program's passes run even with ir_optim off, and constant folding makes some loops endless.
_NO_JSON_PASSES = (("set_optimization_level", 0), ("delete_pass", "constant_folding_pass"))
SETTINGS = {
    # Paddle's own passes are sometimes wrong, so the results without them are the ones that count.
    "reference": Setting(
        "with ir_optim off", (("disable_mkldnn",), ("switch_ir_optim", False)), json_steps=_NO_JSON_PASSES
    ),
    "default": Setting("under the default predictor", ()),
    "no-ir": Setting("with oneDNN alone", (("switch_ir_optim", False),)),
    "no-onednn": Setting("without oneDNN", (("disable_mkldnn",),)),
    "no-rnn-passes": Setting(
        "without its recurrent fusions",
        tuple(("delete_pass", f"{name}_fuse_pass") for name in ("fc_gru", "mul_gru", "mul_lstm")),
    ),
    "memory-optim": Setting("with enable_memory_optim()", (("enable_memory_optim",),)),
    "unbounded-cache": Setting("with an unbounded oneDNN cache", (("set_mkldnn_cache_capacity", 0),)),
    "new-executor": Setting("with the new executor", (("enable_new_executor", True),)),
    "new-ir": Setting("under the new IR", _NEW_IR, needs_paddle_3=True, fallback="paddleocr-no-onednn"),
    "paddleocr": Setting(
        "under PaddleOCR 3's settings", _PADDLEOCR, needs_paddle_3=True, fallback="paddleocr-no-onednn"
    ),
    "paddleocr-no-onednn": Setting(
        "under PaddleOCR 3's settings without oneDNN", (*_PADDLEOCR, ("disable_mkldnn",)), needs_paddle_3=True
    ),
    JIT_LOAD: Setting("through paddle.jit.load", None),
}
# What verification runs besides the reference. The slowest come first, since they run side by side.
VERIFIED = (JIT_LOAD, "paddleocr", "default", "new-executor")
VERIFIED_FOR_JSON = (JIT_LOAD, "paddleocr", "default", "no-onednn")  # It always runs on the new executor.


def check_setting(setting: str | None, threads: int) -> None:
    if setting is not None and setting not in SETTINGS:
        raise GraphoptError(f"there is no setting {setting}. Choose from {', '.join(SETTINGS)}.")
    if not 1 <= threads <= _MOST_THREADS:
        raise GraphoptError(f"--threads is {threads}. Give a number from 1 to {_MOST_THREADS}.")


def check_seconds(option: str, seconds: float) -> None:
    if not seconds > 0:
        raise GraphoptError(f"{option} is {seconds}. Give a positive number.")
