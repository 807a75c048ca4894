"""Kernels and shape inference, held against real Paddle, and the registry that holds them."""

import itertools
import json
import re
import subprocess
import sys
import textwrap
from typing import NamedTuple

import numpy as np
import pytest
from conftest import PYTHONS
from harness import save
from op_cases import CALLS, CASES, FEEDS, PROGRAMS, WEIGHTS

from graphopt import ops
from graphopt.analysis.inputs import type_inputs
from graphopt.analysis.shapes import infer_types
from graphopt.formats.text import parse_graph
from graphopt.ir import Tensor, TensorType
from graphopt.ir.dims import evaluate, symbols
from graphopt.ops.elementwise import aligned_shapes
from graphopt.ops.window import explicit_paddings
from graphopt.runtime.executor import ExecutionError, Executor

RESULT = re.compile(r"(?<![\w'])[yzuv]\b")
# No tested Paddle has these any more, so it is given their successors, which only add an XShape.
RETIRED = re.compile(r"\b(squeeze|unsqueeze|flatten)\(")


class Case(NamedTuple):
    source: str
    text: str
    results: list[str]
    depends_on_data: bool
    major_version: str | None


def cases_of(family):
    sources = [PROGRAMS[family]] if family in PROGRAMS else textwrap.dedent(CASES[family]).strip().splitlines()
    return [read_case(source, index) for index, source in enumerate(sources)]


def read_case(source, index):
    vague, major, body = re.fullmatch(r"(~ ?)?(?:(\d): )?(.*)", source, re.DOTALL).groups()
    body = textwrap.dedent(body).replace("; ", "\n")
    results = [f"{name}{index}" for name in dict.fromkeys(RESULT.findall(body))]
    return Case(source, RESULT.sub(rf"\g<0>{index}", body), results, bool(vague), major)


def program(body):
    """`body`, after the declarations of the feeds and weights that it names."""
    lines = ["weight unused: float32[1]"]  # Paddle 2.6 cannot load an empty weight file.
    for name in dict.fromkeys(re.findall(r"\b\w+\b(?![=('])", body)):
        if name in FEEDS:
            lines.append(f"feed {name}: {re.sub('[A-Z]', '-1', FEEDS[name])}")
        elif name in WEIGHTS:
            lines.append(f"weight {name}: {WEIGHTS[name]}")
        elif match := re.fullmatch(r"w([\dx]+)(_\w)?", name):
            lines.append(f"weight {name}: float32[{match[1].replace('x', ',')}]")
    return "\n".join([*lines, body])


def program_of(cases):
    fetches = ", ".join(name for case in cases for name in case.results)
    return program("\n".join([*(case.text for case in cases), f"fetch {fetches}"]))


def feeds_for(graph, sizes):
    feeds = {}
    for seed, value in enumerate(graph.feeds):
        dtype, dims, lod = re.fullmatch(r"(\w+)\[(.*)\](.*)", FEEDS[value.name]).groups()
        shape, random = [sizes.get(dim) or int(dim) for dim in dims.split(",")], np.random.default_rng(seed)
        data = random.integers(0, 4, shape) if "int" in dtype else random.uniform(-2, 2, shape)
        data = np.array(sizes["lengths"] if value.name == "lengths" else data, dtype)
        data.flags.writeable = False  # A kernel must not change its inputs.
        feeds[value.name] = Tensor(data, (tuple(itertools.accumulate(sizes["lengths"], initial=0)),) if lod else ())
    return feeds


def type_of(tensor):
    return TensorType(tensor.data.dtype.name, tensor.data.shape, tuple(len(level) - 1 for level in tensor.lod))


def check_kernel(case, actual, expected):
    assert (type_of(actual), actual.lod) == (type_of(expected), expected.lod), case.source
    if expected.data.dtype.kind == "f":
        np.testing.assert_allclose(actual.data, expected.data, rtol=1e-4, atol=1e-5, err_msg=case.source)
    else:
        np.testing.assert_array_equal(actual.data, expected.data, err_msg=case.source)


def check_inference(case, inferred, expected, feeds):
    def size_of(symbol):
        name, axis = symbol.feed_axis
        return type_of(feeds[name]).shape[axis] if axis >= 0 else type_of(feeds[name]).lod[axis]

    def check(dims, sizes):
        for dim, size in zip(dims, sizes, strict=True):
            is_known = all(symbol.feed_axis for symbol in symbols(dim))
            assert evaluate(dim, size_of) == size if is_known else case.depends_on_data, (case.source, inferred)

    assert inferred.dtype == expected.data.dtype.name, case.source
    assert inferred.shape is not None or case.depends_on_data, case.source
    assert len(inferred.lod) == len(expected.lod), case.source
    check(inferred.lod, type_of(expected).lod)
    if inferred.shape is not None:
        check(inferred.shape, expected.data.shape)
    for element, number in zip(inferred.content or (), expected.data.flat):
        if all(symbol.feed_axis for symbol in symbols(element)):
            assert evaluate(element, size_of) == number, (case.source, inferred.content)


def check_cases(cases, paddle, folder, setting="reference"):
    text = program_of(cases)
    graph, static = parse_graph(text), parse_graph(text)
    type_inputs(graph, [(v.name, axis) for v in graph.feeds for axis, size in enumerate(v.declared.dims) if size > 0])
    infer_types(graph)
    calls = [feeds_for(graph, sizes) for sizes in CALLS]
    files = save(parse_graph(RETIRED.sub(r"\g<1>2(", text)), folder)
    executor = Executor(graph)
    for feeds, expected in zip(calls, paddle.run(files, setting, calls, timeout=60).outputs):
        actual = executor.run(feeds)
        assert not executor.skip_reasons
        for value in static.feeds:
            value.type = type_of(feeds[value.name])
        infer_types(static)
        for case in cases:
            for name in case.results:
                check_kernel(case, actual[name], expected[name])
                for typed in () if "quantize" in case.source else (graph, static):  # Those ops are opaque.
                    inferred = next(value.type for value in typed.fetches if value.name == name)
                    check_inference(case, inferred, expected[name], feeds)


@pytest.mark.parametrize("family", [*CASES, *PROGRAMS])
def test_kernels_and_inference_agree_with_paddle(family, paddles, tmp_path):
    for paddle in paddles:
        cases = [case for case in cases_of(family) if case.major_version in (None, paddle.version[0])]
        check_cases(cases, paddle, tmp_path)


def test_every_kernel_has_a_case():
    graphs = [parse_graph(program_of(cases_of(family))) for family in [*CASES, *PROGRAMS]]
    covered = {op.type for graph in graphs for op in graph.ops()}
    built_in = [info for info in ops.registered() if info.kernel and info.kernel.__module__.startswith("graphopt.")]
    assert {info.type for info in built_in} - covered == {"pad2d"}  # No tested Paddle can run it; see below.


@pytest.mark.parametrize("python", PYTHONS)
def test_defaults_are_paddles(python):
    script = (
        "import json, sys; from paddle.base import core; known = set(core.get_all_op_names()) & set(sys.argv);"
        "print(json.dumps({type: core.get_op_attrs_default_value(type.encode()) for type in known}, default=str))"
    )
    command = [python or sys.executable, "-c", script, *(info.type for info in ops.registered())]
    theirs = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=120).stdout)
    differing = {
        (type, name)
        for type, defaults in theirs.items()
        for name, ours in ops.get(type).attrs.items()
        if defaults.get(name, ours) != ours and not type.endswith("_grad")
    }
    assert len(theirs) > 100
    # Paddle refuses its own defaults here.
    assert differing == {("group_norm", "groups"), ("pool2d", "pooling_type"), ("pool3d", "pooling_type")}


def run(body):
    """Run statements on the executor. Returns the results, and why any is missing."""
    graph = parse_graph(program_of([read_case(body, "")]))
    executor = Executor(graph)
    return executor.run(feeds_for(graph, CALLS[0])), list(executor.skip_reasons)


def last_op(body):
    return parse_graph(program(body.replace("; ", "\n"))).root.ops[-1]


@pytest.mark.parametrize(("mode", "mode3d"), [("constant", "constant"), ("reflect", "reflect"), ("edge", "replicate")])
def test_pad2d_is_pad3d_without_depth(mode, mode3d):
    results, _ = run(
        f"y = pad2d(image) {{paddings=[1, 2, 0, 3], mode={mode!r}}}; deep = unsqueeze2(image) {{axes=[2]}}; "
        f"z = pad3d(deep) {{paddings=[0, 3, 1, 2, 0, 0], mode={mode3d!r}}}"
    )
    np.testing.assert_array_equal(results["y"].data, results["z"].data[:, :, 0])


def test_assign_value_reads_the_form_of_paddle_3():
    results, _ = run("y = assign_value() {shape=[2], dtype=3, values=[4, 9007199254740993]}")
    assert results["y"].data.tolist() == [4, 9007199254740993]


@pytest.mark.parametrize(
    "body",
    [
        "y = elementwise_add(x, w3)",
        "y = elementwise_add(m, doubles)",
        "y = elementwise_div(two, zero)",
        "y = reshape2(x) {shape=[-1, 3]}",
        "y = concat([x, column])",
        "y = conv2d(image, w3x5x1x1)",
        "y = conv2d(image, w3x4x9x9)",
        "y = matmul_v2(x, w3x4)",
        "y = lookup_table_v2(signed, w5x3)",
        "y = sequence_pool(m)",
        "y = lod_reset(m) {target_lod=[0, 9]}",
        "y = slice(x) {axes=[1], starts=[7], ends=[8], decrease_axis=[1]}",
        "[y, z, u] = split(x) {axis=2, num=3}",
    ],
)
def test_kernels_reject_bad_inputs(body):
    with pytest.raises(ExecutionError):
        run(body)


@pytest.mark.parametrize(
    "body",
    [
        "y = dropout(x)",
        "y = uniform_random() {shape=[2]}",
        "y = batch_norm(image, w4, w4_a, w4_b, positive)",
        "y = elementwise_floordiv(signed, divisors)",
        "y = swish(x) {beta=2.0}",
        "y = pool2d(image) {adaptive=True, ksize=[3, 4]}",
        "y = bilinear_interp(image) {scale=1.5, align_corners=False}",
        "normal, y = layer_norm(x)",
    ],
)
def test_uses_without_one_right_answer_or_a_kernel_are_gaps(body):
    results, gaps = run(body)
    assert gaps and not results


@pytest.mark.parametrize(
    ("body", "pure"),
    [
        ("y = relu(x)", True),
        ("y = dropout(x) {is_test=True}", True),
        ("y = dropout(x)", False),
        ("y = gaussian_random() {shape=[2]}", False),
        ("y = batch_norm(image, w4, w4_a, w4_b, positive) {is_test=1}", True),
        ("y = batch_norm(image, w4, w4_a, w4_b, positive) {is_test=True, trainable_statistics=True}", False),
        ("y = mystery(x)", False),
    ],
)
def test_purity(body, pure):
    assert ops.is_pure(last_op(body)) == pure


def test_running_statistics_stay_weights_only_in_inference():
    norm = "y = batch_norm(image, w4, w4_a, w4_b, positive)"
    assert last_op(norm + " {is_test=True}").input("Mean").is_weight
    assert not last_op(norm).unwritten


def test_unlisted_slots_and_fused_attributes_make_an_op_opaque():
    assert ops.info_of(last_op("y = conv2d(image, w3x4x1x1) {fuse_relu=False}"))
    assert not ops.info_of(last_op("y = conv2d(image, w3x4x1x1) {fuse_relu=True}"))
    assert not ops.info_of(last_op("y = conv2d(image, w3x4x1x1, Bias=w3)"))


def test_quantization_attributes_are_unknown():
    assert ops.unknown_attribute(last_op("y = relu(x) {use_mkldnn=False}")) is None
    assert ops.unknown_attribute(last_op("y = relu(x) {out_threshold=1.0}")) == "out_threshold"


def test_registry_look_ups():
    assert ops.lookup("mystery") is None
    with pytest.raises(KeyError, match="'mystery' is not registered"):
        ops.get("mystery")
    with pytest.raises(ValueError, match="already registered"):
        ops.register(ops.OpInfo("relu", ("X",), ("Out",)))


def test_facts_name_slots_that_the_op_has():
    for info in ops.registered():
        assert set(info.side_outputs) <= set(info.outputs[1:]), info.type
        assert info.lod_from in (None, *info.inputs), info.type
        assert {*info.overrides, info.axis_attr} <= {*info.attrs, None}, info.type
        assert {slot for slots in info.overrides.values() for slot in slots} <= set(info.inputs), info.type
        assert set(info.length_inputs) <= set(info.inputs), info.type


@pytest.mark.parametrize(
    ("body", "inplace", "shape_only"),
    [
        ("y = relu(x)", [("X", "Out")], []),
        ("y = gelu(x)", [], []),
        ("y = elementwise_add(x, x2)", [("X", "Out")], []),
        ("y = shape(x)", [], ["Input"]),
        ("y = relu_grad(Out=x, Out@GRAD=x2)", [("Out@GRAD", "X@GRAD")], []),
        ("y, z = elementwise_add_grad(x, w4, Out@GRAD=x2)", [("Out@GRAD", "X@GRAD")], ["X", "Y"]),
    ],
)
def test_memory_facts(body, inplace, shape_only):
    op = last_op(body)
    info = ops.get(op.type)
    assert (list(info.inplace(op)), list(info.no_need_buffer(op))) == (inplace, shape_only)


def test_context_describes_slots():
    op = last_op("[a, @EMPTY@] = concat_grad([x, x2], AxisTensor=@EMPTY@, Out@GRAD=x)")
    ctx = ops.ExecutionContext(op, ops.get(op.type), lambda value: Tensor(np.zeros(3)))
    assert (ctx.input_names("X"), ctx.input_count("X"), len(ctx.inputs("X"))) == (["x", "x2"], 2, 2)
    assert (ctx.output_names("X@GRAD"), ctx.output_count("X@GRAD")) == (["a", "@EMPTY@"], 2)
    assert ctx.has_output("X@GRAD") and not ctx.has_input("AxisTensor") and ctx.optional_input("Out") is None
    assert ctx.attr("axis") == 0
    with pytest.raises(ValueError, match="concat_grad has no input Out"):
        ctx.input("Out")


def test_aligned_shapes():
    assert aligned_shapes((2, 3, 4), (4,)) == ((2, 3, 4), (1, 1, 4))
    assert aligned_shapes((3,), (2, 3, 4), 1) == ((1, 3, 1), (2, 3, 4))
    assert aligned_shapes((2, 3), (3, 1), 1) == ((2, 3), (1, 3))
    with pytest.raises(ValueError, match="do not line up"):
        aligned_shapes((2, 3, 4), (3, 4), 2)


@pytest.mark.parametrize(
    ("attrs", "paddings"),
    [
        ("paddings=[1, 2]", [(1, 1), (2, 2)]),
        ("paddings=[1, 2, 3, 4]", [(1, 2), (3, 4)]),
        ("paddings=[1, 2], padding_algorithm='VALID'", [(0, 0), (0, 0)]),
        ("padding_algorithm='SAME'", None),
    ],
)
def test_explicit_paddings(attrs, paddings):
    assert explicit_paddings(last_op(f"y = pool2d(image) {{{attrs}}}")) == paddings
