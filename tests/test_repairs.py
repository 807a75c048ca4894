"""Programs that Paddle 3's new IR cannot run right until they are fitted to it."""

import json
import re

import pytest
from harness import missed, op_counts, save

import graphopt
from graphopt.formats.format import Model
from graphopt.formats.output import write_for_predictor
from graphopt.formats.program_desc import PROGRAM_DESC
from graphopt.formats.source import Source
from graphopt.options import Options
from graphopt.pipeline import prepare
from graphopt.runtime.compare import compare
from graphopt.runtime.samples import Sampling, candidate_calls

IMAGE = """
feed x: float32[-1,3,-1,-1]
weight w: float32[32,3,1,1]
c = conv2d(x, w)
"""
DOUBLED = IMAGE + "y = nearest_interp_v2(c) {interp_method='nearest', align_corners=False, scale=[2.0, 2.0]}\nfetch y"
LEAKY = IMAGE + "y = leaky_relu(c) {alpha=0.1}\nfetch y"


@pytest.fixture
def repaired(check, paddles, tmp_path):
    """Like `check`, but no fault of the original excuses one under PaddleOCR's settings."""

    def run(program, **options):
        result = check(program, target="paddleocr", on_paddle=False, **options)
        path = save(program, tmp_path / "original")[0]
        graph = prepare(Source(path).load(), Options())
        original = write_for_predictor(Model(graph, PROGRAM_DESC), tmp_path / "reference" / "model", False)
        fitted = write_for_predictor(Model(result.graph, PROGRAM_DESC), tmp_path / "fitted" / "model", False)
        calls = next(iter(candidate_calls(graph, Sampling(None))))
        for paddle in paddles:
            expected = paddle.run(original, "reference", calls).outputs
            for setting in filter(paddle.has, ("paddleocr", "default")):
                for want, got in zip(expected, paddle.run(fitted, setting, calls).outputs, strict=True):
                    assert [compare(want[name], got[name]).fault for name in want] == [None] * len(want), setting
        return result

    return run


@pytest.mark.parametrize(
    ("method", "attributes", "form"),
    [
        ("nearest", "scale=[2.0, 2.0]", "conv2d_transpose"),
        ("nearest", "scale=[3.0, 1.0]", "conv2d_transpose"),
        ("nearest", "scale=[2.0, 2.0], align_corners=True", "conv2d_transpose"),
        ("nearest", "scale=[3.0, 3.0], align_corners=True", "gather"),
        ("nearest", "scale=[1.5, 0.5]", "gather"),
        ("nearest", "out_h=7, out_w=11", "gather"),
        ("bilinear", "scale=[2.0, 3.0], align_mode=0", "conv2d_transpose"),
        ("bilinear", "scale=[1.0, 4.0], align_mode=0", "conv2d_transpose"),
        ("bilinear", "scale=[2.0, 2.0], align_mode=1", "matmul_v2"),
        ("bilinear", "scale=[2.0, 2.0], align_corners=True", "matmul_v2"),
        ("bilinear", "scale=[0.5, 1.75], align_mode=0", "matmul_v2"),
        ("bilinear", "out_h=1, out_w=9, align_mode=0", "matmul_v2"),
    ],
)
def test_interpolation(repaired, method, attributes, form):
    attributes += "" if "align_corners" in attributes else ", align_corners=False"
    result = repaired(f"{IMAGE}y = {method}_interp_v2(c) {{interp_method='{method}', {attributes}}}\nfetch y")
    assert op_counts(result)[form]


@pytest.mark.parametrize("method", ["nearest", "bilinear"])
@pytest.mark.parametrize("channels", [1, 8])
def test_interpolation_to_the_size_of_another_image(repaired, method, channels):
    repaired(f"""
        feed x: float32[-1,3,-1,-1]
        weight w: float32[{channels},3,3,3]
        c = conv2d(x, w) {{strides=[2, 2], paddings=[1, 1]}}
        s = shape(x)
        size = slice(s) {{axes=[0], starts=[2], ends=[4]}}
        y = {method}_interp_v2(X=c, OutSize=size) {{interp_method='{method}', align_corners=False, align_mode=0}}
        fetch y
    """)


@pytest.mark.parametrize("method", ["nearest", "bilinear"])
def test_interpolation_of_one_pixel(repaired, method):
    repaired(f"""
        feed x: float32[-1,1,-1,-1]
        weight w: float32[1,1,1,1]
        c = conv2d(x, w) {{strides=[64, 64]}}
        y = {method}_interp_v2(c) {{interp_method='{method}', align_corners=True, out_h=3, out_w=5}}
        fetch y
    """)


def test_an_enlargement_needs_no_weight_file(repaired):
    program = "feed c: float32[-1,4,5,6]" + DOUBLED.removeprefix(IMAGE[:-1])
    assert op_counts(repaired(program))["gather"]
    assert op_counts(repaired(program, input_shapes={"c": (-1, 4, 5, 6)}))["conv2d_transpose"]


@pytest.mark.parametrize("dtype", [3, 6])
def test_arithmetic_off_float32(repaired, dtype):
    repaired(f"""
        feed x: float32[2,4,6]
        large = scale(x) {{scale=9.0}}
        a = cast(large) {{in_dtype=5, out_dtype={dtype}}}
        b = elementwise_mul(a, a)
        c = elementwise_sub(a, b)
        y = abs(c)
        fetch y
    """)


def test_leaky_relu_still_reads_the_convolution_directly(repaired):
    result = repaired(LEAKY)
    assert next(op for op in result.graph.ops() if op.type == "leaky_relu").input("X").made_by("conv2d")


def test_adaptive_pool(repaired):
    repaired(IMAGE + "y = pool2d(c) {adaptive=True, pooling_type='avg', ksize=[2, 2]}\nfetch y")


@pytest.mark.parametrize("program", [DOUBLED, LEAKY])
@pytest.mark.parametrize(("version", "is_needed"), [(None, True), ("3.3.1", True), ("3.4", True), ("3.2.2", False)])
def test_a_release_gets_only_the_repairs_that_it_needs(tmp_path, program, version, is_needed):
    result = graphopt.optimize(
        save(program, tmp_path)[0], target="paddleocr", paddle_version=version, verify=False, bench=False
    )
    for suffix in ("json", "md", "html"):
        result.save_report(path := tmp_path / f"report.{suffix}")
        assert bool(re.search("the new IR (raises|crashes)", path.read_text())) == is_needed
    data = json.loads((tmp_path / "report.json").read_text())
    assert [(each["places"], each["since"]) for each in data["repairs"]] == [(1, "3.3")] * is_needed
    assert data["paddle_version"] == version


@pytest.mark.parametrize("version", ["", "3", "three", "1.8", "3.2.2.1", "2.6.2"])
def test_a_bad_version_is_refused(tmp_path, version):
    with pytest.raises(graphopt.GraphoptError, match="--paddle-version"):
        graphopt.optimize(save(LEAKY, tmp_path)[0], target="paddleocr", paddle_version=version)


def test_the_new_ir_shares_no_names_and_holds_only_what_is_live(check):
    chain = IMAGE + "a = exp(c)\nb = exp(a)\nd = exp(b)\ny = exp(d)\nfetch y"
    shared = check(chain, on_paddle=False)
    result = graphopt.optimize(shared.program, shared.params, target="paddleocr", verify=False, bench=False)
    names = [value.name for op in result.graph.ops() for value in op.writes]
    assert len(set(names)) == len(names)
    assert "frees each value" in missed(result)
    memory = result.report.after.memory
    assert memory.floor_bytes <= memory.peak_bytes == memory.new_executor_bytes


def test_packed_heads_get_a_product_each(repaired):
    result = repaired("""
        feed x: float32[-1,-1,8]
        weight w: float32[8,24]
        weight b: float32[24]
        product = matmul_v2(x, w)
        layer = elementwise_add(product, b)
        packed = reshape2(layer) {shape=[0, -1, 3, 2, 4]}
        parts = transpose2(packed) {axis=[2, 0, 3, 1, 4]}
        q = slice(parts) {axes=[0], decrease_axis=[0], starts=[0], ends=[1]}
        k = slice(parts) {axes=[0], decrease_axis=[0], starts=[1], ends=[2]}
        v = slice(parts) {axes=[0], decrease_axis=[0], starts=[2], ends=[3]}
        scaled = scale(q) {scale=0.5}
        keys = transpose2(k) {axis=[0, 1, 3, 2]}
        scores = matmul_v2(scaled, keys)
        weights = softmax(scores)
        y = matmul_v2(weights, v)
        fetch y
    """)
    assert [op_counts(result)[type] for type in ("slice", "scale", "transpose2")] == [0, 0, 3]


def test_interpolation_of_a_volume(repaired):
    repaired("""
        feed x: float32[-1,2,3,4,5]
        y = nearest_interp_v2(x) {interp_method='nearest', align_corners=False, scale=[2.0, 1.5, 2.0]}
        fetch y
    """)


@pytest.mark.parametrize("op", ["floor(a)", "dropout(a) {dropout_prob=0.2, is_test=True}"])
def test_an_output_does_not_overwrite_what_others_read(repaired, op):
    repaired(f"feed x: float32[-1,8]\na = tanh(x)\ny = {op}\nz = concat([a, x]) {{axis=1}}\nfetch y, z")
