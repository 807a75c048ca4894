"""Functions that are spelt out in small ops become the one op."""

import pytest
from harness import missed, op_counts

HEAD = """
    feed image: float32[-1,4,5,6]
    weight w: float32[8,4,1,1]
    weight gamma: float32[8,1,1]
    weight beta: float32[8,1,1]
    sized = reshape2(image) {shape=[0, 4, 5, 6]}
    x = conv2d(sized, w)
"""


def program(ops):
    return HEAD + "\n".join(ops.split(";")) + "\nfetch y"


def fill(name, value):
    return f"{name} = fill_constant() {{shape=[1], dtype=5, value={value}}}"


TANH_TAIL = "t = tanh(u); g = scale(t) {bias=1.0}; h = scale(x) {scale=0.5}; y = elementwise_mul(h, g)"
ACTIVATIONS = [
    ("swish", "g = sigmoid(x); y = elementwise_mul(g, x)"),
    ("swish", "s = scale(x) {scale=1.702}; g = sigmoid(s); y = elementwise_mul(x, g)"),
    ("swish", "n = scale(x) {scale=-1.0}; e = exp(n); d = scale(e) {bias=1.0}; y = elementwise_div(x, d)"),
    ("gelu", f"{fill('r', 1.4142135)}; s = elementwise_div(x, r); e = erf(s); {fill('one', 1.0)};"
             "g = elementwise_add(one, e); m = elementwise_mul(x, g); y = scale(m) {scale=0.5}"),
    ("gelu", "c = pow(x) {factor=3.0}; k = scale(c) {scale=0.044715}; s = elementwise_add(x, k);"
             "u = scale(s) {scale=0.7978845608};" + TANH_TAIL),
    ("gelu", "q = elementwise_mul(x, x); k = scale(q) {scale=0.044715, bias=1.0}; s = scale(x) {scale=0.79788456};"
             "u = elementwise_mul(s, k);" + TANH_TAIL),
    ("mish", "s = softplus(x); g = tanh(s); y = elementwise_mul(x, g)"),
    ("mish", "e = exp(x); p = scale(e) {bias=1.0}; s = log(p); g = tanh(s); y = elementwise_mul(g, x)"),
    ("hard_swish", "s = scale(x) {bias=3.0}; g = relu6(s); m = elementwise_mul(x, g); y = scale(m) {scale=0.16666667}"),
    ("hard_swish", "s = scale(x) {bias=3.0}; g = clip(s) {min=0.0, max=6.0}; y = elementwise_mul(x, g)"),
    ("hard_swish", "g = hard_sigmoid(x) {slope=0.2, offset=0.5}; y = elementwise_mul(x, g)"),
]  # fmt: skip


@pytest.mark.parametrize(("type", "ops"), ACTIVATIONS)
def test_an_activation_becomes_its_op(check, type, ops):
    assert set(op_counts(check(program(ops)))) - {"reshape2", "scale", "assign"} == {"conv2d", type}


@pytest.mark.parametrize(
    "ops",
    [
        "s = scale(x) {bias=1.0}; g = sigmoid(s); y = elementwise_mul(x, g)",
        "s = scale(x) {scale=0.70710678}; g = erf(s); y = elementwise_mul(x, g)",
        "s = scale(x) {bias=2.0}; g = relu6(s); y = elementwise_mul(x, g)",
        "s = softplus(x) {beta=2.0}; g = tanh(s); y = elementwise_mul(x, g)",
        "c = pow(x) {factor=3.0}; k = scale(c) {scale=0.05}; s = elementwise_add(x, k);"
        "u = scale(s) {scale=0.7978845608};" + TANH_TAIL,
        "g = sigmoid(x); m = elementwise_mul(x, g); y = elementwise_sub(m, g)",
    ],
)
def test_a_function_that_only_looks_alike_stays(check, ops):
    assert not {"swish", "gelu", "mish", "hard_swish"} & set(op_counts(check(program(ops), on_paddle=False)))


def norm(axes, epsilon=1e-6, square="pow(c) {factor=2.0}", last="r = sqrt(e); n = elementwise_div(c, r)"):
    mean = f"{{dim={axes}, keep_dim=True}}"
    return program(
        f"m = reduce_mean(x) {mean}; c = elementwise_sub(x, m); q = {square}; v = reduce_mean(q) {mean};"
        f"e = scale(v) {{bias={epsilon}}}; {last}; s = elementwise_mul(gamma, n); y = elementwise_add(s, beta)"
    )


@pytest.mark.parametrize(
    ("text", "transposes"),
    [
        (norm([1]), 2),
        (norm([2], square="square(c)", last="r = rsqrt(e); n = elementwise_mul(r, c)"), 2),
        (norm([-1], square="elementwise_mul(c, c)"), 0),
    ],
    ids=["channels", "height", "last"],
)
def test_a_layer_norm_becomes_its_op(check, text, transposes):
    counts = op_counts(check(text))
    assert (counts["layer_norm"], counts["reduce_mean"], counts["transpose2"]) == (1, 0, transposes)


def test_a_layer_norm_with_an_epsilon_that_the_op_refuses_stays(check):
    assert "epsilon" in missed(check(norm([1], epsilon=0.01), on_paddle=False))


@pytest.mark.parametrize("text", [norm([1]), program(ACTIVATIONS[0][1])], ids=["norm", "swish"])
def test_the_portable_target_keeps_the_authors_ops(check, text):
    assert not {"layer_norm", "swish"} & set(op_counts(check(text, target="portable", on_paddle=False)))
