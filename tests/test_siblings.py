"""Layers that read one input, joined and taken apart."""

import pytest
from harness import op_counts

IMAGE = "feed i: float32[-1,3,16,16]\nweight first: float32[8,3,1,1]\nc = conv2d(i, first)\nx = tanh(c)\n"


@pytest.mark.parametrize(("strides", "convolutions"), [(1, 1), (2, 2)])
def test_sibling_heads_share_one_convolution(check, strides, convolutions):
    result = check(f"""
        feed x: float32[-1,4,-1,-1]
        weight w: float32[24,4,3,3]
        weight v: float32[24,4,3,3]
        weight bias: float32[24]
        a = conv2d(x, w)
        y = relu(a)
        b = conv2d(x, v) {{strides={[strides] * 2}}}
        c = elementwise_add(b, bias) {{axis=1}}
        z = relu(c)
        fetch y, z
    """)
    assert op_counts(result)["conv2d"] == convolutions


def experts(join, last="relu($)"):
    lines = ["feed x: float32[-1,6]"]
    for index, activation in enumerate(["relu($)", "relu($)", last]):
        lines += [
            f"weight w{index}: float32[6,4]",
            f"weight b{index}: float32[4]",
            f"p{index} = matmul_v2(x, w{index})",
        ]
        lines += [
            f"l{index} = elementwise_add(p{index}, b{index})",
            f"e{index} = " + activation.replace("$", f"l{index}"),
        ]
    return "\n".join([*lines, f"y = {join}", "fetch y"])


@pytest.mark.parametrize(
    ("program", "products"),
    [
        (experts("concat([e2, e0, e1]) {axis=-1}"), 1),
        (experts("stack([e0, e1, e2]) {axis=1}"), 1),
        (experts("concat([e0, e1, e2]) {axis=0}"), 3),
        (experts("stack([e0, e1, e2]) {axis=-1}"), 3),
        (experts("concat([e0, e1, e2]) {axis=1}", "tanh($)"), 3),
    ],
    ids=["concat", "stack", "rows", "last axis", "another activation"],
)
def test_joined_experts_become_one_product(check, program, products):
    assert op_counts(check(program))["matmul_v2"] == products


@pytest.mark.parametrize(("attributes", "count"), [("paddings=[1, 1]", 2), ("paddings=[2, 2], dilations=[2, 2]", 3)])
def test_joined_convolutions_of_one_geometry_become_one(check, attributes, count):
    result = check(
        IMAGE + "weight v: float32[4,8,3,3]\nweight w: float32[6,8,3,3]\na = conv2d(x, v) {paddings=[1, 1]}\n"
        f"b = conv2d(x, w) {{{attributes}}}\ny = concat([a, b]) {{axis=1}}\nfetch y"
    )
    assert op_counts(result)["conv2d"] == count


@pytest.mark.parametrize(("channels", "splits"), [(32, 0), (40, 1)])
def test_a_split_convolution_becomes_two_unless_that_pads_channels(check, channels, splits):
    result = check(
        IMAGE
        + f"weight w: float32[{channels},8,3,3]\nweight b: float32[{channels}]\nk = conv2d(x, w) {{paddings=[1, 1]}}\n"
        "l = elementwise_add(k, b) {axis=1}\nOut=[p, q] = split(X=l) {num=2, axis=1}\n"
        "t = tanh(p)\ns = sigmoid(q)\ny = elementwise_mul(t, s)\nfetch y"
    )
    assert op_counts(result)["split"] == splits


def test_a_split_product_keeps_its_activation(check):
    result = check("""
        feed x: float32[-1,-1,8]
        weight w: float32[8,96]
        weight b: float32[96]
        p = matmul_v2(x, w)
        l = elementwise_add(p, b)
        g = gelu(l)
        Out=[y, z] = split(X=g) {sections=[32, 64], axis=2}
        fetch y, z
    """)
    assert op_counts(result) == {"matmul_v2": 2, "elementwise_add": 2, "gelu": 2}


@pytest.mark.parametrize("join", ["concat([a, b]) {axis=1}", "elementwise_add(a, b)"])
def test_layers_that_read_a_variable_before_and_after_a_write_stay_apart(check, join):
    result = check(
        f"""
        feed x: float32[2,6]
        weight memory: float32[2,6]
        weight v: float32[6,4]
        weight w: float32[6,4]
        a = matmul_v2(memory, v)
        memory = tanh(x)
        b = matmul_v2(memory, w)
        y = {join}
        fetch y
    """,
        on_paddle=False,
    )
    assert op_counts(result)["matmul_v2"] == 2
