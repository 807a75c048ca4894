"""The commands that describe and compare models."""

import re
import sys

import pytest
from commandline import CONVNET, LOOP, LSTM, copy_example, optimize, refused, run
from harness import save

BASE = """
feed x: float32[-1,4]
weight w: float32[4,4] = [1.0, 2.0, 3.0]
a = matmul_v2(x, w)
b = scale(a) {scale=2.0}
c = tanh(x)
d = elementwise_sub(b, c)
y = relu(d)
fetch y
"""
COUNTING = """
feed x: float32[1]
p = exp(x)
q = tanh(x)
more = less_than(p, q)
while(Condition=more):
  p = sigmoid(x)
  q = relu(x)
  more = less_than(p, q)
y = elementwise_sub(p, q)
fetch y
"""


def changes(first, second, folder):
    models = [save(program, folder / name)[0] for name, program in (("a", first), ("b", second))]
    outcome = run("diff", *models, "--json", status=None)
    assert outcome.status == bool(outcome.json["changes"]) == run("diff", *models, status=None).status
    return [" ".join(change.values()).strip() for change in outcome.json["changes"]]


def test_inspect(tmp_path):
    model = save(BASE.replace("relu", "mystery"), tmp_path)[0]
    text = run("inspect", model).text
    for part in ("x float32[-1,4]", "Outputs", "7 ops", "left as they are: mystery", "1 weight", "Peak memory"):
        assert part in text
    assert "b = scale(a) {scale=2.0}\n" in run("inspect", model, "--text").out
    data = run("inspect", model, "--json", "--text").json
    assert data["feeds"] == [{"name": "x", "dtype": "float32", "shape": [-1, 4], "lod_level": 0}]
    assert data["unknown_ops"] == {"mystery": 1} and data["weights"][0]["name"] == "w" and "fetch y" in data["text"]
    larger = run("inspect", model, "--json", "--input-shape", "x:100,4").json
    assert larger["peak_memory_bytes"] > data["peak_memory_bytes"]


@pytest.mark.parametrize(
    "same",
    [
        re.sub(r"\b([abcdw])\b", r"renamed_\1", BASE),
        re.sub(r"\b[bd]\b", "a", BASE),
        BASE.replace("c = tanh(x)\n", "").replace("a = ", "c = tanh(x)\na = "),
        BASE.replace("tanh(x)", "tanh(x) {op_namescope='/block/'}"),
    ],
    ids=["renamed", "shared names", "reordered", "debug attribute"],
)
def test_diff_sees_through(same, tmp_path):
    assert changes(BASE, same, tmp_path) == []


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("scale=2.0", "scale=3.0", ["changed scale b scale: 2.0 -> 3.0"]),
        ("3.0]", "3.5]", ["changed matmul_v2 a weight w has other values"]),
        ("tanh", "exp", ["removed tanh c", "added exp c"]),
        ("y = relu(d)", "e = exp(d)\ny = relu(e)", ["added exp e"]),
        ("sub(b, c)", "sub(c, b)", [f"changed elementwise_sub d {e}" for e in ("X reads b -> c", "Y reads c -> b")]),
    ],
)
def test_diff_finds_just_the_edit(old, new, found, tmp_path):
    assert changes(BASE, BASE.replace(old, new), tmp_path) == found


def test_diff_counts_the_interface(tmp_path):
    (change,) = changes(BASE, re.sub(r"\by\b", "z", BASE), tmp_path)
    assert re.match("interface fetch 0 y: .* -> z: ", change)


def test_diff_follows_loop_state(tmp_path):
    assert changes(COUNTING, re.sub(r"\bp\b", "z", COUNTING), tmp_path) == []
    assert changes(COUNTING, COUNTING.replace("p = sig", "q = sig").replace("q = relu", "p = relu"), tmp_path)


def test_diff_says_when_it_lacks_weights(tmp_path):
    model = copy_example(LOOP, tmp_path)
    model.with_suffix(".pdiparams").unlink()
    assert "not compared" in run("diff", LOOP, model).text


def test_nothing_recurses_on_depth(tmp_path):
    depth = 2 * sys.getrecursionlimit()
    chain = "".join(f"v{i + 1} = tanh(v{i})\n" for i in range(depth))
    program = f"feed v0: float32[-1,4]\n{chain}fetch v{depth}"
    assert changes(program, program.replace("tanh(v1000)", "exp(v1000)"), tmp_path) == [
        "removed tanh v1001",
        "added exp v1001",
    ]
    assert run("inspect", tmp_path / "a", "--json", "--text").json["ops"] == depth + 2
    optimize(tmp_path / "a", "--no-verify", "--verbose", "--report", tmp_path / "r.html")


def test_bench_measures_both_on_paddle(tmp_path):
    optimize(CONVNET, "-o", tmp_path)
    data = run("bench", CONVNET, tmp_path, "--input-shape", "image:-1,3,64,64", "--seconds", 0.01, "--json").json
    assert data["input_shapes"] == {"image": [1, 3, 64, 64]} and data["runtime"].startswith("paddle ")
    assert all(figure > 0 for side in ("first", "second") for figure in data[side].values())


def test_bench_feeds_sequences():
    text = run("bench", LSTM, LSTM, "--batch-size", 2, "--seconds", 0.01).text
    assert re.search(
        r"Latency [\d.]+ ms .* at words \[16,1\] .* Peak memory .*RSS.* Load time .* words \[256,1\]", text
    )


def test_bench_refusals(tmp_path):
    assert "cannot take one input" in refused(tmp_path, "bench", LOOP, CONVNET)
    assert "no setting fast" in refused(tmp_path, "bench", LOOP, LOOP, "--setting", "fast")
