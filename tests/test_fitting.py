"""Fitting to the target is a stage of its own, and passes see a plugin's ops by their traits."""

from dataclasses import replace

import pytest
from harness import body, missed, save

import graphopt
from graphopt import ops
from graphopt.ops import traits

TWO_ACTIVATIONS = """
    feed x: float32[-1,4,-1,-1]
    weight w: float32[4,4,1,1]
    c = conv2d(x, w)
    a = relu(c)
    y = sigmoid(a)
    fetch y
"""


@pytest.mark.parametrize("passes", [["strip-debug"], ["redundancy-elimination"], None])
def test_guards_apply_whichever_passes_run(check, passes):
    result = check(TWO_ACTIVATIONS, passes=passes)
    assert [rewrite.rule for rewrite in result.report.fitting.rewrites] == ["second-activation"]


def test_a_guard_does_not_satisfy_require(tmp_path):
    result = graphopt.optimize(save(TWO_ACTIVATIONS, tmp_path)[0], require=["affine-folding"], runtime="builtin")
    assert "assign" in body(result)
    assert not result.ok


def test_a_product_that_two_equal_ones_become_is_guarded(check):
    program = """
        feed x: float32[-1,4]
        weight w: float32[4,4]
        a = matmul_v2(x, w)
        b = matmul_v2(x, w)
        y = scale(a) {scale=2.0}
        z = exp(b)
        fetch y, z
    """
    assert body(check(program, passes=["redundancy-elimination"])).count("matmul_v2") == 1


def test_a_rule_that_cannot_decide_records_a_miss(tmp_path):
    program = "feed x: float32[-1,-1]\na = squeeze2(x)\ny = exp(a)\nfetch y"
    assert "known only at run time" in missed(graphopt.optimize(save(program, tmp_path)[0], verify=False, bench=False))


@pytest.fixture(scope="module")
def custom_ops():
    ops.register(replace(ops.get("reshape"), type="custom_view", traits=[traits.VIEW]))
    ops.register(replace(ops.get("tanh"), type="custom_activation", traits=[traits.ACTIVATION]))
    yield
    for type in ("custom_view", "custom_activation"):
        del ops.registry._REGISTRY[type]


def test_a_plugins_view_is_merged(check, custom_ops):
    program = "feed x: float32[-1,8]\na = custom_view(x) {shape=[0, 2, 4]}\ny = custom_view(a) {shape=[0, 4, 2]}"
    check(program + "\nfetch y", "y = reshape2(x) {shape=[0, 4, 2]}", on_paddle=False)


def test_a_plugins_activation_leaves_a_loop(check, custom_ops):
    program = """
        feed x: float32[-1,4]
        y = tanh(x)
        i = fill_constant() {shape=[1], dtype=3, value=0.0}
        n = fill_constant() {shape=[1], dtype=3, value=3.0}
        more = less_than(i, n)
        while(Condition=more):
          a = custom_activation(x)
          y = elementwise_mul(y, a)
          i = increment(i)
          more = less_than(i, n)
        z = exp(y)
        fetch z
    """
    text = body(check(program, on_paddle=False))
    assert text.index("custom_activation(x)") < text.index("while")
