"""The Python API."""

import json
import re

import numpy as np
import pytest
from commandline import CONVNET, EXAMPLES, LOOP, LSTM, ROOT, contents, spawn

import graphopt

PROGRAM, PARAMS = LSTM.read_bytes(), LSTM.with_suffix(".pdiparams").read_bytes()


def test_bytes_in_bytes_out(tmp_path):
    result = graphopt.optimize(PROGRAM, PARAMS, runtime="builtin")
    optimized = result.program, result.params
    assert result.ok and json.loads(result.render("json"))["verification"]["status"] == "passed"
    assert graphopt.verify((PROGRAM, PARAMS), optimized, runtime="builtin").status == "passed"
    assert not graphopt.diff(LSTM, optimized).same
    assert graphopt.inspect(*optimized).figures.ops == result.report.after.ops
    saved = result.save(tmp_path / "deploy")
    assert (saved.program.read_bytes(), saved.params.read_bytes()) == optimized
    assert saved.report.read_text().startswith(result.render("md"))


def test_failed_gate_saves_only_the_report(tmp_path):
    result = graphopt.optimize(CONVNET, runtime="builtin", require=["buffer-elision"], max_memory=1)
    assert not result.ok and [gate.passed for gate in result.report.gates] == [True, False]
    result.save(tmp_path)
    assert list(contents(tmp_path)) == ["graphopt-report.md"]


def test_progress_names_the_stages():
    stages = []
    graphopt.optimize(LOOP, runtime="builtin", progress=stages.append)
    assert stages == ["Reading", "Optimizing", "Verifying", "Reporting"]


@pytest.mark.parametrize(
    "call",
    [
        lambda: graphopt.optimize(b"{}"),
        lambda: graphopt.optimize(PROGRAM, b"short"),
        lambda: graphopt.optimize(PROGRAM, target="tpu"),
        lambda: graphopt.optimize(PROGRAM, runtime="lite"),
        lambda: graphopt.optimize(PROGRAM).save(),
        lambda: graphopt.optimize(PROGRAM).render("pdf"),
        lambda: graphopt.bench(CONVNET, CONVNET, seconds=float("nan")),
        lambda: graphopt.profile(CONVNET, seconds=-1),
    ],
)
def test_bad_input_raises_one_kind_of_error(call):
    with pytest.raises(graphopt.GraphoptError):
        call()


@pytest.mark.parametrize("offsets", [[], 5, [[0, 5]], [0, 4, 2, 5], [1, 5], [0, 4], [0.0, 5.0]], ids=str)
def test_bad_offsets_are_refused(offsets):
    data = {"words": np.zeros((5, 1), "int64"), "words.lod": np.array(offsets)}
    with pytest.raises(graphopt.GraphoptError, match="holds no offsets into words"):
        graphopt.verify(LSTM, LSTM, runtime="builtin", check_data=data)


def test_names_stay_text_in_a_repr():
    assert repr(graphopt.Verification("failed", reasons=("output \x1b[2J is off",))).isprintable()


def test_every_export_exists():
    assert [getattr(graphopt, name).__name__ for name in graphopt.__all__] == graphopt.__all__


def test_works_beside_an_imported_paddle(tmp_path):
    script = f"""
import paddle, graphopt
saved = graphopt.optimize({str(CONVNET)!r}, runtime="builtin").save({str(tmp_path)!r})
config = paddle.inference.Config(str(saved.program), str(saved.params))
print(paddle.inference.create_predictor(config).get_output_names())
"""
    assert "['scores']" in spawn(launcher=("-c", script)).out


@pytest.mark.parametrize("page", ["python.md", "plugins.md"])
def test_the_snippets_in_the_docs_run(page, tmp_path):
    (tmp_path / "examples").symlink_to(EXAMPLES)
    snippets = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert len(snippets) > 1
    spawn(launcher=("-c", "\n".join(snippets)), cwd=tmp_path)
