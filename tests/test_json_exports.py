"""Models that Paddle 3 exports, optimized and converted, and run on real Paddle."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from commandline import optimize, refused, run
from conftest import PYTHONS
from json_programs import ops_of

import graphopt
from graphopt.formats.source import Source
from graphopt.ir import Tensor

CONVERTIBLE = [
    "convolutions", "lstm_op", "lstm_loop", "gru_loop", "plain_loop", "swaps", "decoder", "nested", "overwrites",
    "counts", "last_step", "branches",
]  # fmt: skip


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    script = Path(__file__).with_name("json_exports.py")
    subprocess.run([sys.executable, script, folder], check=True, capture_output=True, timeout=300)
    return folder


def results(paddle, folder, setting):
    """The outputs of two calls, of different sizes."""
    source, random = Source(folder), np.random.default_rng(0)
    (feed,) = source.load().feeds
    shapes = [[size if size > 0 else open_size for size in feed.declared.dims] for open_size in (4, 5)]
    calls = [{feed.name: Tensor(random.uniform(-1, 1, shape).astype("float32"))} for shape in shapes]
    files = [source.layout.program, folder / "model.pdiparams"]
    if source.format.name == "pdmodel" and not files[1].exists():  # It then loads only from a folder.
        files = [files[0].rename(folder / "__model__").parent]
    outputs = paddle.run(files, setting, calls, timeout=20).outputs
    if len(files) == 1:
        (folder / "__model__").rename(source.layout.program)
    return [{name: tensor.data for name, tensor in call.items()} for call in outputs]


def assert_same(actual, expected):
    for got, want in zip(actual, expected, strict=True):
        assert list(got) == list(want)
        for name in want:
            np.testing.assert_allclose(got[name], want[name], rtol=1e-4, atol=1e-5)


def op_names(program):
    return Counter(op["#"] for op in ops_of(program))


@pytest.mark.parametrize("name", [*CONVERTIBLE, "unknown"])
def test_outputs_run_right_and_are_final(name, exports, paddles, tmp_path):
    result = graphopt.optimize(exports / name, runtime="builtin")
    assert result.report.verification.status == ("partial" if name == "unknown" else "passed")
    assert not result.report.withdrawn
    result.save(tmp_path)
    expected = results(paddles[0], exports / name, "reference")
    for setting in ("reference", "default", "paddleocr"):
        assert_same(results(paddles[0], tmp_path, setting), expected)
    again = graphopt.optimize(tmp_path, verify=False, bench=False)
    assert [rewrite for record in again.report.stages for rewrite in record.rewrites] == []
    assert again.program == result.program


@pytest.mark.parametrize("name", CONVERTIBLE)
def test_conversions_give_the_same_results(name, exports, paddles, tmp_path):
    assert "passed" in optimize(exports / name, "--format", "pdmodel", "-o", tmp_path).text
    assert (tmp_path / "model.pdmodel").exists() and not (tmp_path / "model.json").exists()
    expected = results(paddles[0], exports / name, "reference")
    for paddle in paddles:
        assert_same(results(paddle, tmp_path, "default"), expected)


def test_an_op_without_an_old_form_is_named(exports, tmp_path):
    message = refused(tmp_path, "optimize", exports / "unknown", "--format", "pdmodel", "-o", tmp_path / "out")
    assert "no old form for pd_op.einsum, pd_op.lerp" in message


@pytest.mark.parametrize("name", ["convolutions", "plain_loop", "decoder", "unknown"])
def test_without_passes_the_output_is_the_input(name, exports):
    assert (
        graphopt.optimize(exports / name, passes=[], verify=False, bench=False).program
        == Source(exports / name).program
    )


@pytest.mark.parametrize("name", ["lstm_loop", "gru_loop", "last_step"])
def test_loops_are_fused(name, exports):
    names = op_names(graphopt.optimize(exports / name, require=["lstm-fusion"], verify=False, bench=False).program)
    assert (names["1.fused_embedding_fc_lstm"] + names["1.fusion_lstm"] + names["1.rnn"], names["1.while"]) == (1, 0)


def test_an_endless_loop_is_repaired_whatever_the_passes(exports, paddles, tmp_path):
    assert "never ends" in optimize(exports / "plain_loop", "--passes", "algebra", "-o", tmp_path).text
    assert_same(results(paddles[0], tmp_path, "default"), results(paddles[0], exports / "plain_loop", "reference"))


def test_a_loop_still_fills_its_result_in_place(exports):
    assert (
        op_names(graphopt.optimize(exports / "decoder", verify=False, bench=False).program)["1.set_value_with_tensor_"]
        == 1
    )


def test_verification_and_bench_on_paddle(exports):
    verdict = graphopt.optimize(exports / "lstm_loop", runtime="paddle", bench=False).report.verification
    assert (verdict.status, verdict.runtimes[0][:8]) == ("passed", "paddle 3")
    model = exports / "convolutions"
    error = run("bench", model, model, "--input-shape", "x:1,3,8,8", status=2).err
    assert "--target cpu" in error and "Choose another --setting" in error


@pytest.mark.parametrize("python", PYTHONS[1:])
def test_paddle_2_verifies_only_a_conversion(python, exports, paddles):
    if not paddles[PYTHONS.index(python)].version.startswith("2."):
        pytest.skip("needs Paddle 2")
    arguments = "optimize", exports / "lstm_op", "--python", python, "--dry-run", "--no-bench"
    assert "cannot load JSON programs" in run(*arguments).text
    assert "paddle 2" in run(*arguments, "--format", "pdmodel").text.partition("Verification passed on")[2]


@pytest.mark.parametrize("name", ["gru_loop", "plain_loop"])
def test_a_loop_that_no_pass_changes_still_ends(name, exports, paddles, tmp_path):
    result = graphopt.optimize(exports / name, passes=["buffer-reuse"], runtime="builtin")
    assert any("never ends" in fault for fault, _ in result.report.fitting.repairs)
    result.save(tmp_path)
    assert_same(results(paddles[0], tmp_path, "default"), results(paddles[0], exports / name, "reference"))
