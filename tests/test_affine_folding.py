from collections import Counter

import numpy as np
import pytest
from harness import missed, op_counts

from graphopt.formats.program_desc import PROGRAM_DESC

IMAGE = """
    feed x: float32[-1,4,-1,-1]
    weight w: float32[4,4,3,3]
    weight grouped: float32[4,2,3,3]
    weight depthwise: float32[4,1,3,3]
    weight point: float32[4,4,1,1]
    weight s: float32[4]
    weight t: float32[4]
    weight positive: float32[4] = [0.5, 1, 2, 3]
    weight column: float32[1,4,1,1]
    weight k: float32[1]
"""
FOUR_CHANNELS = {"input_shapes": {"x": (-1, 4, -1, -1)}}  # Or else one channel might be fed, and broadcast.
NORM = "batch_norm({}, s, t, t, positive) {{is_test=True}}"


def image(*lines):
    return "\n".join([IMAGE.replace("    ", ""), *lines, "fetch y"])


@pytest.mark.parametrize(
    "affine",
    [
        NORM.format("a"),
        "affine_channel(a, s, t) {data_layout='NCHW'}",
        "scale(a) {scale=2.0, bias=1.0, bias_after_scale=False}",
        "elementwise_sub(column, a)",
        "elementwise_sub(a, t) {axis=1}",
        "elementwise_add(k, a)",
    ],
)
def test_each_kind_of_map_folds(check, affine):
    result = check(image("a = conv2d(x, w)", f"b = {affine}", "y = elementwise_div(b, positive) {axis=1}"))
    assert op_counts(result) - Counter(["assign"]) == {"conv2d": 1, "elementwise_add": 1}  # A plain output stays so.


@pytest.mark.parametrize(
    "linear",
    [
        "conv2d(x, grouped) {groups=2, strides=[2, 2]}",
        "depthwise_conv2d(x, depthwise) {groups=4, paddings=[1, 1]}",
        "conv2d_transpose(x, w) {strides=[2, 2]}",
        "conv2d_transpose(x, grouped) {groups=2}",
    ],
)
def test_each_kind_of_convolution_takes_a_scale_from_both_sides(check, linear):
    program = image(
        "a = elementwise_mul(x, s) {axis=1}", "b = " + linear.replace("(x", "(a"), "y = " + NORM.format("b")
    )
    assert op_counts(check(program, **FOUR_CHANNELS)) == {linear.partition("(")[0]: 1, "elementwise_add": 1}


def test_channels_last(check):
    program = image(
        "moved = transpose2(x) {axis=[0, 2, 3, 1]}",
        "a = conv2d(moved, w) {data_format='NHWC'}",
        "y = batch_norm(a, s, t, t, positive) {is_test=True, data_layout='NHWC'}",
    )
    assert "batch_norm" not in op_counts(check(program))


@pytest.mark.parametrize(
    "linear",
    [
        "matmul_v2(a, w)",
        "matmul_v2(a, w) {trans_y=True}",
        "matmul(a, w) {alpha=0.5}",
        "mul(a, w) {x_num_col_dims=2}",
        "fc(a, w, t) {in_num_col_dims=2}",
    ],
)
def test_each_kind_of_product_takes_a_map_from_both_sides(check, linear):
    program = f"""
        feed x: float32[-1,-1,4]
        weight w: float32[4,4]
        weight s: float32[4]
        weight t: float32[4]
        scaled = elementwise_mul(x, s)
        a = elementwise_add(scaled, t)
        b = {linear}
        y = elementwise_mul(b, t)
        fetch y
    """
    result = check(program, input_shapes={"x": (-1, -1, 4)})
    assert op_counts(result).total() == (1 if linear.startswith("fc") else 2)


@pytest.mark.parametrize(("conv", "scales"), [("conv2d(a, w)", 0), ("conv2d(a, w) {paddings=[1, 1]}", 1)])
def test_a_shift_folds_forward_only_without_padding(check, conv, scales):
    program = image("scaled = elementwise_mul(k, x)", "a = elementwise_add(scaled, k)", f"y = {conv}")
    counts = op_counts(check(program))
    assert (counts["scale"], counts["elementwise_mul"]) == (scales, 0)


def test_no_scale_follows_a_fused_activation(check):
    """Paddle Lite would fold it into the convolution, across the activation."""
    lines = ["a = conv2d(x, w)", "b = relu(a)", "c = elementwise_mul(k, b)", "d = elementwise_add(c, k)"]
    result = check(image(*lines, "y = conv2d(d, w) {paddings=[1, 1]}"), target="portable")
    assert op_counts(result) == {"conv2d": 2, "relu": 1, "elementwise_add": 1}


def test_what_cannot_fold_becomes_one_op(check):
    program = image("a = elementwise_mul(x, column)", "b = " + NORM.format("a"), "y = scale(b) {bias=2.0}")
    assert op_counts(check(program, skip=["fast-kernels"], **FOUR_CHANNELS)) == {"batch_norm": 1}


def test_a_shared_weight_is_never_changed(check):
    result = check(
        image(
            "other = relu(x)",
            "a = conv2d(x, w)",
            "b = conv2d(other, w)",
            "c = " + NORM.format("a"),
            "d = batch_norm(b, t, s, s, positive) {is_test=True}",
            "plain = tanh(c)",
            "taken = fill_constant() {shape=[1], dtype=0, value=1.0}",
            "conditional_block(Cond=taken) {is_scalar_condition=True}:",
            "  inner = tanh(x)",
            "  plain = conv2d(inner, w)",
            "y = concat([c, d, plain])",
        )
    )
    assert "batch_norm" not in op_counts(result)


@pytest.mark.parametrize(
    "addend", ["elementwise_add(a, rows) {axis=0}", "elementwise_add(a, full)", "elementwise_add(a, fed)"]
)
def test_only_a_per_channel_constant_is_a_bias(check, addend):
    program = f"""
        feed x: float32[3,4]
        feed fed: float32[3]
        weight w: float32[4,3]
        weight rows: float32[3]
        weight full: float32[3,3]
        a = mul(x, w)
        b = {addend}
        y = scale(b) {{scale=2.0}}
        fetch y
    """
    result = check(program, input_shapes={"x": (3, 4), "fed": (3,)})
    assert "w" in [value.name for value in result.graph.values()]


def test_a_padded_fc_is_refused(check):
    result = check("""
        feed x: float32[-1,128]
        weight w: float32[132,132]
        weight b: float32[128]
        a = fc(x, w, b) {padding_weights=True}
        y = elementwise_mul(a, b)
        fetch y
    """)
    assert "padding_weights" in missed(result)


def test_a_result_with_another_reader_is_refused(check):
    result = check(image("a = conv2d(x, w)", "b = " + NORM.format("a"), "y = concat([a, b])"))
    assert "another reader" in missed(result)


def test_batch_statistics_are_refused(check):
    program = image("a = conv2d(x, w)", "y = batch_norm(a, s, t, column_mean, positive)")
    result = check(
        program.replace("weight k: float32[1]", "weight column_mean: float32[4]"), status="partial", on_paddle=False
    )
    assert "batch statistics" in missed(result)


def test_a_quantized_convolution_is_refused(check):
    result = check(image("a = conv2d(x, w) {quantization_type='post_kl'}", "y = " + NORM.format("a")))
    assert "quantized" in missed(result)


def test_large_outputs_pass_with_their_error_shown(check):
    program = image("a = conv2d(x, w)", "b = " + NORM.format("a"), "y = scale(b) {scale=3.3, bias=300.0}")
    assert 0 < check(program).report.verification.max_error < 1e-3


@pytest.mark.parametrize("between", ["c = relu(b)", "inner = relu(b)\nc = scale(inner)"])
def test_paddle_is_not_handed_two_activations_to_fuse(check, between):
    program = image("a = conv2d(x, w)", "b = elementwise_mul(a, s) {axis=1}", between, "y = sigmoid(c)")
    counts = op_counts(check(program))
    assert (counts["elementwise_mul"], counts["assign"] + counts["scale"]) == (0, 1)


@pytest.mark.parametrize(
    "first",
    [
        "a = depthwise_conv2d_transpose(x, depthwise) {groups=4}\nb = " + NORM.format("a"),
        "a = conv2d_transpose(x, grouped) {groups=2, strides=[2, 2], output_padding=[1, 1]}\nb = " + NORM.format("a"),
        "a = elementwise_mul(x, s) {axis=1}\nb = elementwise_mul(a, column)",
        "b = elementwise_sub(x, s) {axis=1}\ndead = tanh(b)",
    ],
)
def test_paddle_is_not_handed_an_axis_to_forget(check, first):
    assert op_counts(check(image(first, "y = relu(b)"))).keys().isdisjoint({"batch_norm", "tanh", "unsqueeze2"})


@pytest.mark.parametrize("second", ["c = conv2d(b, point)", "inner = conv2d(x, point)\nc = relu(inner)"])
def test_paddle_is_not_handed_an_activation_to_move_across_a_concat(check, second):
    lines = ["a = conv2d(x, point)", "b = elementwise_mul(a, s) {axis=1}", second, "d = concat([b, c]) {axis=1}"]
    assert op_counts(check(image(*lines, "y = sigmoid(d)")))["assign"] == 1


def test_a_large_folded_weight_is_mapped_from_a_file(check):
    program = "feed x: float32[-1,2048]\nweight w: float32[2048,2048]\na = mul(x, w)\ny = scale(a) {scale=0.5}\nfetch y"
    (weight,) = PROGRAM_DESC.stored_values(check(program).graph)
    assert isinstance(weight.weight.data.base, np.memmap)


@pytest.mark.parametrize(("width", "scale", "copies"), [(512, 1.0, 1), (128, 0.5, 1), (128, 1.0, 0), (16, 0.5, 0)])
def test_layers_are_kept_from_paddles_slow_chained_kernel(check, width, scale, copies):
    result = check(f"""
        feed x: float32[-1,{width}]
        weight w: float32[{width},{width}]
        weight v: float32[{width},{width}]
        weight b: float32[{width}]
        p = matmul_v2(x, w)
        q = elementwise_add(p, b)
        r = relu(q)
        h = scale(r) {{scale={scale}}}
        s = matmul_v2(h, v)
        t = elementwise_add(s, b)
        y = relu(t)
        fetch y
    """)
    assert (op_counts(result)["assign"], op_counts(result)["scale"]) == (copies, 0)


def test_no_batch_norm_is_added_as_it_refuses_an_empty_batch(check):
    program = image(
        "c = conv2d(x, w)", "r = relu(c)", "a = elementwise_mul(r, column)", "y = elementwise_add(a, column)"
    )
    assert "batch_norm" not in op_counts(check(program))


def test_affine_channel_takes_channels_last_by_default(check):
    program = image("a = conv2d(x, point)", "y = affine_channel(a, s, t)")
    assert op_counts(check(program, input_shapes={"x": (-1, 4, 4, 4)}, on_paddle=False))["affine_channel"] == 1


def test_a_layer_norm_that_paddle_fuses_stays_as_it_is_spelt(check):
    lines = [
        "mean = reduce_mean(x) {dim=[-1], keep_dim=True}",
        "centred = elementwise_sub(x, mean)",
        "squared = elementwise_pow(centred, two)",
        "variance = reduce_mean(squared) {dim=[-1], keep_dim=True}",
        "padded = elementwise_add(variance, epsilon)",
        "deviation = sqrt(padded)",
        "normal = elementwise_div(centred, deviation)",
        "scaled = elementwise_mul(normal, gamma)",
        "shifted = elementwise_add(scaled, beta)",
        "y = matmul_v2(shifted, w)",
    ]
    weights = ["two: float32[1] = [2]", "epsilon: float32[1] = [1e-5]", "gamma: float32[4]", "beta: float32[4]"]
    head = ["feed x: float32[-1,3,4]", "weight w: float32[4,4]", *(f"weight {each}" for each in weights)]
    program = "\n".join([*head, *lines, "fetch y"])
    check(program, "\n".join(lines), passes=["affine-folding"], input_shapes={"x": (-1, 3, 4)})
