"""Which Paddle a form has to be fast on."""

from graphopt.rewrite import Rewriter


def is_for_paddle_2_kernels(rewrite: Rewriter) -> bool:
    """Whether Paddle 2's oneDNN may run the model. Some of its kernels are many times slower than Paddle 3's."""
    release = rewrite.options.release
    return rewrite.target.has_onednn and not rewrite.target.on_new_ir and not (release and release >= (3, 0))
