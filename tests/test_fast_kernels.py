import pytest
from harness import body, missed, op_counts

IMAGE = "feed i: float32[-1,3,32,32]\nweight w: float32[8,3,1,1]\nx = conv2d(i, w)\n"
PLAIN = "feed x: float32[-1,8,32,32]\n"
FLIPPED = IMAGE.replace("x =", "c =") + "x = flip(c) {axis=[2]}\n"  # Plain, and never empty.


def test_small_powers_become_products(check):
    result = check(
        """
        feed x: float32[-1,8,32,32]
        weight four: float32[1] = [4.0]
        t = tanh(x)
        a = pow(t) {factor=2.0}
        b = elementwise_pow(x, four)
        c = pow(x) {factor=3.0}
        fetch a, b, c
        """
    )
    assert op_counts(result) == {"elementwise_mul": 3, "pow": 1, "tanh": 1}


@pytest.mark.parametrize(("target", "expected"), [("cpu", "swish"), ("paddleocr", "swish"), ("gpu", "silu")])
def test_silu_becomes_swish_for_paddles_kernels(check, target, expected):
    assert expected in op_counts(check(IMAGE + "y = silu(x)\nfetch y", target=target, on_paddle=target == "cpu"))


def test_reductions_of_a_convolved_image_leave_the_reference_kernel(check):
    result = check(
        IMAGE + "a = reduce_mean(x) {dim=[-1, 2]}\nr = relu(x)\nb = reduce_mean(r) {dim=[2, 3], keep_dim=True}\n"
        "c = reduce_max(x) {dim=[2, 3]}\nd = reduce_sum(x) {dim=[3]}\nfetch a, b, c, d"
    )
    assert "reduce_mean" not in op_counts(result)
    assert "reduce_max(x)" not in body(result) and "reduce_sum(x)" not in body(result)


@pytest.mark.parametrize("op", ["reduce_mean", "reduce_sum"])
def test_a_sum_over_channels_becomes_a_convolution(check, op):
    program = IMAGE.replace("[8,", "[16,") + f"r = tanh(x)\nm = {op}(r) {{dim=[1], keep_dim=True}}\n"
    counts = op_counts(check(program + "y = elementwise_mul(r, m)\nfetch y"))
    assert (counts[op], counts["conv2d"]) == (0, 2)


def test_reductions_of_a_plain_tensor_stay(check):
    line = "y = reduce_mean(x) {dim=[2, 3]}"
    check(f"{PLAIN}{line}\nfetch y", line, on_paddle=False)


def test_a_softmax_across_memory_is_spelt_out(check):
    result = check(IMAGE + "j = flip(x) {axis=[2]}\na = softmax(j) {axis=1}\nb = softmax(x) {axis=-2}\nfetch a, b")
    assert "softmax" not in op_counts(result)


def test_a_batch_that_may_be_empty_keeps_its_kernel(check):
    assert "may be empty" in missed(check(PLAIN + "y = softmax(x) {axis=1}\nfetch y", on_paddle=False))


@pytest.mark.parametrize(
    ("start", "options"), [(IMAGE, {}), (FLIPPED, {"target": "paddleocr"}), (FLIPPED, {"paddle_version": "3.3.1"})]
)
def test_a_softmax_that_is_fast_stays(check, start, options):
    result = check(start + "y = softmax(x) {axis=1}\nfetch y", on_paddle=False, **options)
    assert "softmax" in op_counts(result)


@pytest.mark.parametrize("sides", ["32,32", "-1,-1"])
def test_an_operand_is_expanded_to_a_pattern_that_has_a_kernel(check, sides):
    result = check(
        IMAGE.replace("32,32", sides) + "rows = reduce_mean(x) {dim=[3], keep_dim=True}\n"
        "columns = reduce_mean(x) {dim=[2], keep_dim=True}\nplanes = reduce_max(x) {dim=[2, 3], keep_dim=True}\n"
        "a = elementwise_mul(x, rows)\nb = elementwise_sub(columns, a)\ny = elementwise_mul(b, planes)\nfetch y"
    )
    assert op_counts(result)["expand_v2"] == 2


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
def test_padding_becomes_slices(check, mode):
    result = check(
        IMAGE.replace("32,32", "64,64") + "a = unsqueeze2(x) {axes=[2]}\n"
        f"b = pad3d(a) {{paddings=[2, 1, 0, 2, 0, 0], mode='{mode}'}}\ny = squeeze2(b) {{axes=[2]}}\nfetch y"
    )
    assert "pad3d" not in op_counts(result)


@pytest.mark.parametrize(("mode", "flips"), [("reflect", 1), ("replicate", 0)])
def test_a_sequence_is_padded_by_slices_too(check, mode, flips):
    result = check(
        "feed x: float32[2,32,256]\nt = tanh(x)\na = unsqueeze2(t) {axes=[3, 4]}\n"
        f"b = pad3d(a) {{paddings=[0, 0, 0, 0, 2, 5], mode='{mode}'}}\ny = squeeze2(b) {{axes=[3, 4]}}\nfetch y",
        input_shapes={"x": [2, 32, 256]},
    )
    assert (op_counts(result)["pad3d"], op_counts(result)["flip"]) == (0, flips)


@pytest.mark.parametrize(
    ("window", "attributes", "pads"),
    [
        ("9,9", "paddings=[4, 4]", 1),
        ("11,11", "paddings=[2, 1, 0, 2], strides=[4, 4]", 1),
        ("7,7", "paddings=[3, 3]", 0),
    ],
)
def test_a_wide_window_on_few_channels_is_padded_apart(check, window, attributes, pads):
    program = (
        f"feed x: float32[-1,3,-1,-1]\nweight w: float32[2,3,{window}]\ny = conv2d(x, w) {{{attributes}}}\nfetch y"
    )
    assert op_counts(check(program))["pad3d"] == pads


def test_a_wide_border_of_an_image_is_flipped(check):
    result = check(
        IMAGE.replace("32,32", "64,64").replace("[8,", "[16,")
        + "weight v: float32[4,16,3,3]\na = unsqueeze2(x) {axes=[2]}\n"
        "b = pad3d(a) {paddings=[4, 4, 4, 4, 0, 0], mode='reflect'}\np = squeeze2(b) {axes=[2]}\n"
        "y = conv2d(p, v)\nfetch y"
    )
    assert op_counts(result)["flip"] == 4


@pytest.mark.parametrize(("dims", "is_transposed"), [((2, 64, 128), True), ((2, 64, 1, 128), True), ((1, 128), False)])
def test_a_product_of_many_rows_stays_on_onednn(check, dims, is_transposed):
    program = f"feed x: float32{list(dims)}\nweight w: float32[128,512]\ny = matmul_v2(x, w)\nfetch y"
    result = check(program, on_paddle=is_transposed, input_shapes={"x": dims})
    assert ("trans_y=True" in body(result)) == is_transposed


@pytest.mark.parametrize(("start", "expected"), [(PLAIN, "affine_channel"), (IMAGE, "batch_norm")])
def test_a_norm_in_the_plain_layout_becomes_affine_channel(check, start, expected):
    result = check(
        start + "weight a: float32[8]\nweight v: float32[8] = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]\nr = tanh(x)\n"
        "n = batch_norm(r, v, a, a, v) {is_test=True}\ny = relu(n)\nfetch y"
    )
    assert expected in op_counts(result)


@pytest.mark.parametrize(("mask", "copies"), [("1,1,8,8", 1), ("1,1,1,8", 0)])
def test_a_mask_that_the_batch_shares_is_not_fused_into_a_product(check, mask, copies):
    result = check(f"""
        feed q: float32[-1,2,8,4]
        weight mask: float32[{mask}]
        k = tanh(q)
        scores = matmul_v2(q, k) {{trans_y=True}}
        y = elementwise_add(scores, mask)
        fetch y
    """)
    assert op_counts(result)["assign"] == copies
