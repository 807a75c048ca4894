import numpy as np
import pytest
from harness import body, missed, save

from graphopt.formats.text import parse_graph
from graphopt.ir import Tensor

IN_PLACE = {"passes": ["inplace-reuse"]}


def names(result):
    """The variable that each value of the input program ends up in."""
    return {value.key[0]: value.name for value in result.graph.values() if value.key}


def test_an_op_overwrites_its_input(check):
    check(
        "feed x: float32[-1,4]\na = exp(x)\nb = tanh(a)\nc = scale(b) {scale=2.0}\nd = gelu(c)\ny = exp(d)\nfetch y",
        "a = exp(x)\na = tanh(a)\na = scale(a) {scale=2.0}\nd = gelu(a)\ny = exp(d)",
        **IN_PLACE,
    )


@pytest.mark.parametrize(("type", "shared"), [("add", True), ("mul", True), ("sub", False)])
def test_y_is_overwritten_only_by_changing_places_with_x(check, type, shared):
    program = f"""
        feed x: float32[-1,4]
        small = reduce_mean(x) {{dim=[1], keep_dim=True}}
        a = exp(x)
        b = elementwise_{type}(small, a)
        y = exp(b)
        fetch y
    """
    assert (f"a = elementwise_{type}(a, small)" in body(check(program, **IN_PLACE))) == shared


def test_dims_that_are_not_proved_equal_do_not_share(check):
    program = (
        "feed x: float32[-1,4]\nfeed z: float32[-1,4]\na = exp(x)\nc = exp(z)\nb = elementwise_add(a, c)\ny = exp(b)"
    )
    assert names(check(program + "\nfetch y", **IN_PLACE))["b"] == "b"


def test_feeds_and_fetches_are_never_overwritten(check):
    program = "feed x: float32[-1,4]\nfirst = tanh(x)\na = abs(first)\nb = tanh(a)\nc = exp(b)\nfetch a, c"
    variables = list(names(check(program)).values())
    assert [variables.count(name) for name in "xac"] == [1, 1, 1]


def test_a_large_output_is_computed_in_its_own_variable(check):
    program = "feed x: float32[-1,-1,4096]\na = exp(x)\ny = softmax(a)\nfetch y"
    check(program, "y = exp(x)\ny = softmax(y)")


@pytest.mark.parametrize(
    ("alias", "status"),
    [("v = share_data(a)", "partial"), ("v = reshape2(a) {shape=[-1, 2, 2]}", "passed"), ("v = custom(a)", "partial")],
)
def test_a_buffer_that_may_have_an_alias_is_not_overwritten(check, alias, status):
    program = f"""
        feed x: float32[-1,4]
        var v: float32[-1,4]
        a = exp(x)
        {alias}
        total = reduce_mean(v) {{reduce_all=True}}
        b = elementwise_mul(a, total)
        y = exp(b)
        fetch y
    """
    assert names(check(program, status=status, on_paddle="custom" not in alias))["b"] != "a"


def test_a_reader_that_is_only_earlier_in_the_file_is_not_enough(check):
    result = check("feed x: float32[-1,4]\na = exp(x)\nz = abs(a)\nb = tanh(a)\ny = exp(b)\nfetch y, z")
    assert names(result)["b"] != "a"
    assert "may still need the input" in missed(result)


def test_a_weight_that_comes_through_a_branch_is_not_overwritten(check):
    result = check("""
        feed x: float32[-1,4]
        weight w: float32[4]
        chosen = fill_constant() {shape=[4], dtype=5, value=1.0}
        taken = fill_constant() {shape=[1], dtype=0, value=1.0}
        conditional_block(Cond=taken) {is_scalar_condition=True}:
          chosen = assign(w)
        doubled = scale(chosen) {scale=2.0}
        y = elementwise_mul(x, doubled)
        fetch y
    """)
    assert names(result)["doubled"] == "doubled"


def convolutions(count, after="relu({})"):
    lines = ["feed x0: float32[-1,16,-1,-1]"]
    for index in range(count):
        lines += [
            f"weight w{index}: float32[16,16,1,1]",
            f"c{index} = conv2d(x{index}, w{index})",
            f"x{index + 1} = " + after.format(f"c{index}", f"x{index}"),
        ]
    return "\n".join([*lines, f"fetch x{count}"])


def test_a_chain_needs_two_buffers_and_the_estimate_is_right(check, paddles, tmp_path):
    program = convolutions(9, "hard_swish({})")
    result = check(program, input_shapes={"x0": (2, 16, 64, 64)})
    call = {"x0": Tensor(np.ones((2, 16, 64, 64), "float32"))}
    tensor = call["x0"].data.nbytes
    assert result.report.after.memory.peak_bytes == 4 * tensor  # with the input and the output
    for graph, snapshot in ((parse_graph(program), result.report.before), (result.graph, result.report.after)):
        measured = paddles[0].run(save(graph, tmp_path), "default", [call]).peak_bytes
        assert measured == pytest.approx(snapshot.memory.peak_bytes, rel=0.25)


def test_a_fused_convolution_never_writes_over_its_input_or_its_shortcut(check):
    variables = names(check(convolutions(6, "elementwise_add({1}, {0})")))
    assert all(variables[f"x{index}"] != variables[f"x{index + 1}"] for index in range(6))
    assert len({variables[f"x{index}"] for index in range(1, 6)}) < 5


@pytest.mark.parametrize(
    "plain", ["cumsum({})", "flip({}) {{axis=[1]}}", "bilinear_interp_v2({}) {{out_h=8, out_w=8}}"]
)
def test_a_plain_kernel_never_writes_where_onednn_has(check, plain):
    variables = list(names(check(convolutions(5, plain))).values())
    assert all(variables.count(f"x{index}") == 1 for index in range(6))


def test_the_portable_target_shares_nothing_new(check):
    variables = list(names(check(convolutions(5, "tanh({})"), target="portable")).values())
    assert len(variables) == len(set(variables))


def test_the_portable_target_undoes_sharing_that_a_rewrite_makes_unsafe(check):
    program = "feed x: float32[-1,4]\na = exp(x)\nb = assign(a)\na = tanh(a)\ny = elementwise_mul(a, b)\nfetch y"
    check(program, "a = exp(x)\na.1 = tanh(a)\ny = elementwise_mul(a.1, a)", target="portable")
