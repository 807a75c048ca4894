import pytest
from harness import body, missed, op_counts

import graphopt
from graphopt.formats.program_desc import PROGRAM_DESC
from graphopt.formats.text import parse_graph

ONLY = {"passes": ["buffer-elision"]}


def around(line):
    return f"feed x: float32[-1,3,4]\nweight s: float32[1] = [2]\na = relu(x)\n{line}\ny = tanh(b)\nfetch y"


@pytest.mark.parametrize(
    "line",
    [
        "b = assign(a)",
        "b = scale(a)",
        "b = cast(a) {in_dtype=5, out_dtype=5}",
        "b = reshape2(a) {shape=[-1, 3, 4]}",
        "b = reshape2(a) {shape=[0, 0, -1]}",
        "b = transpose2(a) {axis=[0, 1, 2]}",
        "b = concat([a]) {axis=1}",
        "b = dropout(a) {is_test=True, dropout_implementation='upscale_in_train'}",
    ],
)
def test_identities_go(check, line):
    check(around(line), "a = relu(x)\ny = tanh(a)", input_shapes={"x": (-1, 3, 4)}, **ONLY)


@pytest.mark.parametrize(
    "line",
    [
        "i = cast(a) {in_dtype=5, out_dtype=2}\nb = cast(i) {in_dtype=2, out_dtype=5}",
        "i = cast(a) {in_dtype=5, out_dtype=4}\nb = cast(i) {in_dtype=4, out_dtype=5}",
        "b = scale(a) {bias=2.0}",
        "b = scale(a, ScaleTensor=s)",
        "b = dropout(a) {is_test=True, dropout_implementation='downgrade_in_infer'}",
        "b = reshape2(a) {shape=[-1, 4, 3]}",
        "b = transpose2(a) {axis=[0, 2, 1]}",
    ],
)
def test_false_identities_stay(check, line):
    assert op_counts(check(around(line), **ONLY)).total() == 3 + line.count("\n")
    check(around(line))


def test_another_reader_keeps_its_input(check):
    check(
        "feed x: float32[-1,4]\na = relu(x)\nb = scale(a)\nc = tanh(a)\nfetch b, c",
        "b = relu(x)\nc = tanh(b)",
    )


def test_the_interface_survives(check):
    result = check("""
        feed x: float32[-1,4]
        feed unused: float32[-1,4]
        a = relu(x)
        y = assign(a)
        copy = assign(x)
        p = tanh(x)
        q = tanh(x)
        r = assign(q)
        fetch q, y, copy, p, r
    """)
    assert [value.name for value in result.graph.feeds] == ["x", "unused"]
    assert [value.name for value in result.graph.fetches] == ["q", "y", "copy", "p", "r"]


def test_a_copy_keeps_the_value_from_before_its_source_is_overwritten(check):
    check(
        """
        feed x: float32[-1,4]
        a = exp(x)
        b = assign(a)
        a = scale(a) {scale=2.0}
        y = concat([b, a])
        fetch y
        """,
        "a = exp(x)\na.1 = scale(a) {scale=2.0}\ny = concat([a, a.1])",
    )


DEAD = """
    feed x: float32[-1,4]
    weight w: float32[4,4]
    weight never_read: float32[4]
    a = matmul_v2(x, w)
    b = relu(a)
    y = tanh(x)
    fetch y
"""


def test_dead_ops_and_weights_go_and_the_weight_file_still_loads(check):
    assert [value.name for value in PROGRAM_DESC.stored_values(check(DEAD, "y = tanh(x)").graph)] == ["placeholder"]


def test_without_weights_every_persistable_stays():
    result = graphopt.optimize(PROGRAM_DESC.encode(parse_graph(DEAD)))
    assert body(result) == "y = tanh(x)"
    assert [value.name for value in PROGRAM_DESC.stored_values(result.graph)] == ["never_read", "w"]


def test_outputs_choose_what_is_computed(check):
    check(DEAD, "a = matmul_v2(x, w)", outputs=["a"])


def test_without_fetch_ops_nothing_goes(check):
    result = check(DEAD.replace("fetch y", ""), on_paddle=False)
    assert op_counts(result).total() == 3
    assert "--outputs" in missed(result)


def test_what_only_a_block_reads_stays(check):
    result = check("""
        feed x: float32[-1,4]
        weight w: float32[4]
        a = relu(x)
        y = tanh(x)
        taken = fill_constant() {shape=[1], dtype=0, value=1.0}
        conditional_block(Cond=taken) {is_scalar_condition=True}:
          y = elementwise_mul(a, w)
        z = exp(y)
        fetch z
    """)
    assert op_counts(result).keys() >= {"relu", "conditional_block", "elementwise_mul"}


def test_a_tensor_that_is_read_only_for_its_shape_is_never_made(check):
    result = check("""
        feed x: float32[-1,-1,4]
        weight w: float32[4,16]
        wide = matmul_v2(x, w)
        s = shape(wide)
        steps = slice(s) {axes=[0], starts=[1], ends=[2]}
        ones = fill_constant(ShapeTensorList=[steps]) {shape=[-1], dtype=5, value=1.0}
        same = exp(x)
        zeros = fill_any_like(same) {value=0.0}
        batch = fill_constant_batch_size_like(wide) {shape=[-1, 2], dtype=5, value=3.0}
        fetch ones, zeros, batch
    """, on_paddle=False)  # fmt: skip
    assert not op_counts(result).keys() & {"matmul_v2", "exp"}


def test_a_fixed_shape_becomes_a_constant(check):
    program = "feed x: float32[-1,-1]\na = exp(x)\ns = shape(a)\ny = fill_any_like(a) {value=2.0}\nfetch s, y"
    result = check(program, input_shapes={"x": (2, 5)}, on_paddle=False, **ONLY)
    assert op_counts(result) == {"assign_value": 1, "fill_constant": 1}
    assert result.graph.feeds[0].declared.shape == (2, 5)


def test_an_op_with_an_unknown_attribute_is_left_alone(check):
    result = check(around("b = scale(a) {out_threshold=3.0}"))
    assert op_counts(result)["scale"] == 1
    assert "out_threshold" in missed(result)
