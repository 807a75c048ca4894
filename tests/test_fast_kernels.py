import pytest
from harness import body, missed, op_counts

IMAGE = "feed i: float32[-1,3,32,32]\nweight w: float32[8,3,1,1]\nx = conv2d(i, w)\n"
PLAIN = "feed x: float32[-1,8,32,32]\n"
FIXED = PLAIN.replace("-1", "2")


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


@pytest.mark.parametrize(("target", "expected"), [("cpu", "swish"), ("paddleocr", "swish"), ("portable", "silu")])
def test_silu_becomes_swish_for_paddles_kernels(check, target, expected):
    assert expected in op_counts(check(IMAGE + "y = silu(x)\nfetch y", target=target, on_paddle=target == "cpu"))


def test_reductions_of_a_convolved_image_leave_the_reference_kernel(check):
    result = check(
        IMAGE + "a = reduce_mean(x) {dim=[-1, 2]}\nr = relu(x)\nb = reduce_mean(r) {dim=[2, 3], keep_dim=True}\n"
        "c = reduce_max(x) {dim=[2, 3]}\nd = reduce_sum(x) {dim=[3]}\nfetch a, b, c, d"
    )
    assert "reduce_mean" not in op_counts(result)
    assert "reduce_max(x)" not in body(result) and "reduce_sum(x)" not in body(result)


def test_reductions_of_a_plain_tensor_stay(check):
    line = "y = reduce_mean(x) {dim=[2, 3]}"
    check(f"{PLAIN}{line}\nfetch y", line, on_paddle=False)


def test_a_softmax_across_memory_is_spelt_out(check):
    result = check(IMAGE + "j = flip(x) {axis=[2]}\na = softmax(j) {axis=1}\nb = softmax(x) {axis=-2}\nfetch a, b")
    assert "softmax" not in op_counts(result)


def test_a_batch_that_may_be_empty_keeps_its_kernel(check):
    assert "may be empty" in missed(check(PLAIN + "y = softmax(x) {axis=1}\nfetch y", on_paddle=False))


@pytest.mark.parametrize(
    ("start", "options"), [(IMAGE, {}), (FIXED, {"target": "paddleocr"}), (FIXED, {"paddle_version": "3.3.1"})]
)
def test_a_softmax_that_is_fast_stays(check, start, options):
    result = check(start + "y = softmax(x) {axis=1}\nfetch y", on_paddle=False, **options)
    assert "softmax" in op_counts(result)
