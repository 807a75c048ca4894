"""A fold bounds the rounding error that it adds, and makes no finite result infinite."""

import numpy as np
import pytest
from harness import missed, op_counts

from graphopt.formats.text import parse_graph
from graphopt.ir import Tensor
from graphopt.runtime.executor import Executor

HEAD = """feed x: float32[-1,2]
weight w: float32[2,2] = [0.3, 0.7, 0.9, 0.1]
weight identity: float32[2,2] = [1, 0, 0, 1]
weight tiny: float32[2,2] = [1e-25]
weight huge: float32[2,2] = [1e25]
weight offset: float32[2] = [-1.7e9]
weight n: float32[1] = [41]
"""


@pytest.mark.parametrize(
    ("body", "fed", "reason"),
    [
        ("a = scale(x) {scale=-1.0, bias=1.0}; y = scale(a) {bias=1e-8}", 1, "lost in a larger"),
        ("a = scale(x) {bias=-1.0}; b = scale(a) {scale=1e9}; y = scale(b) {bias=0.5}", 1, "large shift"),
        ("a = scale(x) {bias=-1.7e9}; y = scale(a) {scale=1e-9}", 1.7e9 + 128, "large shift"),
        ("a = scale(x) {bias=-1.7e9}; y = matmul_v2(a, w)", 1.7e9 + 128, "large shift"),
        ("a = matmul_v2(x, identity); b = elementwise_add(a, offset); y = matmul_v2(b, w)", 1.7e9 + 128, "large shift"),
        ("a = fc(x, identity, offset); y = scale(a) {scale=0.3}", 1.7e9 + 128, "large shift"),
        ("a = scale(x) {scale=1e-25}; y = scale(a) {scale=1e-25}", 1e30, "underflow"),
        ("a = matmul_v2(x, tiny); y = scale(a) {scale=1e-25}", 1e30, "underflow"),
        ("a = scale(x) {scale=1e25}; y = matmul_v2(a, huge)", 1e-30, "overflow"),
        ("a = matmul_v2(x, tiny); y = matmul_v2(a, tiny)", 1e30, "underflow"),
        ("a = scale(x) {bias=-3.0}; b = scale(a) {scale=0.7}; y = sqrt(b)", 3, "sqrt that follows"),
        ("a = scale(x) {bias=-3.0}; b = matmul_v2(a, w); c = relu(b); y = sign(c)", 3, "sign that follows"),
        ("a = elementwise_div(x, n); y = floor(a)", 41, "floor that follows"),
        ("a = elementwise_div(x, n); y = cast(a) {out_dtype=3}", 41, "cast that follows"),
    ],
)
def test_a_fold_that_would_round_badly_is_refused(check, body, fed, reason):
    program = HEAD + body.replace("; ", "\n") + "\nfetch y"
    result = check(program, status="skipped", verify=False, on_paddle=False)
    feeds = {"x": Tensor(np.full((1, 2), fed, "float32"))}
    actual, expected = (Executor(graph).run(feeds)["y"].data for graph in (result.graph, parse_graph(program)))
    np.testing.assert_allclose(actual, expected, rtol=1e-6)
    assert reason in missed(result)


def test_pixel_normalization_and_a_last_large_shift_fold(check):
    body = "a = scale(x) {bias=-127.5}\nb = scale(a) {scale=0.0078}\nc = matmul_v2(b, w)\ny = scale(c) {bias=5000.0}"
    assert op_counts(check(HEAD + body + "\nfetch y")) == {"matmul_v2": 1, "elementwise_add": 1}
