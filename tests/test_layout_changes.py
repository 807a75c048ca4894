"""Squeezes around 1-D convolutions cancel, and channel shuffles go into weights."""

import itertools

import pytest
from harness import op_counts

import graphopt


def conv1d(y, x, weight="w"):
    return f"""
        {y}_in = unsqueeze2({x}) {{axes=[-2]}}
        {y}_out = conv2d({y}_in, {weight}) {{paddings=[0, 1]}}
        {y} = squeeze2({y}_out) {{axes=[-2]}}"""


SEQUENCE = """
    feed x: float32[-1,4,-1]
    weight w: float32[4,4,1,3]
    weight gain: float32[4,1]
    weight up: float32[4,4,4,1]"""


@pytest.mark.parametrize(
    "between",
    [
        "b = leaky_relu(a) {alpha=0.1}",
        "s = elementwise_add(a, x)\nb = relu(s)",
        "t = tanh(a)\nb = elementwise_sub(gain, t)",
        "[p, q] = split(a) {axis=1, num=2}\ng = sigmoid(q)\nm = elementwise_mul(p, g)\nb = concat([m, q]) {axis=1}",
    ],
)
def test_ops_between_1d_convolutions_work_on_images(check, between):
    counts = op_counts(check(f"{SEQUENCE}{conv1d('a', 'x')}\n{between}{conv1d('y', 'b')}\nfetch y"))
    assert (counts["unsqueeze2"], counts["squeeze2"]) == (1, 1)


def test_a_sequence_that_others_read_is_still_there(check):
    text = f"{SEQUENCE}{conv1d('a', 'x')}\nb = relu(a)\nz = softmax(b){conv1d('y', 'b')}\nfetch y, z, b"
    assert op_counts(check(text))["unsqueeze2"] == 1


def test_a_1d_transposed_convolution_turns_to_join_its_neighbours(check):
    text = f"""{SEQUENCE}{conv1d("a", "x")}
        tall = unsqueeze2(a) {{axes=[-1]}}
        taller = conv2d_transpose(tall, up) {{strides=[2, 1], paddings=[1, 2, 0, 0]}}
        b = squeeze2(taller) {{axes=[-1]}}{conv1d("y", "b")}
        fetch y
    """
    counts = op_counts(check(text))
    assert (counts["unsqueeze2"], counts["squeeze2"]) == (1, 1)


def shuffle(y, x):
    return f"""
        {y}_groups = reshape2({x}) {{shape=[0, 2, 4, 5, 6]}}
        {y}_turned = transpose2({y}_groups) {{axis=[0, 2, 1, 3, 4]}}
        {y} = reshape2({y}_turned) {{shape=[0, 8, 5, 6]}}"""


IMAGE = """
    feed image: float32[-1,4,5,6]
    weight w: float32[4,4,1,1]
    weight wide: float32[8,4,1,1]
    weight depthwise: float32[8,1,3,3]
    weight last: float32[3,8,1,1]
    x = reshape2(image) {shape=[0, 4, 5, 6]}"""
UNITS = f"""{IMAGE}
    a = conv2d(x, w)
    first = concat([x, a]) {{axis=1}}{shuffle("mixed", "first")}
    [kept, used] = split(mixed) {{axis=1, num=2}}
    b = conv2d(used, w)
    second = concat([kept, b]) {{axis=1}}
    both = shuffle_channel(second) {{group=2}}
    d = depthwise_conv2d(both, depthwise) {{groups=8, paddings=[1, 1]}}
    r = relu(d)
    y = conv2d(r, last)
    fetch y
"""


def test_shuffles_go_into_the_convolutions_that_read_them(check):
    assert not {"transpose2", "shuffle_channel"} & set(op_counts(check(UNITS)))


def test_a_shuffle_that_is_an_output_stays(check):
    assert "shuffle_channel" in op_counts(check(UNITS.replace("fetch y", "fetch y, both"), on_paddle=False))


@pytest.mark.parametrize("ops", [shuffle("y", "b"), "\ny = channel_shuffle(b) {groups=2}"], ids=["spelt", "op"])
def test_a_shuffle_goes_into_the_convolution_before_it(check, ops):
    text = f"{IMAGE}\na = conv2d(x, wide)\nb = relu(a){ops}\nfetch y"
    assert not {"transpose2", "channel_shuffle"} & set(op_counts(check(text)))


def test_a_transpose_that_moves_pixels_stays(check):
    text = f"{IMAGE}\na = conv2d(x, wide){shuffle('y', 'a').replace('2, 1, 3, 4', '2, 3, 1, 4')}\nfetch y"
    assert "transpose2" in op_counts(check(text, on_paddle=False))


def test_a_norm_and_an_activation_join_the_1d_convolution_before_them(check):
    text = f"""{SEQUENCE}
        weight mean: float32[4]
        weight positive: float32[4] = [1.0, 2.0, 0.5, 1.5]{conv1d("a", "x")}
        b = batch_norm(a, positive, mean, mean, positive) {{is_test=True}}
        y = relu(b)
        fetch y
    """
    result = check(text)
    assert "batch_norm" not in op_counts(result)
    assert result.graph.fetches[0].made_by("squeeze2")


def test_causal_padding_joins_a_1d_convolution(check):
    text = f"""{SEQUENCE}
        volume = unsqueeze2(x) {{axes=[3, 4]}}
        longer = pad3d(volume) {{paddings=[0, 0, 0, 0, 2, 0]}}
        a = squeeze2(longer) {{axes=[3, 4]}}{conv1d("y", "a")}
        fetch y
    """
    assert op_counts(check(text)) == {"unsqueeze2": 1, "conv2d": 1, "squeeze2": 1}


def test_a_grouped_1d_convolution_can_be_split_on_the_new_ir(check):
    text = f"""
        feed x: float32[-1,8,-1]
        weight grouped: float32[8,4,1,3]
        weight w: float32[4,4,1,3]{conv1d("a", "x", "grouped").replace("{paddings", "{groups=2, paddings")}
        [p, q] = split(a) {{axis=1, num=2}}
        b = elementwise_mul(p, q){conv1d("y", "b")}
        fetch y
    """
    assert op_counts(check(text))["unsqueeze2"] == 1


def test_shared_names_keep_the_channels_that_the_new_ir_needs_to_fuse_a_bias(check):
    widths = [4, 8, 16, 12, 4]
    layers = "".join(
        f"""
        weight w{i}: float32[{outputs},{inputs},3,3]
        weight b{i}: float32[{outputs}]
        c{i} = conv2d(x{i}, w{i}) {{paddings=[1, 1]}}
        a{i} = elementwise_add(c{i}, b{i}) {{axis=1}}
        x{i + 1} = swish(a{i})"""
        for i, (inputs, outputs) in enumerate(itertools.pairwise(widths))
    )
    result = check(f"feed x0: float32[-1,4,32,32]{layers}\nfetch x4", on_paddle=False)
    written = graphopt.optimize(result.program, result.params, passes=[], verify=False, bench=False).graph
    assert [op.writes[0].declared.shape[1] for op in written.ops() if op.type == "conv2d"] == widths[1:]


def joined_phases(axes, order, axis):
    cut = "strided_slice(x) {{axes={}, starts={}, ends=[2147483647, 2147483647], strides=[2, 2], infer_flags=[1, 1]}}"
    lines = [
        f"p{index} = " + cut.format(axes, [int(digit) for digit in phase]) for index, phase in enumerate(order.split())
    ]
    return "\n".join([*lines, f"joined = concat([p0, p1, p2, p3]) {{axis={axis}}}\n"])


@pytest.mark.parametrize(
    ("order", "attributes", "slices"),
    [("00 10 01 11", "paddings=[1, 1]", 0), ("11 00 10 01", "paddings=[0, 1, 2, 0], strides=[2, 1]", 0),
     ("00 10 01 11", "dilations=[2, 2]", 4)],
)  # fmt: skip
def test_joined_phases_become_a_stride(check, order, attributes, slices):
    program = "feed x: float32[-1,3,-1,-1]\nweight w: float32[8,12,3,2]\n" + joined_phases([2, 3], order, 1)
    result = check(program + f"y = conv2d(joined, w) {{{attributes}}}\nfetch y")
    assert op_counts(result)["strided_slice"] == slices


@pytest.mark.parametrize(("order", "slices"), [("00 10 01 11", 0), ("00 01 10 11", 0), ("11 00 10 01", 4)])
def test_joined_phases_of_a_channels_last_image_become_a_transpose(check, order, slices):
    program = "feed i: float32[2,4,6,3]\nx = tanh(i)\n" + joined_phases([1, 2], order, -1) + "y = tanh(joined)\nfetch y"
    assert op_counts(check(program, input_shapes={"i": [2, 4, 6, 3]}))["strided_slice"] == slices
