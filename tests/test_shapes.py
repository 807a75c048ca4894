"""What shape inference proves across ops, and what it must not claim."""

import pytest

from graphopt.analysis.inputs import type_inputs
from graphopt.analysis.shapes import infer_types
from graphopt.formats.text import parse_graph
from graphopt.ir.dims import declared_size, feed_dim

B, T = feed_dim("x", 0), feed_dim("x", 1)


def types(*statements):
    graph = parse_graph("\n".join(["feed x: float32[-1,-1,8]", *statements]))
    type_inputs(graph, [("x", 2)])
    infer_types(graph)
    return {value.name: value.type for value in graph.values()}


def test_declared_batch_and_image_sizes_are_hints_until_fixed():
    graph = parse_graph("feed image: float32[1,3,32,32]\nweight w: float32[3,3,1,1]\ny = conv2d(image, w)\nfetch y")
    shape = graph.fetches[0].type.shape
    assert [isinstance(dim, int) for dim in shape] == [False, True, False, False]
    assert list(map(declared_size, shape)) == [1, 3, 32, 32]
    type_inputs(graph, [("image", 0), ("image", 2), ("image", 3)])
    infer_types(graph)
    assert graph.fetches[0].type.shape == (1, 3, 32, 32)


def test_shape_arithmetic_reaches_a_reshape():
    inferred = types(
        "sizes = shape(x)",
        "batch = slice(sizes) {axes=[0], starts=[0], ends=[1]}",
        "double = scale(batch) {scale=2.0}",
        "rest = assign_value() {shape=[2], dtype=2, int32_values=[-1, 4]}",
        "target = concat([double, rest])",
        "y = reshape2(x, target)",
    )
    assert inferred["y"].shape == (B * 2, T, 4)


@pytest.mark.parametrize(
    "statement",
    [
        "y = abs(sizes)",
        "y = increment(sizes)",
        "y = flip(sizes) {axis=[0]}",
        "y = cumsum(sizes)",
        "y = clip(sizes) {min=0.0, max=2.0}",
        "y = cast(sizes) {in_dtype=2, out_dtype=0}",
        "y = scale(sizes) {scale=1e9}",
        "y = fill_any_like(sizes)",
        "y = sum([sizes, sizes])",
    ],
)
def test_content_does_not_pass_an_op_that_changes_it(statement):
    assert types("sizes = shape(x)", statement)["y"].content is None


def test_a_fed_target_gives_a_rank_but_no_equal_dims():
    inferred = types(
        "feed other: float32[-1,8]",
        "feed size: int32[1]",
        "weight eight: int32[1] = [8]",
        "one = reshape2(size) {shape=[1]}",
        "target = concat([one, eight])",
        "y = reshape2(x, target)",
        "z = reshape2(other, target)",
    )
    assert inferred["y"].shape[1:] == inferred["z"].shape[1:] == (8,)
    assert inferred["y"].shape[0] != inferred["z"].shape[0]  # The element may be -1.


def test_a_slice_is_whole_only_when_no_size_can_exceed_its_end():
    inferred = types(
        "whole = slice(x) {axes=[1], starts=[0], ends=[2147483647]}",
        "head = slice(x) {axes=[1], starts=[0], ends=[100]}",
    )
    assert inferred["whole"].shape == (B, T, 8)
    assert inferred["head"].shape[1] not in (T, 100)


def test_an_unknown_rank_keeps_the_dtype_and_ends_at_a_convolution():
    inferred = types(
        "weight w: float32[6,3,1,1]", "open = squeeze2(x) {axes=[1]}", "same = relu(open)", "y = conv2d(same, w)"
    )
    assert (inferred["same"].dtype, inferred["same"].shape) == ("float32", None)
    assert (inferred["y"].rank, inferred["y"].shape[1]) == (4, 6)


def test_a_transpose_proves_that_a_squeeze_dropped_its_axis():
    assert types("flat = squeeze2(x) {axes=[1]}", "y = transpose2(flat) {axis=[1, 0]}")["y"].shape == (8, B)


def test_state_that_grows_in_a_loop_loses_only_that_dim():
    inferred = types(
        "feed more: bool[1]",
        "grown = assign(x)",
        "while(Condition=more):",
        "  before = relu(grown)",
        "  grown = concat([grown, x]) {axis=1}",
        "  after = relu(grown)",
    )
    assert inferred["before"].shape[::2] == (B, 8)
    assert inferred["before"].shape[1] not in (T, inferred["after"].shape[1])


def test_gradients_have_the_types_of_their_inputs():
    inferred = types(
        "weight w: float32[8,3]",
        "y = mul(x, w) {x_num_col_dims=2}",
        "dx, dw = mul_grad(x, w, Out@GRAD=y) {x_num_col_dims=2}",
        "flat, record = reshape2(x) {shape=[-1]}",
        "restored = reshape2_grad(XShape=record, Out@GRAD=flat)",
        "dy = relu_grad(Out=y, Out@GRAD=y)",
    )
    assert [inferred[name].shape for name in ("dx", "dw", "restored", "dy")] == [
        (B, T, 8),
        (8, 3),
        (B, T, 8),
        (B, T, 3),
    ]
