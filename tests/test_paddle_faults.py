"""Small programs that lead Paddle into a fault of its own, unless graphopt steers clear of it.

Many hold an `assign` or an unused op that keeps Paddle from fusing two ops in the original, and which graphopt would
otherwise remove. Passes go by their names in Paddle 3; 2.6 has "mkldnn" for "onednn" in most.
"""

import textwrap

import pytest
from harness import SETTINGS, check_on_paddle

from graphopt.formats.text import parse_graph

IMAGE = """
feed x: float32[-1,4,-1,-1]
weight w: float32[4,4,1,1]
weight u: float32[4,4,1,1]
weight s: float32[4]
"""
TOKENS = """
feed x: float32[-1,-1,8]
weight w: float32[8,8]
weight s: float32[8]
"""
HEADS = """
feed q: float32[-1,2,4,4]
feed k: float32[-1,2,4,4]
feed x: float32[-1,4,8]
"""


@pytest.fixture
def check_everywhere(check, paddles):
    """Optimizes a program, and compares it with the original on each Paddle under each setting."""

    def run(inputs, ops, **options):
        text = inputs + textwrap.dedent(ops)
        result = check(text, on_paddle=False, **options)
        for paddle in paddles:
            newer = () if paddle.version.startswith("2.") else ("new-ir",)
            settings = (*SETTINGS, "no-ir", "new-executor", *newer)
            check_on_paddle(paddle, parse_graph(text), result.graph, settings=settings)

    return run


def test_a_second_activation_after_a_convolution(check_everywhere):
    """conv_activation_onednn_fuse_pass fuses the second activation in place of the first."""
    ops = """
        a = conv2d(x, w)
        b = relu(a)
        c = assign(b)
        y = sigmoid(c)
        fetch y
    """
    check_everywhere(IMAGE, ops)


def test_a_second_activation_after_a_linear_layer(check_everywhere):
    """fc_act_onednn_fuse_pass fuses the second activation in place of the first."""
    ops = """
        a = matmul_v2(x, w)
        b = elementwise_add(a, s)
        c = gelu(b)
        d = assign(c)
        y = hard_swish(d)
        fetch y
    """
    check_everywhere(TOKENS, ops)


def test_an_activation_after_a_concat_of_activated_convolutions(check_everywhere):
    """conv_activation_onednn_fuse_pass moves the activation across the concat, and overwrites the one that is there."""
    ops = """
        a = conv2d(x, w)
        b = relu(a)
        c = conv2d(x, u)
        d = concat([b, c]) {axis=1}
        e = assign(d)
        y = sigmoid(e)
        fetch y
    """
    check_everywhere(IMAGE, ops)


def test_an_activation_after_a_concat_of_convolutions_with_another_reader(check_everywhere):
    """conv_activation_onednn_fuse_pass moves the activation across the concat, so the other reader gets it too."""
    ops = """
        a = conv2d(x, w)
        b = conv2d(x, u)
        c = concat([a, b]) {axis=1}
        d = assign(c)
        y = relu(d)
        z = exp(a)
        fetch y, z
    """
    check_everywhere(IMAGE, ops)


def test_an_activation_after_a_broadcast_along_an_axis(check_everywhere):
    """In Paddle 3, elementwise_act_onednn_fuse_pass makes an op that ignores `axis` and rejects the shapes."""
    ops = """
        a = elementwise_sub(x, s) {axis=1}
        unused = tanh(a)
        y = hard_swish(a)
        fetch y
    """
    check_everywhere(IMAGE, ops)


@pytest.mark.parametrize("target", ["cpu", "portable"])
def test_an_add_after_merging_attention_heads(check_everywhere, target):
    """matmul_elementwise_add_onednn_fuse_pass adds before the transpose and reshape that the product has absorbed."""
    ops = """
        a = matmul_v2(q, k)
        b = transpose2(a) {axis=[0, 2, 1, 3]}
        c = reshape2(b) {shape=[0, 0, 8]}
        d = assign(c)
        y = elementwise_add(d, x)
        fetch y
    """
    check_everywhere(HEADS, ops, target=target)


def test_merged_attention_heads_added_to_themselves(check_everywhere):
    """One copy must guard both operands. A copy of only one looks needless, and is removed and put back forever."""
    ops = """
        a = matmul_v2(q, k)
        b = transpose2(a) {axis=[0, 2, 1, 3]}
        c = reshape2(b) {shape=[0, 0, 8]}
        y = elementwise_add(c, c)
        fetch y
    """
    check_everywhere(HEADS, ops)


def test_a_scale_of_a_product_with_another_reader(check_everywhere):
    """matmul_v2_scale_fuse_pass folds the scale into the weight, and removes the result that the other reader needs."""
    ops = """
        a = matmul_v2(x, w)
        b = assign(a)
        y = scale(b) {scale=2.0}
        z = exp(a)
        fetch y, z
    """
    check_everywhere(TOKENS, ops)


def test_a_scalar_factor_of_a_product_with_another_reader(check_everywhere):
    """Written as a `scale`, the multiplication would meet the same fault of matmul_v2_scale_fuse_pass."""
    ops = """
        weight factor: float32[1]
        a = matmul_v2(x, w)
        y = elementwise_mul(factor, a)
        z = exp(a)
        fetch y, z
    """
    check_everywhere(TOKENS, ops)


def test_two_values_that_leave_the_onednn_layout(check_everywhere):
    """The new executor converts `a` for `sin` and keeps the copy under its name, so `c` must not take that name."""
    ops = """
        a = conv2d(x, w)
        b = sin(a)
        c = conv2d(b, u)
        y = sin(c)
        fetch y
    """
    check_everywhere(IMAGE, ops)


def test_two_values_that_enter_the_onednn_layout(check_everywhere):
    """In Paddle 2.6 the same holds for the copy of `a` that the new executor makes for a oneDNN kernel."""
    ops = """
        a = sin(x)
        b = conv2d(a, w)
        c = sin(b)
        y = conv2d(c, u)
        fetch y
    """
    check_everywhere(IMAGE, ops)


def test_a_convolution_that_absorbs_its_activation(check_everywhere):
    """Once fused, the convolution writes `c` while it reads `a`, so the two must not share a variable."""
    ops = """
        weight k: float32[4,4,3,3]
        a = conv2d(x, w)
        b = conv2d(a, k) {strides=[2, 2], paddings=[1, 1]}
        c = relu(b)
        y = conv2d(c, u)
        fetch y
    """
    check_everywhere(IMAGE, ops)
