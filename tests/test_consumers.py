"""The targets for other runtimes than Paddle's CPU predictor, on the real converters."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
import runtimes
from commandline import CONVNET, optimize, refused, split_weights
from consumer_programs import IMAGE, PROGRAMS, gru_op
from consumers import Consumer, Refused, are_same, reference, verdict
from harness import op_counts, save
from recurrent_programs import GRU, loop, recurrent_ops, rnn_op, unrolled

import graphopt
from graphopt.formats.text import parse_graph
from graphopt.runtime.samples import Sampling

# Each is TARGET=PYTHON. Without the variable, those that this interpreter has are tested.
LISTED = [each.split("=") for each in os.environ.get("GRAPHOPT_TEST_CONSUMERS", "").split(os.pathsep) if each]
INSTALLED = [(name, sys.executable) for name in ("onnx", "openvino") if find_spec(runtimes.CONSUMERS[name][0])]
MODELS = Path(os.environ.get("GRAPHOPT_TEST_MODELS", "absent"), "models")


@pytest.fixture(scope="module", params=LISTED or INSTALLED, ids=lambda each: each[0])
def consumer(request):
    with Consumer(*request.param) as running:
        yield running


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    subprocess.run([sys.executable, Path(__file__).with_name("json_exports.py"), folder], check=True, timeout=300)
    return folder


def assert_runs(consumer, folder, feeds, expected):
    assert all(map(are_same, expected, consumer.run(folder, feeds)))


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_a_consumer_runs_its_targets_output_and_never_misreads_the_cpus(program, consumer, check, paddles, tmp_path):
    original = save(program, tmp_path / "original")[0].parent
    calls = reference(paddles[0], original, Sampling())
    for target in (consumer.name, "portable"):
        check(original, target=target, on_paddle=False).save(tmp_path / target)
        assert_runs(consumer, tmp_path / target, *calls)
    graphopt.optimize(original, verify=False, bench=False).save(tmp_path / "cpu")
    assert verdict(consumer, tmp_path / "cpu", *calls) != "DIFFERENT" or verdict(consumer, original, *calls) != "same"


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_paddle_still_runs_a_portable_output(program, check):
    check(program, target="portable")


@pytest.mark.parametrize("name", ["convolutions", "lstm_op", "lstm_loop"])
def test_a_paddle_3_export_reaches_each_consumer(name, consumer, exports, paddles, tmp_path):
    optimize(exports / name, "--target", "portable", "-o", tmp_path / "out")
    assert_runs(consumer, tmp_path / "out", *reference(paddles[0], exports / name, Sampling()))


def test_the_branches_of_a_converted_if_are_never_misread(consumer, exports, paddles, tmp_path):
    optimize(exports / "branches", "--target", "portable", "-o", tmp_path / "out")
    assert_runs(consumer, tmp_path / "out", *reference(paddles[0], exports / "branches", Sampling()))


def test_a_folder_with_a_file_for_each_weight_is_written_as_converters_read_it(consumer, paddles, tmp_path):
    folder = split_weights(CONVNET / "inference.pdmodel", tmp_path / "split")
    optimize(folder, "--target", consumer.name)
    names = {path.name for path in (tmp_path / "split.opt").iterdir()}
    assert ({"model.pdmodel", "model.pdiparams"} <= names) != (consumer.name == "lite") == ("__model__" in names)
    assert_runs(consumer, tmp_path / "split.opt", *reference(paddles[0], CONVNET, Sampling()))


def test_a_last_cell_state_is_right_or_refused(consumer, check, paddles, tmp_path):
    original = save(rnn_op(size=4, fetch="y, c"), tmp_path / "original")[0].parent
    check(original, target="portable", on_paddle=False).save(tmp_path / "out")
    outcome = verdict(consumer, tmp_path / "out", *reference(paddles[0], original, Sampling()))
    assert outcome == ("refuses" if consumer.name == "lite" else "same")


def test_a_fused_lstm_is_refused_and_not_misread(consumer, paddles, tmp_path):
    original = save(PROGRAMS["LSTM loop"], tmp_path / "original")[0].parent
    optimize(original, "-o", tmp_path / "cpu")
    with pytest.raises(Refused):
        consumer.run(tmp_path / "cpu", reference(paddles[0], original, Sampling())[0])


@pytest.mark.skipif(not MODELS.is_dir(), reason="needs GRAPHOPT_TEST_MODELS")
@pytest.mark.parametrize("name", ["ppocr_v4_det", "ppocr_v2_rec_crnn_en"])
def test_published_models(name, consumer, paddles, tmp_path):
    optimize(MODELS / name, "--target", consumer.name, "--no-verify", "-o", tmp_path / "out")
    feeds, expected = reference(paddles[0], MODELS / name, Sampling(shapes={"x": [1, 3, 32, 96]}))
    assert_runs(consumer, tmp_path / "out", feeds[:1], expected)


@pytest.mark.parametrize(
    ("target", "fused"), [("gpu", True), ("onnx", True), ("lite", True), ("openvino", False), ("portable", False)]
)
def test_an_unrolled_gru_is_fused_only_for_consumers_that_have_it(check, target, fused):
    assert ("rnn" in recurrent_ops(check(unrolled(GRU), target=target, on_paddle=False))) == fused


def test_a_gru_loop_that_openvino_refuses_anyway_is_fused_for_the_others(check):
    assert recurrent_ops(check(loop(GRU), target="portable")) == {"rnn": 1}


def test_a_gru_with_lengths_loses_them_for_paddle2onnx(check):
    (op,) = (op for op in check(gru_op(lengths=True), target="onnx").graph.ops() if op.type == "rnn")
    assert not op.inputs.get("SequenceLength")


def test_the_gpu_target_writes_no_op_for_cpus_and_lowers_nothing(check):
    assert recurrent_ops(check(PROGRAMS["LSTM loop"], target="gpu")) == {"rnn": 1}
    assert op_counts(check(PROGRAMS["group norm"], target="gpu")) == {"conv2d": 1, "group_norm": 1}


@pytest.mark.parametrize(("version", "is_kept"), [(None, False), ("3.3.1", False), ("3.2.2", True), ("2.6.2", True)])
def test_the_scale_of_an_interpolation_moves_only_for_paddle_3_3(check, version, is_kept):
    result = check(PROGRAMS["nearest"], target="onnx", paddle_version=version, on_paddle=False)
    assert [bool(op.attrs["scale"]) for op in result.graph.ops() if op.type == "nearest_interp_v2"] == [is_kept]


@pytest.mark.parametrize(("target", "name"), [("onnx", "model.json"), ("gpu", "model.json"), ("lite", "model.pdmodel")])
def test_json_is_converted_only_for_consumers_that_need_it(target, name, exports, tmp_path):
    optimize(exports / "convolutions", "--target", target, "-o", tmp_path / "out")
    assert runtimes.files(tmp_path / "out")[0].name == name


def test_json_for_openvino_is_refused(exports, tmp_path):
    flags = ("--target", "openvino", "--format", "json", "-o", tmp_path / "out")
    assert "OpenVINO reads no JSON" in refused(tmp_path, "optimize", exports / "convolutions", *flags)


OTHERS = "For others, use --target"


@pytest.mark.parametrize(
    ("target", "line"),
    [
        ("cpu", f"Runs on Paddle Inference on CPU. {OTHERS} paddleocr, gpu, onnx, openvino or lite."),
        ("paddleocr", f"Runs on Paddle Inference on CPU and PaddleOCR 3. {OTHERS} gpu, onnx, openvino or lite."),
        ("gpu", f"it suits Paddle on a GPU (untried). {OTHERS} cpu, paddleocr, onnx, openvino or lite."),
        ("portable", f"paddle2onnx 1.3, OpenVINO and Paddle Lite. {OTHERS} cpu or paddleocr."),
    ],
)
def test_the_summary_says_who_can_run_the_output(target, line):
    assert line in optimize(CONVNET, "--target", target, "--dry-run").text


def test_every_report_names_what_a_consumer_lacks(tmp_path):
    result = graphopt.optimize(save(gru_op(), tmp_path)[0], target="openvino", runtime="builtin")
    for format in ("md", "html"):
        assert "Not for OpenVINO, which refuses or misreads its rnn as a GRU." in result.render(format)
    audience = json.loads(result.render("json"))["audience"]
    assert (audience["runs_on"], audience["lacks"]) == ([], {"OpenVINO": ["rnn as a GRU"]})


def test_a_portable_program_of_paddle_1_gains_no_newer_op(tmp_path):
    graph = parse_graph(IMAGE + "y = nearest_interp(c) {interp_method='nearest', scale=2.0}\nfetch y")
    graph.paddle_version = 1_008_005
    result = graphopt.optimize(save(graph, tmp_path)[0], target="portable", runtime="builtin")
    assert op_counts(result) == {"conv2d": 1, "nearest_interp": 1}
    assert result.report.audience.lacks["OpenVINO"] == ("old version of Paddle", "nearest_interp")
