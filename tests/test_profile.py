"""`graphopt profile`, on each real Paddle."""

import re

import pytest
from commandline import CONVNET, LOOP, copy_example, optimize, refused, run
from conftest import PYTHONS
from json_programs import edited, save_json

import graphopt
from graphopt.formats.output import write_combined
from graphopt.formats.text import parse_graph

QUICK = "--seconds", 0.01
NET = """
feed x: float32[-1,4,16,16]
weight w: float32[8,4,3,3]
weight v: float32[8,8,1,1]
a = conv2d(Input=x, Filter=w) {op_namescope="/Net/Stem/"}
b = relu(a)
c = cumsum(b) {axis=1}
d = conv2d(Input=c, Filter=v) {op_namescope="/Net/<img src=x>/"}
y = cumsum(d) {axis=2}
fetch y
"""


def assert_describes_net(data):
    ops = [op for op in data["ops"] if op["model_ops"]]
    assert [op["model_ops"] for op in ops] == [["conv2d", "relu"], ["cumsum"], ["conv2d"], ["cumsum"]]
    stem = ops[0]
    assert (stem["type"], stem["source"], stem["runs"]) == ("fused_conv2d", "Net/Stem", 1)
    assert (stem["input_shapes"], stem["output_shape"]) == ([[2, 4, 16, 16], [8, 4, 3, 3]], [2, 8, 14, 14])
    assert ":" in stem["kernel"] and ops[1]["kernel"] in ("plain", "reorder")
    assert all(op["seconds"] > 0 for op in data["ops"]) and data["latency_seconds"] > 0
    seconds = [each["seconds"] for each in data["types"]]
    assert seconds == sorted(seconds, reverse=True) and sum(seconds) == pytest.approx(data["op_seconds"])


@pytest.mark.parametrize("python", PYTHONS)
def test_fused_ops_lead_back_to_the_model(python, tmp_path):
    model = write_combined(parse_graph(NET), tmp_path / "model")[0]
    where = ("--python", python) if python else ()
    assert_describes_net(run("profile", model, *where, *QUICK, "--batch-size", 2, "--json").json)


def name_layers(ops, _):
    for op, layer in zip((op for op in ops if op["#"] == "1.conv2d"), ("/Net/Stem/", "/Net/<img src=x>/")):
        op["A"].append({"N": "struct_name", "AT": {"#": "0.a_str", "D": layer}})


def test_json_program_and_its_page(tmp_path):
    model = edited(save_json(NET, tmp_path), name_layers)
    page = tmp_path / "profile.html"
    options = "--input-shape", "x:2,4,16,16", "--json", "--report", page
    assert_describes_net(run("profile", model, *QUICK, *options).json)
    text = page.read_text()
    assert 'class="bar" style="width:100.0%"' in text
    assert "Net/&lt;img src=x&gt;" in text and "<img" not in text


def test_table_of_a_model_that_reuses_names(tmp_path):
    optimize(CONVNET, "-o", tmp_path)
    text = run("profile", tmp_path, *QUICK, "--input-shape", "image:1,3,32,32", "--top", 99).text
    assert re.search(r"A call takes [\d.]+ ms.* Op type .* Op Kernel .* -> \[1,", text)
    assert "no match" not in text


@pytest.mark.parametrize("setting", ["new-executor", "paddleocr"])
def test_ops_in_a_loop_add_up_their_runs(setting):
    profile = graphopt.profile(LOOP, setting=setting, seconds=0.01)
    assert [op.runs for op in profile.ops if op.model_ops == ("tanh",)] == [1, 3]
    assert [op.model_ops for op in profile.ops if op.type == "while"] == [("while",)]
    assert re.fullmatch(r"<Profile of .*loop.pdmodel on paddle [\d.]+: [\d.]+ ms; \w+ [\d.]+%, .*>", repr(profile))


def test_says_when_a_loop_is_timed_whole():
    text = run("profile", LOOP, *QUICK, "--top", 1).text
    assert re.search(r"while .* for transpose2, matmul_v2.* more ops.* --setting new-executor", text)


def test_refusals(tmp_path):
    model = copy_example(LOOP, tmp_path)
    assert "End it in .html" in refused(tmp_path, "profile", model, "--report", tmp_path / "profile.md")
    assert "no setting fast" in refused(tmp_path, "profile", model, "--setting", "fast")
    model.with_suffix(".pdiparams").unlink()
    assert "no weights" in refused(tmp_path, "profile", model)
