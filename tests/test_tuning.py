"""--tune, on forms that differ a hundredfold in work, so that no timing has to be accurate."""

import json

import numpy as np
import pytest
from commandline import LSTM, run
from harness import op_counts, save
from test_reports import SCHEMA, conforms

import graphopt
from graphopt.ops import result
from graphopt.pipeline import Pass
from graphopt.rewrite import Rewriter, rule

PROGRAM = "feed x: float32[64,256]\nweight b: float32[256]\na = elementwise_add(x, b)\ny = relu(a)\nfetch y"


def wasteful(offers):
    """A pass that makes `relu` slow, unless it takes one of `offers`: a name, and the floor to clip at."""

    @rule("relu")
    def waste(op, rewrite):
        x = op.input("X")
        floor = next((floor for name, floor in offers.items() if rewrite.offer(name)), None)
        if floor is None:
            identity = rewrite.weight(np.eye(256, dtype="float32"), "identity")
            for _ in range(100):
                x = rewrite.emit("matmul_v2", X=x, Y=identity)
        rewrite.replace(result(op), rewrite.emit("clip", X=x, min=floor or 0.0, max=1e30))

    return {"plugins": [Pass("wasteful", "Wastes time", rules=[waste])], "passes": ["wasteful"]}


def outcomes(tuned):
    return {choice.form.name: choice.outcome for choice in tuned.report.tuning}


def test_a_harmful_rule_is_left_out_and_a_wrong_form_is_not_chosen(tmp_path):
    path, options = save(PROGRAM, tmp_path)[0], wasteful({"wrong": 0.5})
    assert op_counts(graphopt.optimize(path, runtime="builtin", **options))["matmul_v2"] == 100
    tuned = graphopt.optimize(path, runtime="builtin", tune=True, **options)
    assert outcomes(tuned) == {"wrong": "failed", "left alone": "chosen"}
    assert op_counts(tuned) == {"elementwise_add": 1, "relu": 1} and tuned.report.verification.status == "passed"
    assert conforms(json.loads(tuned.render("json")), SCHEMA)
    assert all("left alone" in tuned.render(format) for format in ("md", "html"))


def test_an_offered_form_is_chosen_and_a_required_pass_stays(tmp_path):
    options = {"runtime": "builtin", "bench": False, "require": ["wasteful"], **wasteful({"direct": 0.0})}
    tuned = graphopt.optimize(save(PROGRAM, tmp_path)[0], tune=True, **options)
    assert outcomes(tuned) == {"direct": "chosen"} and not op_counts(tuned)["matmul_v2"] and tuned.ok


def test_the_summary_says_what_there_was_no_time_for():
    text = run("optimize", LSTM, "--dry-run", "--no-verify", "--no-bench", "--tune", "--tune-seconds", 1e-6).text
    assert "Tuning tried 0 other forms" in text and "--tune-seconds gives more" in text


UPSAMPLED = """
    feed x: float32[-1,4,6,6]
    weight w: float32[4,4,3,3]
    u = nearest_interp_v2(x) {interp_method='nearest', align_corners=False, scale=[2.0, 2.0]}
    y = conv2d(u, w) {paddings=[1, 1]}
    fetch y
"""


@pytest.mark.parametrize(
    ("model", "batch_size", "name"),
    [
        (LSTM, 2, "without fusion_lstm"),
        (LSTM, None, "without a stored table"),
        (UPSAMPLED, None, "on few channels too"),
    ],
    ids=["fusion_lstm", "table", "upsampling"],
)
def test_built_in_forms_are_right(check, monkeypatch, tmp_path, model, batch_size, name):
    path = save(model, tmp_path)[0] if isinstance(model, str) else model
    default = graphopt.optimize(path, batch_size=batch_size, verify=False, bench=False)
    monkeypatch.setattr(Rewriter, "offer", lambda _, form: form == name)
    assert op_counts(check(path, batch_size=batch_size)) != op_counts(default)
