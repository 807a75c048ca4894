"""`optimize`, `verify` and `list-passes`, as a user runs them."""

import json
import os
import pty
import re
import subprocess
import sys
import threading
from importlib.metadata import version

import numpy as np
import pytest
from commandline import CONVNET, LOOP, LSTM, contents, copy_example, optimize, refused, run, spawn
from harness import save

import graphopt
from graphopt.cli import cli, progress
from graphopt.pipeline import Pass, installed_passes
from graphopt.rewrite import rule

SCALED = "feed x: float32[-1,4]\na = scale(x) {{scale={}}}\ny = tanh(a)\nfetch y"


@rule("softmax")
def drop_softmax(op, rewrite):
    rewrite.replace(op.output("Out"), rewrite.emit("sigmoid", X=op.input("X")))


@rule("tanh")
def refuse_tanh(op, rewrite):
    rewrite.advise("--kindness would allow more")
    rewrite.require(False, "has mode='odd'")


@pytest.fixture
def plug(monkeypatch):
    def plug(*rules):
        passes = (*installed_passes(), Pass("planted", "", rules))
        monkeypatch.setattr("graphopt.api.optimization.installed_passes", lambda: passes)

    return plug


@pytest.mark.parametrize("example", [LSTM, CONVNET, LOOP], ids=lambda path: path.name)
def test_summary_fits_one_screen(example, tmp_path):
    copy_example(example, tmp_path)
    outcome = spawn("optimize", example.name, "--runtime", "builtin", cwd=tmp_path, env={"COLUMNS": "80"})
    lines = outcome.out.splitlines()
    assert len(lines) <= 28 and max(map(len, lines)) <= 80 and "\x1b" not in outcome.out
    for part in ("target cpu", "Peak memory", "Multiply-adds", "graphopt bench", "passed on builtin", "Wrote"):
        assert part in outcome.text
    assert not re.search("faster|Speed-up", outcome.text.partition("Next:")[0])


@pytest.mark.parametrize("no_color", ["", "1"])
def test_colour_on_a_terminal_obeys_no_color(no_color):
    reader, writer = pty.openpty()
    command = [sys.executable, "-m", "graphopt", "verify", LOOP, LOOP, "--runtime", "builtin"]
    env = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {"TERM": "xterm"}
    subprocess.run(command, stdout=writer, env=env | ({"NO_COLOR": no_color} if no_color else {}), check=True)
    assert (b"32m" in os.read(reader, 4096)) == (not no_color)


def test_quiet_prints_only_failures(tmp_path):
    assert optimize(LOOP, "-o", tmp_path, "--quiet")[1:] == ("", "")
    assert "Gate --max-size failed" in optimize(LOOP, "-o", tmp_path, "--quiet", "--max-size", "1", status=1).out


def test_verbose_lists_each_rewrite():
    assert "remove-identity at kept: removed dropout" in optimize(CONVNET, "--dry-run", "--verbose").text


def test_dry_run_writes_only_the_reports_asked_for(tmp_path):
    model = copy_example(LOOP, tmp_path)
    before = contents(tmp_path)
    assert "dry run" in optimize(model, "--dry-run", "--report", tmp_path / "r.md").text
    assert contents(tmp_path).keys() - before.keys() == {"r.md"}


def test_flags_reach_the_engine(tmp_path):
    flags = ["--target", "portable", "--input-shape", "image:1,3,8,-1", "--outputs", "pooled", "--no-verify"]
    flags += ["--passes", "buffer-elision,strip-debug", "--skip", "strip-debug", "--batch-size", 1]
    optimize(CONVNET, "-o", tmp_path / "out", "--report", tmp_path / "r.json", *flags)
    report = json.loads((tmp_path / "r.json").read_text())
    assert (report["target"], report["batch_size"], report["verification"]["status"]) == ("portable", 1, "skipped")
    assert [each["name"] for each in report["passes"]] == ["buffer-elision"]
    model = run("inspect", tmp_path / "out", "--json").json
    assert (model["feeds"][0]["shape"], model["fetches"][0]["name"]) == ([1, 3, 8, -1], "pooled")


def test_absent_weights_open_the_summary(tmp_path):
    model = copy_example(LSTM, tmp_path)
    weights = model.with_suffix(".pdiparams").rename(tmp_path / "elsewhere")
    text = optimize(model).text
    assert text.startswith("No weights found") and "model.pdiparams" in text and "Verification skipped" in text
    assert "Verification passed" in optimize(model, "--params", weights).text


def test_wrong_rewrite_is_named_and_withdrawn(plug, tmp_path):
    plug(drop_softmax)
    text = optimize(CONVNET, "-o", tmp_path / "out").text
    assert "Verification passed" in text and "Withdrawn from pass planted, rewrite drop-softmax at scores" in text
    assert len(contents(tmp_path / "out")) > 1
    assert "drop-softmax" in (tmp_path / "out/graphopt-report.md").read_text()


def test_crash_in_a_pass_is_one_line_unless_more_is_asked_for(plug, monkeypatch, tmp_path):
    plug(rule("tanh")(lambda op, rewrite: 1 / 0))
    assert "pass planted failed with ZeroDivisionError" in refused(
        tmp_path, "optimize", LOOP, "--dry-run", "--no-verify"
    )
    monkeypatch.setenv("GRAPHOPT_TRACEBACK", "1")
    assert "1 / 0" in optimize(LOOP, "--dry-run", status=2).err


def test_like_misses_are_one_calm_line(plug, tmp_path):
    plug(refuse_tanh)
    chain = "".join(f"v{i + 1} = tanh(v{i})\n" for i in range(50))
    text = optimize(save(f"feed v0: float32[-1,4]\n{chain}fetch v50", tmp_path)[0]).text
    for view in (text, (tmp_path / "model.opt.report.md").read_text()):
        assert view.count("has mode='odd'") == 1 and "planted, 50 times" in view and "fail" not in view
        assert "--kindness would allow more" in view


def test_one_reason_is_one_line_across_passes(tmp_path):
    text = optimize(save("feed x: float32[-1,4]\ny = tanh(x)", tmp_path)[0]).text
    assert text.count("no fetch ops") == 1 and "more passes: " in text and "Next: --outputs" in text


@pytest.mark.parametrize(("target", "reason"), [("paddleocr", "would cost fusions"), ("onnx", "needs --target cpu")])
def test_passes_for_other_targets_stay_out_of_the_summary(target, reason, tmp_path):
    assert reason not in optimize(CONVNET, "-o", tmp_path, "--target", target, "--no-verify").text
    assert reason in (tmp_path / "graphopt-report.md").read_text()


def test_misses_point_at_the_authors_line(plug, tmp_path):
    plug(refuse_tanh)
    frames = ["/home/paddle/train.py", "/home/paddle/net.py", "/env/site-packages/decorator.py"]
    frames += ["/env/site-packages/paddle/nn/layer.py"]
    stack = [f'  File "{file}", line {line}, in f' for line, file in enumerate(frames, 41)]
    model = save(f"feed x: float32[-1,4]\ny = tanh(x) {{op_callstack={stack}}}\nfetch y", tmp_path)[0]
    assert "has mode='odd' (at net.py:42)" in optimize(model).text


def test_rounding_is_shown_and_passes(tmp_path):
    program = """
        feed x: float32[-1,3,8,8]
        weight w: float32[4,3,3,3]
        weight scale: float32[4] = [31.7]
        weight bias: float32[4] = [300.0]
        weight mean: float32[4]
        weight variance: float32[4] = [0.7]
        a = conv2d(x, w)
        y = batch_norm(a, Scale=scale, Bias=bias, Mean=mean, Variance=variance) {is_test=True}
        fetch y
    """
    text = optimize(save(program, tmp_path)[0], "--require", "affine-folding").text
    assert 0 < float(re.search(r"passed on builtin: .* largest output error (\S+)", text)[1]) < 1e-3


@pytest.mark.parametrize(
    ("flags", "status", "said"),
    [
        (["--require", "buffer-elision"], 0, "Gate --require buffer-elision passed"),
        (["--require", "lstm-fusion"], 1, "found nothing to change"),
        (["--max-memory", "1GB"], 0, "within the limit of 953.7 MiB"),
        (["--max-memory", "1.5KiB"], 1, "over the limit of 1.5 KiB"),
        (["--max-size", "1MiB"], 0, "Gate --max-size passed"),
        (["--max-size", "100"], 1, "Gate --max-size failed"),
        (["--require-verified"], 0, "the verdict is passed"),
    ],
)
def test_gates(flags, status, said, tmp_path):
    assert said in optimize(CONVNET, "-o", tmp_path, *flags, status=status).text
    assert (tmp_path / "inference.pdmodel").exists() == (status == 0)
    assert said in (tmp_path / "graphopt-report.md").read_text()


def test_required_pass_shows_what_it_missed(plug):
    plug(refuse_tanh)
    text = optimize(LOOP, "--dry-run", "--quiet", "--require", "planted", status=1).text
    assert "changed nothing" in text and "has mode='odd'" in text


def test_partial_verification_fails_only_on_demand(tmp_path):
    model = save("feed x: float32[-1,4]\na = tanh(x)\nb = exp(a)\ny = mystery(b)\nfetch y", tmp_path)[0]
    assert "Verification partial" in optimize(model).text
    run("verify", model, model, "--runtime", "builtin")
    run("verify", model, model, "--runtime", "builtin", "--require-verified", status=1)
    assert "from an earlier run" in optimize(model, "--require-verified", status=1).text


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--passes", "lstm-fuson"], "Did you mean lstm-fusion?"),
        (["--require", "lstm"], "no pass named lstm"),
        (["--dump-after", "nothing"], "no pass named nothing"),
        (["--require", "strip-debug", "--skip", "strip-debug"], "leaves it out"),
        (["--require-verified", "--no-verify"], "Drop one"),
        (["--batch-size", "0"], "at least 1"),
        (["--report", "r.txt"], ".md, .json or .html"),
        (["--input-shape", "y:1,8"], "no input y"),
        (["--check-shape", "x:1,9,9"], "cannot take the sizes"),
        (["--check-data", "absent.npz"], "absent.npz"),
        (["--check-data", LOOP], "not an .npz file"),
        (["--python", "absent-python"], "Check --python"),
    ],
)
def test_bad_usage(flags, said, tmp_path):
    assert said in refused(tmp_path, "optimize", copy_example(LOOP, tmp_path), *flags)


@pytest.mark.parametrize("flags", [["--input-shape", "x"], ["--max-size", "big"], ["--max-growth", "nan"]])
def test_malformed_values(flags):
    assert flags[0] in optimize(LOOP, "--dry-run", *flags, status=2).err


def test_pickled_check_data_is_not_loaded(tmp_path):
    np.savez(tmp_path / "x.npz", x=np.array([{}], object))
    assert "not an .npz file of numbers" in refused(tmp_path, "verify", LOOP, LOOP, "--check-data", tmp_path / "x.npz")


def test_dump_after():
    out = optimize(LOOP, "--dry-run", "--quiet", "--dump-after", "buffer-elision").out
    assert out.startswith("# after buffer-elision\nfeed x") and "assign(" not in out
    assert "# after constant-folding" in optimize(LOOP, "--dry-run", "--dump-after", "all").out


def test_verify(tmp_path):
    first, second = (save(SCALED.format(scale), tmp_path / str(scale))[0] for scale in (2.0, 3.0))
    assert "passed on builtin" in run("verify", first, first, "--runtime", "builtin").text
    differs = ("verify", first, second, "--runtime", "builtin")
    assert "x [7, 4]" in run(*differs, "--batch-size", 7, status=1).text
    assert "x [5, 4]" in run(*differs, "--check-shape", "x:5,4", status=1).text
    np.savez(tmp_path / "zeros.npz", x=np.zeros((1, 4)))
    assert "passed" in run(*differs, "--check-data", tmp_path / "zeros.npz").text


def test_list_passes():
    passes = run("list-passes", "--json").json
    assert {"lstm-fusion", "inplace-reuse", "buffer-elision"} <= {each["name"] for each in passes}
    assert re.findall(r"^ *\d+ +(\S+)", run("list-passes").out, re.MULTILINE) == [each["name"] for each in passes]


def test_version_and_help():
    assert run("--version").out == f"graphopt {version('graphopt')}\n"
    for name in cli.commands.keys() - {"list-passes"}:
        assert f"  graphopt {name} " in run(name, "--help").out


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "networkx", "google.protobuf", "rich"}),
        (["optimize", "--help"], {"numpy", "networkx", "google.protobuf", "rich"}),
        (["list-passes"], {"networkx"}),
        (["optimize", LOOP, "--dry-run", "--no-verify", "--no-bench"], {"paddle", "rich.progress"}),
    ],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    log = spawn(*arguments, launcher=("-X", "importtime", "-m", "graphopt")).err
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported and not imported & unwanted


def test_long_work_shows_progress(monkeypatch):
    shown, lines = threading.Event(), []
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    monkeypatch.setattr(progress, "_show", lambda text: (lines.append(text), shown.set()))
    with progress.Progress("Verifying"):
        assert shown.wait(60)
    assert "Verifying..." in lines[0]


def test_bad_destination_is_refused_before_the_work(monkeypatch, tmp_path):
    monkeypatch.setattr(graphopt, "optimize", pytest.fail, raising=False)
    (tmp_path / "file").write_text("mine")
    assert "-o" in refused(tmp_path, "optimize", CONVNET, "-o", tmp_path / "file/out")
    assert "--report" in refused(tmp_path, "optimize", CONVNET, "--dry-run", "--report", tmp_path / "file/r.md")
