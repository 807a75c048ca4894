"""Where the output goes, and what it never harms."""

import itertools
import os
import pickle
import resource
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from commandline import CONVNET, LOOP, LSTM, contents, copy_example, optimize, refused, run, spawn, split_weights
from conftest import PYTHONS

import graphopt
from graphopt.formats.format import Model
from graphopt.formats.output import write_combined, write_for_jit_load
from graphopt.formats.output.staging import staging_folder
from graphopt.formats.program_desc import PROGRAM_DESC
from graphopt.formats.source import Source
from graphopt.formats.text import parse_graph
from graphopt.ir import TensorType, Weight

CONV_PROGRAM = CONVNET / "inference.pdmodel"
FOLDER = {"inference.pdmodel", "inference.pdiparams", "inference.yml", "graphopt-report.md"}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def visible(folder):
    return {name: data for name, data in contents(folder).items() if ".graphopt-" not in name}


@pytest.mark.parametrize(
    ("example", "arguments", "made"),
    [
        (LSTM, ["model.pb"], {"model.opt.pb", "model.opt.pdiparams", "model.opt.report.md"}),
        (LOOP, ["loop"], {"loop.opt.pdmodel", "loop.opt.pdiparams", "loop.opt.report.md"}),
        (LOOP, ["loop", "-o", "a/b"], {"a", "a/b.pdmodel", "a/b.pdiparams", "a/b.report.md"}),
        (LSTM, ["model.pb", "-o", "a/"], {"a", "a/model.pb", "a/model.pdiparams", "a/model.report.md"}),
        (CONVNET, ["convnet/"], {"convnet.opt", *(f"convnet.opt/{name}" for name in FOLDER)}),
        (CONVNET, ["convnet", "-o", "a"], {"a", *(f"a/{name}" for name in FOLDER)}),
    ],
)
def test_output_names_and_bytes(example, arguments, made, tmp_path):
    copy_example(example, tmp_path)
    before = contents(tmp_path)
    optimize(*arguments)
    after = contents(tmp_path)
    assert after.keys() - before.keys() == made and before.items() <= after.items()
    optimize(*arguments)
    assert contents(tmp_path) == after


def test_hash_seed_changes_no_byte(tmp_path):
    for seed in "12":
        spawn("optimize", LSTM, "-o", f"{seed}/", "--no-verify", "--no-bench", env={"PYTHONHASHSEED": seed})
    assert contents(tmp_path / "1") == contents(tmp_path / "2")


@pytest.mark.parametrize("env", [{}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}])
def test_spaces_and_chinese_in_any_locale(env, tmp_path):
    program = "feed 输入: float32[-1,4]\nweight 权重: float32[4]\n输出 = elementwise_add(输入, 权重)\nfetch 输出"
    split_weights(write_combined(parse_graph(program), tmp_path / "source")[0], tmp_path / "我的 模型")
    reports = ("--report", "报 告.html", "--report", "报 告.json")
    assert "passed" in spawn("optimize", "我的 模型", "--runtime", "builtin", *reports, env=env).out
    assert (tmp_path / "我的 模型.opt/权重").exists()
    assert "输入" in (tmp_path / "我的 模型.opt/graphopt-report.md").read_text("utf-8")
    assert "elementwise_add" in spawn("inspect", "我的 模型.opt", "--text", env=env).out


def test_read_only_input(tmp_path):
    folder = copy_example(CONVNET, tmp_path / "store")
    for path in (*folder.iterdir(), folder):
        path.chmod(0o555)
    stamps = [path.stat().st_mtime_ns for path in (*folder.iterdir(), folder)]
    optimize(folder, "-o", "out")
    assert [path.stat().st_mtime_ns for path in (*folder.iterdir(), folder)] == stamps
    assert all(path.stat().st_mode & 0o200 for path in (tmp_path / "out").iterdir())


def test_symbolic_links(tmp_path):
    (tmp_path / "links").mkdir()
    for file in copy_example(CONVNET, tmp_path).iterdir():
        (tmp_path / "links" / file.name).symlink_to(file)
    (tmp_path / "real").mkdir()
    (tmp_path / "out").symlink_to("real")
    for _ in range(2):
        optimize("links", "-o", "out")
    assert (tmp_path / "out").is_symlink() and contents(tmp_path / "real").keys() == FOLDER
    assert contents(tmp_path / "convnet") == contents(CONVNET)


@pytest.mark.parametrize(
    "arguments",
    [
        ["convnet", "-o", "convnet"],
        ["convnet", "-o", "alias"],
        ["convnet", "-o", "."],
        ["convnet/inference", "-o", "convnet"],
        ["convnet/inference", "-o", "alias/inference.pb"],
        ["convnet/inference", "-o", "twin.json"],
        ["convnet/inference", "--report", "twin.json"],
    ],
)
def test_output_that_is_the_input_is_refused(arguments, tmp_path):
    copy_example(CONVNET, tmp_path)
    (tmp_path / "alias").symlink_to("convnet")
    os.link("convnet/inference.pdmodel", "twin.json")
    assert "never changed" in refused(tmp_path, "optimize", "--no-verify", "--no-bench", *arguments)


@pytest.mark.parametrize("name", sorted(FOLDER))
def test_file_of_anothers_is_never_replaced(name, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    assert "no record of writing it" in refused(tmp_path, "optimize", CONVNET, "-o", "out", "--no-verify", "--no-bench")


@pytest.mark.parametrize("with_notes", [False, True])
def test_running_again_leaves_no_stale_weight(with_notes, tmp_path):
    split_weights(CONV_PROGRAM, tmp_path / "model")
    optimize("model", "-o", "fresh")
    optimize("model/__model__", "--passes", "")
    assert (tmp_path / "model.opt/norm.mean").exists()
    notes = {"notes": False, "notes/todo.txt": b"mine"} if with_notes else {}
    if with_notes:
        (tmp_path / "model.opt/notes").mkdir()
        (tmp_path / "model.opt/notes/todo.txt").write_text("mine")
    optimize("model")
    assert contents(tmp_path / "model.opt") == contents(tmp_path / "fresh") | notes
    assert not (tmp_path / "model.opt/norm.mean").exists()


def test_working_folder_as_output(tmp_path):
    optimize(CONVNET, "-o", ".")
    assert set(os.listdir()) == FOLDER


def test_reports_do_not_disown_the_model(tmp_path):
    optimize(CONVNET, "-o", "out", "--report", "out/graphopt-report.md", "--report", "out/r.json")
    optimize(CONVNET, "-o", "out", "--max-size", 1, status=1)
    optimize(CONVNET, "-o", "out")
    assert contents(tmp_path / "out").keys() == FOLDER | {"r.json"}


@pytest.mark.parametrize(
    ("arguments", "made"),
    [
        (["convnet"], "convnet.opt/inference"),
        (["convnet/inference"], "convnet/inference.opt"),
        (["convnet/inference.pdmodel", "-o", "a.pb"], "a"),
    ],
)
def test_info_lists_the_new_weights(arguments, made, tmp_path):
    (copy_example(CONVNET, tmp_path) / "inference.pdiparams.info").write_bytes(b"not a pickle")
    for _ in range(2):
        optimize(*arguments)
    output = Source("a.pb" if made == "a" else made)
    output.load()
    assert list(pickle.loads(Path(f"{made}.pdiparams.info").read_bytes())) == output.weight_names


JIT_LOAD = """
import contextlib, sys, numpy as np, paddle
with paddle.pir_utils.OldIrGuard() if paddle.__version__ >= "3" else contextlib.nullcontext():
    paddle.disable_static()
    x = paddle.rand([2, 3, 16, 16])
    np.testing.assert_allclose(*(paddle.jit.load(prefix)(x).numpy() for prefix in sys.argv[1:]), atol=1e-4)
"""


def test_original_and_output_load_side_by_side(tmp_path):
    source = Source(CONVNET)
    write_for_jit_load(Model(source.load(), source.format), tmp_path / "net", with_info=True)
    assert "jit.load" not in optimize("net").text
    for python in PYTHONS:
        subprocess.run([python or sys.executable, "-c", JIT_LOAD, "net", "net.opt"], check=True, timeout=120)


def test_summary_says_when_the_original_would_not_load(tmp_path):
    graph = parse_graph(
        "feed x: float32[-1,4]\nweight w: float32[4]\na = exp(w)\nb = tanh(w)\n"
        "y = elementwise_mul(x, a)\nz = elementwise_mul(x, b)\nfetch y\nfetch z"
    )
    write_for_jit_load(Model(graph, PROGRAM_DESC), tmp_path / "net", with_info=True)
    assert "paddle.jit.load takes net.opt.pdmodel" in optimize("net").text
    assert "jit.load" not in optimize("net", "-o", "out/").text


def test_fused_recurrence_gets_an_info_of_its_own(tmp_path):
    optimize(LSTM, "-o", "net.pdmodel")
    assert (tmp_path / "net.pdiparams.info").exists()
    optimize(LSTM, "-o", "net.pdmodel", "--passes", "")
    assert not (tmp_path / "net.pdiparams.info").exists()


@pytest.mark.parametrize("name", sorted(FOLDER))
def test_changed_file_is_never_replaced(name, tmp_path):
    optimize(CONVNET, "-o", "out")
    (path := tmp_path / "out" / name).write_bytes(b"# mine\n" + path.read_bytes())
    line = refused(tmp_path, "optimize", CONVNET, "-o", "out", "--no-verify", "--no-bench")
    assert name in line and "after graphopt wrote it" in line


def test_changed_file_is_never_removed(tmp_path):
    optimize(copy_example(CONVNET, tmp_path))
    (tmp_path / "convnet/inference.yml").unlink()
    (tmp_path / "convnet.opt/inference.yml").write_text("mine")
    assert "inference.yml was changed" in refused(tmp_path, "optimize", "convnet", "--no-verify", "--no-bench")


def test_deleted_report(tmp_path):
    optimize(CONVNET, "-o", "out")
    before = contents(tmp_path)
    (tmp_path / "out/graphopt-report.md").unlink()
    line = refused(tmp_path, "optimize", CONVNET, "-o", "out", "--no-verify", "--no-bench", "--passes", "")
    assert "graphopt-report.md is missing" in line
    optimize(CONVNET, "-o", "out")
    assert contents(tmp_path) == before


def test_notes_after_the_report_are_kept(tmp_path):
    optimize(CONVNET, "-o", "out")
    (report := tmp_path / "out/graphopt-report.md").write_bytes(
        report.read_bytes().replace(b"\n", b"\r\n") + b"caf\xe9"
    )
    optimize(CONVNET, "-o", "out", "--max-size", 1, status=1)
    optimize(CONVNET, "-o", "out", "--passes", "")
    assert report.read_bytes().endswith(b"-->\ncaf\xe9")


def test_folder_from_release_0_1_0(tmp_path):
    out = shutil.copytree(CONVNET, tmp_path / "out")
    (out / "graphopt-report.md").write_text("# Report\n\n<!-- graphopt files: 62518992 94064490 a8c8f81c -->\n")
    (out / "inference.yml").write_text("mine")
    assert "inference.yml differs from the input's" in refused(
        tmp_path, "optimize", CONVNET, "-o", out, "--no-verify", "--no-bench"
    )
    shutil.copy(CONVNET / "inference.yml", out)
    optimize(CONVNET, "-o", out)
    optimize(CONVNET, "-o", "fresh")
    assert contents(out) == contents(tmp_path / "fresh")


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, ProcessPoolExecutor])
@pytest.mark.parametrize(("model", "with_notes"), [(CONV_PROGRAM, False), (CONVNET, False), (CONVNET, True)])
def test_runs_at_once_never_mix(pool, model, with_notes, tmp_path):
    out, choices = tmp_path / "out", [None, []]
    if with_notes:
        out.mkdir()
        (out / "notes.txt").write_text("mine")
    whole = []
    for passes in choices:
        save_often(model, out, passes)
        whole.append(contents(out))
    with pool(2) as workers:
        list(workers.map(partial(save_often, model, out), choices))
    assert contents(out) in whole and os.listdir(tmp_path) == ["out"]


def save_often(model, out, passes):
    result = graphopt.optimize(model, passes=passes, verify=False, bench=False)
    for _ in range(15):
        result.save(f"{out}/")


def test_only_abandoned_staging_folders_are_cleared(tmp_path):
    kill = "import graphopt, os, sys; os.rename = lambda *_: os.kill(os.getpid(), 9); "
    spawn(
        CONVNET,
        launcher=("-c", kill + "graphopt.optimize(sys.argv[1], verify=False, bench=False).save('out')"),
        status=-9,
    )
    assert len(list(tmp_path.glob(".graphopt-*"))) == 1
    recent, old = tmp_path / ".graphopt-unlocked", tmp_path / ".graphopt-long_ago"
    recent.mkdir()
    old.mkdir()
    os.utime(old, (0, 0))
    with staging_folder(tmp_path) as live:
        optimize(CONVNET, "-o", "out")
        assert set(tmp_path.glob(".graphopt-*")) == {live, recent}


@pytest.mark.parametrize("model", [LSTM, "folder"])
def test_full_disk_keeps_the_earlier_output(model, tmp_path):
    copy_example(LSTM, tmp_path / "folder")
    optimize(model, "-o", "out/", "--passes", "")
    before = contents(tmp_path)

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    arguments = ("optimize", model, "-o", "out/", "--no-verify", "--no-bench", "--quiet")
    (line,) = spawn(*arguments, preexec_fn=fill_disk, env={"PYTHONDONTWRITEBYTECODE": "1"}, status=2).err.splitlines()
    assert "Free some space" in line and "out" in line and contents(tmp_path) == before


@pytest.mark.parametrize(("model", "with_notes"), [(CONV_PROGRAM, False), (CONVNET, False), (CONVNET, True)])
def test_no_moment_has_a_program_beside_other_weights(model, with_notes, tmp_path, monkeypatch):
    """Looks before each change to the file system, as a kill would, and then presses Ctrl-C at each."""
    out, names = tmp_path / "out", ("inference.pdmodel", "inference.pdiparams")

    def pair():
        return tuple(map(visible(out).get, names))

    optimize(model, "-o", "out/", "--no-verify")
    whole = [pair()]
    optimize(model, "-o", "out/", "--no-verify", "--passes", "")
    whole.append(pair())
    if with_notes:
        (out / "notes.txt").write_text("mine")
    shutil.copytree(out, "earlier")

    for stop in itertools.count():
        steps = itertools.count()

        def watched(change, stop=stop, steps=steps):
            def step(*arguments, **options):
                assert pair() in whole or pair()[0] is None
                if next(steps) == stop:
                    raise KeyboardInterrupt
                return change(*arguments, **options)

            return step

        with monkeypatch.context() as patch:
            for name in ("rename", "unlink"):
                patch.setattr(type(out), name, watched(getattr(type(out), name)))
            patch.setattr(os, "replace", watched(os.replace))
            status = optimize(model, "-o", "out/", "--no-verify", status=None).status
        assert (pair() in whole or pair()[0] is None) and visible(tmp_path) == contents(tmp_path)
        optimize(model, "-o", "out/", "--no-verify")
        assert pair() == whole[0] and (out / "notes.txt").exists() == with_notes
        if status != 130:
            break
        shutil.rmtree(out)
        shutil.copytree("earlier", out)
    assert status == 0 and stop >= 2


def test_weights_are_streamed(tmp_path):
    graph = parse_graph("feed x: float32[-1,4096]\nweight w: float32[1]\ny = matmul_v2(x, w)\nfetch y")
    weight = next(value for value in graph.values() if value.name == "w")
    weight.weight, weight.declared = Weight(np.ones((4096, 4096), "float32")), TensorType("float32", (4096, 4096))
    write_combined(graph, tmp_path / "big")
    tracemalloc.start()
    optimize("big", "--no-verify")
    run("diff", "big", "big.opt")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weight.weight.data.nbytes / 4
