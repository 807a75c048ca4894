"""A feed's declared dim is relied on only where the original fails at any other size."""

import numpy as np
import pytest
from harness import op_counts, save

import graphopt
from graphopt.formats.text import parse_graph
from graphopt.ir import Tensor
from graphopt.runtime.executor import Executor

WEIGHTS = "weight w: float32[4,3]\nweight v: float32[4] = [1, 2, 3, 4]\nweight k: float32[2,4,1,1]"
LOOP = """
i = fill_constant() {{shape=[1], dtype=2}}
sizes = shape(x)
rows = slice(sizes) {{axes=[0], starts=[0], ends=[1]}}
n = scale(rows) {{bias={}}}
more = less_than(i, n)
y = fill_constant() {{shape=[1, 3]}}
while(Condition=more):
  y = matmul_v2(x, w)
  i = increment(i)
  more = less_than(i, n)
"""
PINNED = [
    ("-1,4", "a = relu(x)\ny = matmul_v2(a, w)"),
    ("-1,4", "y = mul(x, w)"),
    ("-1,4", "y = fc(x, w)"),
    ("-1,2", "a = concat([x, x]) {axis=1}\ny = matmul(a, w)"),
    ("-1,4", "y = reshape2(x) {shape=[0, 2, 2]}"),
    ("-1,4", "y = layer_norm(x, v, v)"),
    ("-1,4", "[y, z] = split(x) {axis=1, sections=[1, 3]}"),
    ("-1,4,2,2", "y = conv2d(x, k)"),
    ("-1,4,2,2", "weight m: float32[4]\ny = batch_norm(x, v, v, m, v) {is_test=True}"),
    ("-1,4", LOOP.format(0.0)),
]


def program(dims, body):
    return f"feed x: float32[{dims}]\n{WEIGHTS}\n{body}\nfetch y"


@pytest.mark.parametrize(("dims", "body"), PINNED)
def test_a_dim_is_proved_where_paddle_refuses_another_size(dims, body, paddles, tmp_path):
    graph = parse_graph(program(dims, body))
    shape = [abs(int(size)) for size in dims.split(",")]
    assert graph.feeds[0].type.shape[1] == shape[1]
    files = save(graph, tmp_path)
    for paddle in paddles:
        paddle.run(files, "reference", [{"x": Tensor(np.ones(shape, "float32"))}], timeout=60)
        with pytest.raises(Exception, match=r"(?i)invalid|enforce|expected"):
            paddle.run(files, "reference", [{"x": Tensor(np.ones([1, 1, *shape[2:]], "float32"))}], timeout=60)


@pytest.mark.parametrize(
    "body",
    [
        "y = relu(x)",
        "a = elementwise_add(x, v)\ny = matmul_v2(a, w)",  # A width of 1 broadcasts.
        "a = slice(x) {axes=[1], starts=[0], ends=[4]}\ny = matmul_v2(a, w)",
        "y = reshape2(x) {shape=[-1, 4]}",
        "unread = matmul_v2(x, w)\ny = relu(x)",
        "feed other: float32[-1,2]\nhalf = slice(x) {axes=[1], starts=[2], ends=[2147483647]}\n"
        "a = concat([half, other]) {axis=1}\ny = matmul_v2(a, w)",
        "feed go: bool[1]\ny = relu(x)\nconditional_block(Cond=go) {is_scalar_condition=True}:\n  y = matmul_v2(x, w)",
        LOOP.format(-1.0),
    ],
)
def test_any_other_dim_is_a_hint(body):
    assert not isinstance(parse_graph(program("-1,4", body)).feeds[0].type.shape[1], int)


AVERAGE = """
    feed x: float32[-1,5,4]
    weight w: float32[4,3]
    h = matmul_v2(x, w)
    sizes = shape(x)
    steps = slice(sizes) {axes=[0], starts=[1], ends=[2]}
    count = cast(steps) {in_dtype=2, out_dtype=5}
    total = reduce_sum(h) {dim=[1]}
    y = elementwise_div(total, count)
    fetch y
"""


def test_an_average_counts_the_steps_that_are_fed(check):
    feeds = {"x": Tensor(np.ones((2, 9, 4), "float32"))}
    actual, expected = (Executor(graph).run(feeds)["y"].data for graph in (check(AVERAGE).graph, parse_graph(AVERAGE)))
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


def test_input_shape_may_change_only_a_dim_that_is_not_proved(check, tmp_path):
    assert "shape" not in op_counts(check(AVERAGE, input_shapes={"x": (-1, 9, 4)}))
    with pytest.raises(graphopt.GraphoptError, match="dim 2 cannot be 6"):
        graphopt.optimize(save(AVERAGE, tmp_path)[0], input_shapes={"x": (-1, 5, 6)})
