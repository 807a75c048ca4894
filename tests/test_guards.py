"""Each guard, on a program that Paddle gets right only thanks to the copy `~`, which buffer-elision removes."""

import re
import textwrap

import pytest
from harness import body, op_counts

IMAGE, ROWS, STACK = "feed x: float32[-1,8,6,6]; ", "feed x: float32[-1,8]; ", "feed x: float32[-1,4,4]; "
CONV = IMAGE + "c = conv2d(x, ?[8,8,1,1]); "
FC = ROWS + "p = matmul_v2(x, ?[8,8]); f = elementwise_add(p, ?[8]); "
PROGRAMS = {
    "second-activation": FC + "a = sigmoid(f); y = tanh(~a)",
    "clip-by-tensors": ROWS + "weight low: float32[1] = [0.5]; a = elementwise_add(x, x); y = clip(~a, Min=low)",
    "scale-of-shared-product": STACK + "k = exp(x); p = matmul_v2(x, k); s = scale(~p) {scale=2.0}; y = sum([s, p])",
    "broadcast-product": STACK + "m = reduce_max(x) {dim=[1], keep_dim=True}; p = matmul_v2(m, x); y = add(~p, x)",
    "broadcast-residual": CONV + "g = pool2d(x) {global_pooling=True}; e = conv2d(g, ?[8,8,1,1]); y = add(~c, ~e)",
    "bias-off-the-channels": CONV + "y = add(~c, ?[6]) {axis=3}",
    "layer-of-high-rank": "feed x: float32[-1,2,3,2,8]; p = matmul_v2(x, ?[8,4]); y = add(~p, ?[4])",
    "reshape-of-onednn-image": CONV + "r = reshape2(~c) {shape=[0, 8, -1]}; t = transpose2(r) {axis=[0, 2, 1]}; "
    "feed k: float32[-1,8,3]; y = matmul_v2(t, k)",
    "product-of-onednn-image": CONV + "y = matmul_v2(~c, ?[1,1,6,3])",
    "product-with-itself": STACK + "s = scale(x) {scale=2.0}; y = matmul_v2(~s, s)",
    "leaky-relu-after-convolution": CONV + "y = leaky_relu(~c)",
    "leaky-relu-after-product": ROWS + "p = matmul_v2(x, ?[8,8]); y = leaky_relu(~p)",
    "computed-bias": ROWS + "p = matmul_v2(x, ?[8,8]); m = reduce_mean(x) {keep_dim=True}; y = add(~p, m)",
    "broadcast-bias": CONV + "y = add(~c, ?[6,6])",
    "second-scale": FC + "a = relu(f); s = scale(a) {scale=2.0}; y = scale(~s) {scale=3.0}",
    "cut-of-blocked-image": IMAGE + "c = conv2d_transpose(x, ?[8,8,3,3]); [a, b] = split(~c) {num=2, axis=1}; "
    "y = elementwise_mul(a, b)",
    "fusion-off-float32": ROWS + "i = cast(x) {out_dtype=2}; j = add(i, i); y = scale(~j) {scale=2.0}",
    "nearest-on-plain-kernel": CONV + "y = nearest_interp_v2(c) {scale=[1.5, 1.5], interp_method='nearest'}",
    "prelu-as-onednn-expects": ROWS + "a = tanh(x); y = prelu(a, ?[1]) {data_format='NC'}",
    "relu-of-shared-norm": IMAGE
    + "weight v: float32[8] = [1.0]; n = batch_norm(x, ?[8], ?[8], ?[8], v) {is_test=True}; "
    "r = relu(~n); y = elementwise_mul(r, n)",
    "sizes-of-one-rank": ROWS + "s = shape(x); n = slice(s) {axes=[0], starts=[0], ends=[1], decrease_axis=[0]}; "
    "w = fill_constant() {shape=[1], dtype=2, value=8.0}; "
    "y = fill_constant(ShapeTensorList=[n, w]) {shape=[-1, 8], value=1.0}",
    "fill-value-as-number": ROWS + "f = fill_constant() {shape=[8], str_value='3'}; y = elementwise_mul(x, f)",
    "bypass-scratch-weight": ROWS + "weight s: float32[1,8]; s = assign(x); t = tanh(s); y = add(t, x)",
    "keep-out-of-place": ROWS + "a = tanh(x); s = silu(a); y = elementwise_mul(s, a)",
}


def expand(short):
    """`?[dims]` is a new weight, and `~a` a copy of `a`."""
    lines = []
    for statement in short.replace(" add(", " elementwise_add(").split("; "):
        for dims in re.findall(r"\?\[[\d,]*\]", statement):
            statement = statement.replace(dims, f"w{len(lines)}", 1)
            lines.append(f"weight w{len(lines)}: float32{dims[1:]}")
        lines += [f"{name}.copy = assign({name})" for name in re.findall(r"~(\w+)", statement)]
        lines.append(re.sub(r"~(\w+)", r"\1.copy", statement))
    return "\n".join([*lines, "fetch y"])


@pytest.mark.parametrize("guard", PROGRAMS)
def test_a_guard_keeps_paddle_right(check, guard):
    result = check(expand(PROGRAMS[guard]), passes=["buffer-elision"])
    assert guard in [rewrite.rule for rewrite in result.report.fitting.rewrites]


def test_a_copy_that_makes_a_later_kernel_fast_stays(check):
    result = check(expand(CONV + "m = reduce_mean(~c) {dim=[2, 3]}; y = exp(m)"))
    assert [op.type for op in result.graph.ops()].count("assign") == 1


def test_no_scale_follows_an_activation_that_only_the_new_ir_keeps_apart(check):
    result = check(expand(CONV + "a = leaky_relu(c); d = dropout(a) {is_test=True}; y = scale(d) {bias=0.5}"))
    assert result.graph.fetches[0].producer.input("X").made_by("dropout")


def test_an_output_that_was_plain_stays_plain(check):
    result = check(expand(CONV + "y = add(x, ~c)"))
    assert result.graph.fetches[0].producer.type == "assign"


def test_a_quantized_model_shares_no_name(check):
    text = expand(ROWS + "a = exp(x); b = tanh(a); c = exp(b); d = tanh(c); y = exp(d) {out_threshold=3.0}")
    names = [value.name for value in check(text).graph.values()]
    assert len(set(names)) == len(names)


def test_channels_last_volumes_become_channels_first(check):
    result = check("""
        feed x: float32[-1,4,6,6,3]
        weight w: float32[8,3,3,3,3]
        weight up: float32[8,2,2,2,2]
        a = conv3d(x, w) {paddings=[1, 1, 1], data_format='NDHWC'}
        b = relu(a)
        c = pool3d(b) {ksize=[2, 2, 2], strides=[2, 2, 2], data_format='NDHWC'}
        y = conv3d_transpose(c, up) {strides=[2, 2, 2], data_format='NHWC'}
        fetch y
    """)
    assert op_counts(result)["transpose2"] == 2


def test_channels_last_ops_become_channels_first(check):
    nhwc = "{data_format='NHWC'}"
    result = check(expand(
        f"feed x: float32[-1,6,5,8]; n = layer_norm(x) {{begin_norm_axis=3}}; c = conv2d(n, ?[8,8,1,1]) {nhwc}; "
        f"b = add(c, ?[8]); r = relu(b); p = pool2d(r) {nhwc}; j = concat([p, r]) {{axis=3}}; "
        f"e = conv2d(j, ?[8,16,1,1]) {nhwc}; y = matmul_v2(e, ?[8,3])"
    ))  # fmt: skip
    assert "NHWC" not in body(result)
    assert op_counts(result)["transpose2"] == 2


def test_a_loop_starts_from_a_plain_copy(check):
    loop = """
        n = shape(x)
        rows = slice(n) {axes=[0], starts=[0], ends=[1]}
        i = fill_constant() {shape=[1], dtype=2, value=2.0}
        more = less_than(i, rows)
        while(Condition=more):
          t = tanh(state)
          state = assign(t)
          i = increment(i)
          more = less_than(i, rows)
        y = elementwise_add(state, early)
    """
    start = expand(CONV + "state = relu(c); early = conv2d(state, ?[8,8,1,1])").removesuffix("fetch y")
    result = check(start + textwrap.dedent(loop) + "fetch y")
    assert [each.rule for each in result.report.fitting.rewrites][:2] == ["start-loop-from-copy", "read-ahead-of-copy"]


def test_a_loop_may_overwrite_a_feed_that_onednn_has_read(check):
    loop = """
        i = fill_constant() {shape=[1], dtype=3, value=0.0}
        steps = fill_constant() {shape=[1], dtype=3, value=3.0}
        more = less_than(i, steps)
        while(Condition=more):
          t = tanh(x)
          x = assign(t)
          i = increment(i)
          more = less_than(i, steps)
        y = elementwise_add(x, early)
    """
    result = check(expand(IMAGE + "early = exp(x)").removesuffix("fetch y") + textwrap.dedent(loop) + "fetch y")
    assert "feed-before-loop" in [each.rule for each in result.report.fitting.rewrites]


def test_a_single_slope_is_repeated_for_onednns_fast_kernel(check):
    result = check("""
        feed x: float32[-1,3,-1,-1]
        weight w: float32[8,3,1,1]
        weight slope: float32[1]
        c = conv2d(x, w)
        y = prelu(c, slope)
        fetch y
    """)
    assert [op.attrs["mode"] for op in result.graph.ops() if op.type == "prelu"] == ["channel"]
