import itertools

import pytest
from harness import op_counts
from random_programs import Program

from graphopt.pipeline import installed_passes


def test_transposes_cancel_and_reshapes_merge(check):
    check(
        """
        feed x: float32[-1,2,3,4]
        a = transpose2(x) {axis=[0, 2, 3, 1]}
        b = transpose2(a) {axis=[0, 3, 1, 2]}
        c = reshape2(b) {shape=[0, 2, -1]}
        y = unsqueeze2(c) {axes=[1]}
        fetch y
        """,
        "y = reshape2(x) {shape=[0, 1, 2, -1]}",
    )


def test_views_that_accept_an_empty_batch_do_not_become_a_reshape(check):
    body = "a = flatten_contiguous_range(x) {start_axis=2, stop_axis=3}\ny = unsqueeze2(a) {axes=[1]}"
    assert "reshape2" not in op_counts(check(f"feed x: float32[-1,2,3,4]\n{body}\nfetch y"))


@pytest.mark.parametrize(
    ("dims", "attrs"), [("-1,2,3,3", "interp_method='bilinear'"), ("-1,2,3,3,3", "interp_method='nearest'")]
)
def test_only_nearest_resizing_of_an_image_repeats_pixels(check, dims, attrs):
    program = f"""
        feed x: float32[{dims}]
        var y: float32[{dims}]
        y = nearest_interp(x) {{scale=2.0, align_corners=False, {attrs}}}
        fetch y
    """
    assert op_counts(check(program, status="skipped", verify=False, on_paddle=False)) == {"nearest_interp": 1}


def test_a_transpose_needs_no_squeezing(check):
    check(
        """
        feed x: float32[-1,5,1,-1]
        a = squeeze2(x) {axes=[2]}
        b = transpose2(a) {axis=[0, 2, 1]}
        y = unsqueeze2(b) {axes=[1]}
        fetch y
        """,
        "y = transpose2(x) {axis=[0, 2, 3, 1]}",
    )


@pytest.mark.parametrize(("options", "pads"), [("", 0), (", value=1.0", 1), (", mode='reflect'", 1)])
def test_only_zero_padding_joins_a_convolution(check, options, pads):
    result = check(
        f"""
        feed x: float32[-1,3,-1,-1]
        weight w: float32[4,3,3,3]
        deep = unsqueeze2(x) {{axes=[2]}}
        padded = pad3d(deep) {{paddings=[0, 1, 2, 3, 0, 0]{options}}}
        a = squeeze2(padded) {{axes=[2]}}
        y = conv2d(a, w) {{paddings=[1, 0], strides=[2, 2]}}
        fetch y
    """,
        passes=["algebra"],
    )
    assert op_counts(result)["pad3d"] == pads


def test_a_gate_with_a_shortcut_is_one_product(check):
    result = check("""
        feed x: float32[-1,3,-1,-1]
        gate = pool2d(x) {ksize=[1, 1], adaptive=True, pooling_type='avg'}
        gated = elementwise_mul(gate, x)
        y = elementwise_add(x, gated)
        fetch y
    """)
    assert op_counts(result) == {"pool2d": 1, "scale": 1, "elementwise_mul": 1}


@pytest.mark.parametrize(("middle", "products"), [(16, 1), (2, 2)])
def test_consecutive_products_merge_when_that_is_less_work(check, middle, products):
    result = check(f"""
        feed x: float32[-1,8]
        weight w: float32[8,{middle}]
        weight b: float32[{middle}]
        weight v: float32[8,{middle}]
        a = matmul(x, w) {{alpha=2.0}}
        biased = elementwise_add(a, b)
        y = matmul(biased, v) {{transpose_Y=True, alpha=0.25}}
        fetch y
    """)
    assert op_counts(result)["matmul"] == products


@pytest.mark.parametrize(("strides", "dilations", "convolutions"), [(1, 1, 1), (2, 1, 1), (1, 2, 2)])
def test_parallel_branches_merge_when_their_windows_line_up(check, strides, dilations, convolutions):
    result = check(f"""
        feed x: float32[-1,4,-1,-1]
        weight w: float32[4,4,3,3]
        weight v: float32[4,4,1,1]
        weight s: float32[4] = [1, 2, 3, 4]
        weight m: float32[4]
        a = conv2d(x, w) {{paddings={[dilations] * 2}, strides={[strides] * 2}, dilations={[dilations] * 2}}}
        b = conv2d(x, v) {{strides={[strides] * 2}}}
        c = batch_norm(b, s, s, m, s) {{is_test=True}}
        y = elementwise_add(a, c)
        fetch y
    """)
    assert op_counts(result)["conv2d"] == convolutions


@pytest.mark.parametrize(
    ("target", "aligned", "transposed"), [("cpu", False, 1), ("cpu", True, 0), ("portable", False, 0)]
)
def test_a_convolution_moves_before_upsampling(check, target, aligned, transposed):
    program = f"""
        feed x: float32[-1,16,-1,-1]
        weight w: float32[16,32,3,3]
        weight bias: float32[16]
        small = pool2d(x) {{ksize=[4, 4], strides=[4, 4], pooling_type='avg'}}
        large = nearest_interp_v2(small) {{scale=[4.0, 4.0], align_corners={aligned}, interp_method='nearest'}}
        joined = concat([x, large]) {{axis=1}}
        a = conv2d(joined, w) {{paddings=[1, 1]}}
        y = elementwise_add(a, bias) {{axis=1}}
        fetch y
    """
    assert op_counts(check(program, target=target))["conv2d_transpose"] == transposed


@pytest.mark.parametrize(("scale", "kept"), [(2.0, 0), (4.0, 1)])
def test_aligned_corners_repeat_pixels_only_when_doubling(check, scale, kept):
    program = f"""
        feed x: float32[-1,3,-1,-1]
        weight w: float32[3,3,1,1]
        a = conv2d(x, w)
        y = nearest_interp(a) {{scale={scale}, interp_method='nearest'}}
        fetch y
    """
    assert op_counts(check(program))["nearest_interp"] == kept


@pytest.mark.parametrize(("window", "transposed"), [(2, 0), (3, 2)])
def test_tiling_transposed_convolutions_become_pointwise(check, window, transposed):
    result = check(f"""
        feed x: float32[-1,36,-1,-1]
        weight w: float32[36,5,{window},{window}]
        weight b: float32[5]
        weight v: float32[5,1,3,3]
        weight c: float32[1]
        a = conv2d_transpose(x, w) {{strides=[2, 2]}}
        biased = elementwise_add(a, b) {{axis=1}}
        hidden = relu(biased)
        d = conv2d_transpose(hidden, v) {{strides=[3, 3]}}
        y = elementwise_add(d, c) {{axis=1}}
        fetch y
    """)
    assert op_counts(result)["conv2d_transpose"] == transposed


def test_equal_ops_run_once_and_unequal_ones_twice(check):
    result = check("""
        feed x: float32[-1,4,4]
        a = slice(x) {axes=[1], starts=[0], ends=[2]}
        b = slice(x) {axes=[1], starts=[0], ends=[2]}
        c = slice(x) {axes=[1], starts=[1], ends=[3]}
        y = concat([a, b, c])
        fetch y
    """)
    assert op_counts(result)["slice"] == 2


def test_only_invariant_work_leaves_a_loop(check):
    result = check("""
        feed x: float32[-1,4]
        weight w: float32[4,4]
        h = tanh(x)
        i = fill_constant() {shape=[1], dtype=3, value=0.0}
        n = fill_constant() {shape=[1], dtype=3, value=3.0}
        more = less_than(i, n)
        while(Condition=more):
          keys = matmul_v2(x, w)
          squashed = sigmoid(keys)
          query = relu(h)
          h = elementwise_add(squashed, query)
          i = increment(i)
          more = less_than(i, n)
        y = exp(h)
        fetch y
    """)
    assert [op.type for op in result.graph.blocks[1].ops] == ["relu", "elementwise_add", "increment", "less_than"]


PAIRS = list(itertools.combinations([each.name for each in installed_passes()], 2))


@pytest.mark.parametrize("index", range(len(PAIRS)), ids=["+".join(pair) for pair in PAIRS])
def test_passes_work_in_any_pair(check, index):
    result = check(Program(1000 + index).text, passes=PAIRS[index], on_paddle=False)
    assert tuple(record.name for record in result.report.passes) == PAIRS[index]


def test_a_pointwise_convolution_and_a_pixel_shuffle_become_a_transposed_one(check):
    result = check("""
        feed x: float32[-1,8,-1,-1]
        weight w: float32[64,8,1,1]
        c = conv2d(x, w)
        y = pixel_shuffle(c) {upscale_factor=2}
        fetch y
    """)
    assert {"conv2d_transpose"} <= set(op_counts(result)) <= {"conv2d_transpose", "assign"}


@pytest.mark.parametrize("bias", ["", "weight b: float32[24]"])
def test_packed_heads_get_a_product_each_on_the_old_ir(check, bias):
    parts = [
        f"{name} = slice(parts) {{axes=[0], decrease_axis=[0], starts=[{i}], ends=[{i + 1}], infer_flags=[1]}}"
        for i, name in enumerate("qkv")
    ]
    result = check(f"""
        feed x: float32[-1,-1,8]
        weight w: float32[8,24]
        {bias}
        product = matmul_v2(x, w)
        {"layer = elementwise_add(product, b)" * bool(bias)}
        packed = reshape2({"layer" if bias else "product"}) {{shape=[0, 0, 3, 2, 4]}}
        parts = transpose2(packed) {{axis=[2, 0, 3, 1, 4]}}
        {parts[0]}
        {parts[1]}
        {parts[2]}
        keys = transpose2(k) {{axis=[0, 1, 3, 2]}}
        scores = matmul_v2(q, keys)
        shares = softmax(scores)
        mixed = matmul_v2(shares, v)
        y = transpose2(mixed) {{axis=[0, 2, 1, 3]}}
        fetch y
    """)
    assert "slice" not in op_counts(result)
