"""What `optimize` and `bench` measure on real Paddle, and the gate on it. No test needs a time to be accurate."""

import json
import re
from dataclasses import replace

import pytest
from commandline import CONVNET, LSTM, optimize, refused, run, spawn
from conftest import PYTHONS
from harness import save
from test_repairs import DOUBLED
from test_reports import SCHEMA, conforms, in_browser, needs_browser

import graphopt
from graphopt.report.gates import Gates

IMAGE = {"image": [1, 3, 32, 32]}
SMALL = "--no-verify", "--dry-run", "--bench-shape", "x:1,3,8,8"


@pytest.fixture(scope="module")
def measured():
    return graphopt.optimize(CONVNET, verify=False, bench_shapes=IMAGE)


def test_every_report_opens_with_the_measurement(measured):
    data = json.loads(measured.render("json"))
    figures = data["measured"]
    assert conforms(data, SCHEMA) and data["not_measured"] is None
    assert figures["speedup"] == figures["before"]["latency_seconds"] / figures["after"]["latency_seconds"]
    assert (figures["setting"], figures["threads"], figures["input_shapes"]) == ("default", 1, IMAGE)
    assert figures["before"]["rss_bytes"] > figures["before"]["peak_memory_bytes"] > 0
    assert figures["after"]["peak_memory_bytes"] < figures["before"]["peak_memory_bytes"]
    for format in ("md", "html"):
        opening = measured.render(format).partition("Verification")[0].replace("\\", "")
        for part in (f"{figures['speedup']:.2f}x", "noise", "Latency", "Peak memory", "[1,3,32,32]", "default pred"):
            assert part in opening


def test_process_memory_is_that_of_a_plain_script(measured):
    script = f"""
import numpy, paddle
config = paddle.inference.Config("{CONVNET}/inference.pdmodel", "{CONVNET}/inference.pdiparams")
predictor = paddle.inference.create_predictor(config)
predictor.get_input_handle("image").copy_from_cpu(numpy.ones({IMAGE["image"]}, "float32"))
predictor.run()
print(open("/proc/self/status").read())
"""
    kibibytes = int(re.search(r"VmHWM:\s*(\d+)", spawn(launcher=("-c", script)).out)[1])
    assert measured.report.measured.first.rss_bytes == pytest.approx(1024 * kibibytes, rel=0.2)


def test_sizes_for_timing_stay_out_of_the_output(measured):
    assert measured.program == graphopt.optimize(CONVNET, verify=False, bench=False).program


@needs_browser
def test_html_shows_where_the_time_went(measured, tmp_path):
    script = "return ['before', 'after'].map((side) => document.querySelectorAll(`.paired .bar.${side}`).length)"
    before, after = in_browser(measured.render("html"), tmp_path, script)
    assert before == after > 1
    assert all(any("conv2d" in type for type in side) for side in measured.report.measured.op_seconds)


@pytest.mark.parametrize("python", PYTHONS)
def test_summary_of_a_sequence_model(python):
    chosen = ("--python", python) if python else ()
    outcome = run("optimize", LSTM, "--no-verify", "--dry-run", "--threads", 2, *chosen)
    assert outcome.out.splitlines()[1].startswith("Speed-up")
    assert re.search(r"Latency .* at words \[8,1\] .* for words \[128,1\] .* wall time on 2 threads", outcome.text)


def test_sizes_are_used_in_turn():
    sizes = "--input-shape", "image:1,3,32,32", "--input-shape", "image:2,3,64,32"
    data = run("bench", CONVNET, CONVNET, *sizes, "--setting", "paddleocr", "--seconds", 0.01, "--json").json
    assert [each["input_shapes"]["image"] for each in data["sizes"]] == [[1, 3, 32, 32], [2, 3, 64, 32]]
    assert data["first"]["latency_seconds"] == pytest.approx(sum(each["first_seconds"] for each in data["sizes"]) / 2)
    profile = run("profile", CONVNET, *sizes, "--threads", 2, "--seconds", 0.01, "--json").json
    assert (len(profile["sizes"]), profile["threads"]) == (2, 2) and profile["rss_bytes"] > 0


def test_an_original_that_paddle_cannot_run_is_timed_without_onednn(tmp_path):
    report = tmp_path / "r.json"
    text = run("optimize", save(DOUBLED, tmp_path)[0], *SMALL, "--target", "paddleocr", "--report", report).text
    assert "cannot run the original" in text and "--target paddleocr repaired that" in text
    figures = json.loads(report.read_text())["measured"]
    assert (figures["before_setting"], figures["setting"]) == ("paddleocr-no-onednn", "paddleocr")


def test_when_neither_runs_the_repairing_target_is_named(tmp_path):
    arguments = "optimize", save(DOUBLED, tmp_path)[0], *SMALL, "--setting", "paddleocr"
    text = run(*arguments).text
    assert re.search("Speed-up .* without oneDNN.* neither model .* --target paddleocr repairs", text)
    assert "--target paddleocr` repairs" in run(*arguments, "--min-speedup", 0.001, status=1).text


def test_sizes_that_the_model_refuses_cost_only_the_measurement(tmp_path):
    program = "feed x: float32[-1,3,-1,-1]\nweight w: float32[4,3,9,9]\ny = conv2d(x, w)\nfetch y"
    text = run("optimize", save(program, tmp_path)[0], *SMALL[:3], "x:1,3,2,2").text
    assert "Speed not measured: at the input sizes x:1,3,2,2" in text and "with --bench-shape" in text


def test_without_paddle_work_is_counted(tmp_path):
    program = """
        feed x: float32[2,3,10,10]
        weight w: float32[4,3,3,3]
        weight m: float32[8,5]
        copy = assign(x)
        c = conv2d(copy, w)
        y = matmul_v2(c, m)
        fetch y
    """
    report = tmp_path / "r.json"
    text = optimize(save(program, tmp_path)[0], "--dry-run", "--report", report).text
    assert re.search("not measured: .*graphopt bench.* Multiply-adds .* Bytes moved .* enable_memory_optim", text)
    data = json.loads(report.read_text())
    assert data["measured"] is None and data["before"]["work_is_complete"]
    assert data["before"]["multiply_adds"] == data["after"]["multiply_adds"] == 512 * 27 + 320 * 8
    assert data["after"]["bytes_moved"] == 4 * ((600 + 108 + 512) + (512 + 40 + 320))


def test_an_estimate_that_leaves_tensors_out_is_not_compared(tmp_path):
    path = save("feed x: float32[2,4]\nc = assign(x)\na = mystery(c)\ny = tanh(a)\nfetch y", tmp_path)[0]
    (row,) = (line for line in optimize(path, "--dry-run").out.splitlines() if "default predictor" in line)
    assert row.count("or more") == 2 and "%" not in row


def test_a_gate_asks_for_paddle_and_fails_only_after_every_round(tmp_path):
    arguments = CONVNET, "--no-verify", "--bench-shape", "image:1,3,32,32", "-o", tmp_path / "out"
    assert "all 8 rounds" in optimize(*arguments, "--min-speedup", 1000, status=1).text
    assert not list(tmp_path.glob("out/*.pdmodel"))
    assert "is at least 0.001x" in optimize(*arguments, "--min-speedup", 0.001).text


@pytest.mark.parametrize(("rounds", "passes"), [((0.5, 1.19, 0.7), True), ((1.1, 1.17, 1.15), False)])
def test_one_round_within_the_noise_passes_the_gate(measured, rounds, passes):
    benchmark = measured.report.measured
    even = replace(benchmark, second=benchmark.first, round_speedups=rounds)
    (gate,) = Gates(min_speedup=1.2).evaluate(replace(measured.report, measured=even))
    assert gate.passed == passes


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--min-speedup", 0), "positive ratio"),
        (("--min-speedup", "nan"), "positive ratio"),
        (("--min-speedup", 1, "--no-bench"), "Drop one"),
        (("--setting", "fast"), "no setting fast"),
        (("--threads", 0), "from 1 to"),
        (("--tune", "--tune-seconds", 0), "positive number"),
        (("--bench-shape", "other:1"), "other"),
    ],
)
def test_bad_options(tmp_path, arguments, cause):
    assert cause in refused(tmp_path, "optimize", CONVNET, "-o", tmp_path / "out", *arguments)


def test_results_have_a_short_repr(measured):
    report = measured.report
    results = measured, report, report.measured, report.verification, report.after, report.after.memory
    for each in (*results, report.passes[0], graphopt.inspect(CONVNET), graphopt.diff(CONVNET, LSTM)):
        assert re.fullmatch(rf"<{type(each).__name__}\b.{{4,200}}>", repr(each))


@pytest.mark.parametrize("setting", ["default", "memory-optim", "new-executor", "paddleocr"])
def test_the_estimate_is_near_the_measured_peak(setting):
    options = {"target": "paddleocr"} if setting == "paddleocr" else {}
    shapes = {"image": [1, 3, 128, 128]}
    report = graphopt.optimize(CONVNET, verify=False, input_shapes=shapes, setting=setting, **options).report
    field = {"memory-optim": "memory_optim_bytes", "new-executor": "new_executor_bytes"}.get(setting, "peak_bytes")
    assert getattr(report.after.memory, field) == pytest.approx(report.measured.second.peak_memory_bytes, rel=0.25)
