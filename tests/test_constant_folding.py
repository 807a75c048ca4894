import numpy as np
import pytest
from harness import missed, op_counts

from graphopt.analysis.constants import constant_of
from graphopt.formats.text import parse_graph


def test_a_constant_subgraph_becomes_one_weight(check):
    result = check("""
        feed x: float32[-1,4]
        weight w: float32[3,4]
        t = transpose2(w) {axis=[1, 0]}
        s = scale(t) {scale=2.0, bias=1.0, bias_after_scale=False}
        y = matmul_v2(x, s)
        fetch y
    """)
    assert op_counts(result) == {"matmul_v2": 1}
    assert result.report.after.weight_bytes == result.report.before.weight_bytes


def test_dtype_shape_and_large_integers_are_kept(check):
    result = check(f"""
        feed x: int64[-1]
        weight w: int64[2,2] = [1, 2, {2**53 + 1}, 4]
        row = slice(w) {{axes=[0], starts=[1], ends=[2], decrease_axis=[0]}}
        y = concat([x, row])
        fetch y
    """)
    folded = constant_of(result.graph.fetches[0].producer.inputs["X"][1])
    assert (folded.dtype, folded.tolist()) == (np.int64, [2**53 + 1, 4])


def test_loop_state_is_no_constant(check):
    result = check("""
        feed x: float32[-1,4]
        i = fill_constant() {shape=[1], dtype=3, value=0.0}
        n = fill_constant() {shape=[1], dtype=3, value=3.0}
        more = less_than(i, n)
        while(Condition=more):
          i = increment(i)
          more = less_than(i, n)
        count = cast(i) {in_dtype=3, out_dtype=5}
        y = elementwise_mul(x, count)
        fetch y, i
    """)
    assert op_counts(result).keys() >= {"while", "increment", "cast"}


def test_a_persistable_that_is_written_is_no_constant(check):
    result = check("feed x: float32[1,4]\nweight p: float32[1,4]\np = assign(x)\ny = scale(p) {scale=2.0}\nfetch y")
    assert op_counts(result) == {"assign": 1, "scale": 1}


def test_random_ops_stay(check):
    program = """
        feed x: float32[-1,4]
        a = uniform_random() {shape=[4]}
        b = uniform_random() {shape=[4]}
        noise = elementwise_sub(a, b)
        c = relu(x)
        y = elementwise_add(c, noise)
        fetch y
    """
    assert op_counts(check(program, status="partial", on_paddle=False))["uniform_random"] == 2


def test_a_huge_constant_is_refused_before_it_is_made(check):
    program = """
        feed x: float32[-1,4]
        big = fill_constant() {shape=[32768, 32768], dtype=5, value=1.0}
        twice = scale(big) {scale=2.0}
        fetch twice
    """
    result = check(program, status="skipped", verify=False, on_paddle=False)
    assert result.report.after.weight_bytes == 0
    assert "--max-growth" in missed(result)


@pytest.mark.parametrize(("max_growth", "transposes"), [(10, 1), (100, 0)])
def test_a_shared_weight_is_copied_only_within_the_growth_limit(check, max_growth, transposes):
    program = """
        feed x: float32[-1,768]
        weight w: float32[768,768]
        t = transpose2(w) {axis=[1, 0]}
        a = matmul_v2(x, w)
        b = matmul_v2(x, t)
        fetch a, b
    """
    assert op_counts(check(program, max_growth=max_growth))["transpose2"] == transposes


SWAP_OPEN_DIMS = """
    feed x: float32[{}]
    s = shape(x)
    rows = slice(s) {{axes=[0], starts=[0], ends=[1]}}
    columns = slice(s) {{axes=[0], starts=[1], ends=[2]}}
    width = slice(s) {{axes=[0], starts=[2], ends=[3]}}
    target = concat([columns, rows, width])
    y = reshape2(x, Shape=target) {{shape=[-1, 1, 4]}}
    fetch y
"""


@pytest.mark.parametrize("dims", ["-1,-1,4", "1,-1,4"])
def test_open_dims_and_the_declared_batch_are_not_frozen(check, dims):
    assert op_counts(check(SWAP_OPEN_DIMS.format(dims)))["shape"] == 1


def test_static_shape_arithmetic_goes(check):
    check(SWAP_OPEN_DIMS.format("-1,-1,4"), "y = reshape2(x) {shape=[5, 2, 4]}", input_shapes={"x": (2, 5, 4)})


def test_a_reshape_gets_no_minus_one_as_that_refuses_an_empty_batch(check):
    result = check(SWAP_OPEN_DIMS.format("-1,6,4"), input_shapes={"x": (-1, 6, 4)})
    assert result.graph.fetches[0].producer.optional_input("Shape")


def test_a_reshape_is_not_made_static_for_paddle_to_fuse_wrongly(check):
    result = check("""
        feed x: float32[-1,8,-1,-1]
        weight w: float32[32,8,1,1]
        weight target: int32[3] = [0, 32, -1]
        a = conv2d(x, w)
        flat = reshape2(a, Shape=target) {shape=[-1, 32, -1]}
        rows = transpose2(flat) {axis=[0, 2, 1]}
        y = matmul_v2(rows, rows) {trans_y=True}
        fetch y
    """)
    assert "fuse the reshape" in missed(result)


def test_the_magnitude_of_a_complex_number_is_real():
    graph = parse_graph("feed x: complex64[-1]\ny = abs(x)\nfetch y")
    assert graph.fetches[0].type.dtype == "float32"


def test_a_folded_scalar_can_be_added_under_onednn(check):
    check("""
        feed x: float32[-1,4]
        weight k: float32[]
        zero = fill_any_like(k)
        y = elementwise_add(x, zero)
        fetch y, zero
    """)
