"""Faults that a plugin pass plants must be caught, and traced to their rewrite."""

import sys

import numpy as np
import pytest
from harness import save

import graphopt
from graphopt.ir import Value
from graphopt.ops import result
from graphopt.pipeline import Pass
from graphopt.rewrite import rule

CELL = """
    feed x: float32[-1,-1,4]
    weight w: float32[4,8]
    weight b: float32[8]
    weight memory: float32[4] = [0]
    copy = assign(x)
    product = matmul_v2(copy, w)
    gates = elementwise_add(product, b)
    [i, g] = split(gates) {num=2, axis=2}
    opened = sigmoid(i)
    candidate = tanh(g)
    cell = elementwise_mul(opened, candidate)
    hidden = exp(cell)
    y = elementwise_add(hidden, cell)
    fetch y
"""


def once(root, plan):
    """A pass with one rule, which applies one time in each run."""

    @rule(root)
    def planted(op, rewrite):
        if not rewrite.record.rewrites:
            plan(op, rewrite)

    return Pass("faulty", "Plants a fault", rules=[planted], after="buffer-elision")


def swap_gates(split, rewrite):
    for old, new in zip(split.writes, reversed(rewrite.clone(split).writes)):
        rewrite.replace(old, new)


def drop_bias(add, rewrite):
    rewrite.replace(result(add), add.input("X"))


def use_first_row(exp, rewrite):
    first = rewrite.emit("slice", Input=exp.input("X"), axes=[0], starts=[0], ends=[1])
    zeros = rewrite.emit("fill_any_like", X=exp.input("X"))
    rewrite.replace(result(exp), rewrite.emit("elementwise_add", X=zeros, Y=rewrite.emit("exp", X=first)))


def remember_calls(exp, rewrite):
    """Adds a weight that is zero until the first call has ended."""
    memory = rewrite.weight(np.zeros(4, "float32"), "memory")
    rewrite.replace(result(exp), rewrite.emit("elementwise_add", X=result(rewrite.clone(exp)), Y=memory))

    def count_calls():
        memory.is_state = True
        graph, attrs = rewrite.graph, {"scale": 1.0, "bias": 1.0, "bias_after_scale": True}
        graph.add(type(exp)("scale", {"X": [memory]}, {"Out": [memory]}, attrs, graph.root))

    rewrite._edit.actions.append(count_calls)  # No honest rule can make state.


def share_a_live_name(rewrite):
    exp = next(op for op in rewrite.graph.ops() if op.type == "exp")

    rewrite.attempt("planted", exp, lambda op, rewrite: rewrite.rename([result(op)], op.input("X").name))


FAULTS = {
    "swapped gates": (once("split", swap_gates), "at i"),
    "dropped bias": (once("elementwise_add", drop_bias), "at gates"),
    "right only in row 0": (once("exp", use_first_row), "at hidden"),
    "right only on the first call": (once("exp", remember_calls), "at hidden"),
    "unsafe shared name": (Pass("faulty", "Plants a fault", run=share_a_live_name, chooses_names=True), "at "),
}


@pytest.mark.parametrize("runtime", ["builtin", "paddle"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_traced_and_no_model_is_written(tmp_path, fault, runtime):
    plugin, place = FAULTS[fault]
    outcome = graphopt.optimize(save(CELL, tmp_path)[0], plugins=[plugin], runtime=runtime)
    verification = outcome.report.verification
    assert verification.status == "failed"
    assert f"pass faulty, rewrite planted {place}" in verification.culprit
    outcome.save(tmp_path / "out" / "model.pdmodel")
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["model.report.md"]


def test_names_are_checked_even_without_verification(tmp_path):
    outcome = graphopt.optimize(save(CELL, tmp_path)[0], plugins=[FAULTS["unsafe shared name"][0]], verify=False)
    assert outcome.report.verification.status == "failed"


def test_a_pass_that_breaks_the_structure_is_named(tmp_path):
    def read_nothing(op, rewrite):
        rewrite.update(op, X=Value("stray", op.block))

    outcome = graphopt.optimize(save(CELL, tmp_path)[0], plugins=[once("exp", read_nothing)], verify=False)
    assert "stray" in outcome.report.verification.reasons[0]
    assert "pass faulty" in outcome.report.verification.culprit


CLASSIFIER = """
    feed x: float32[-1,4]
    weight w: float32[4,3]
    a = matmul_v2(x, w)
    logits = scale(a) {{scale={}}}
    label = arg_max(logits) {{axis=1}}
    fetch label
"""


def pair(tmp_path, first, second):
    return save(first, tmp_path / "a")[0], save(second, tmp_path / "b")[0]


def test_drift_behind_an_arg_max_is_found(tmp_path):
    verification = graphopt.verify(*pair(tmp_path, CLASSIFIER.format(1.0), CLASSIFIER.format(1.1)), runtime="builtin")
    assert verification.status == "failed"
    assert "logits" in verification.reasons[0]


def test_one_name_may_mean_two_things_in_unrelated_models(tmp_path):
    program = "feed x: float32[-1,4]\na = scale(x) {{scale={}}}\ny = scale(a) {{scale={}}}\nfetch y"
    models = pair(tmp_path, program.format(2.0, 3.0), program.format(3.0, 2.0))
    assert graphopt.verify(*models, runtime="builtin").status == "passed"


def test_a_changed_interface_fails(tmp_path):
    verification = graphopt.verify(*pair(tmp_path, CELL, CELL.replace("fetch y", "fetch cell")), runtime="builtin")
    assert (verification.status, verification.reasons) == ("failed", ("the outputs were y and are now cell",))


def test_paddle_checks_too_by_default_and_the_verdict_names_it(tmp_path, paddles):
    verification = graphopt.optimize(save(CELL, tmp_path)[0]).report.verification
    assert (verification.status, verification.runtimes) == ("passed", ("builtin", paddles[0].name))


def test_what_cannot_run_is_not_reported_as_passed(tmp_path):
    program = save(CELL.replace("exp(cell)", "custom(cell)"), tmp_path)[0]
    partial = graphopt.optimize(program).report.verification
    assert (partial.status, partial.runtimes, partial.reasons[0]) == ("partial", ("builtin",), "no kernel for custom")
    skipped = graphopt.optimize(program.read_bytes()).report.verification
    assert (skipped.status, skipped.reasons) == ("skipped", ("the weights are absent",))


def test_a_crash_of_paddle_is_a_verdict(tmp_path):
    """Paddle's plain fusion_lstm cannot take an empty sequence, which lstm can."""
    declarations = """
        feed x: float32[-1,4] lod=1
        weight wx: float32[4,16]
        weight wh: float32[4,16]
        weight b: float32[1,16]
        weight zero: float32[16] = [0]
    """
    plain = "    p = mul(x, wx)\n        q = tanh(p)\n        y = lstm(q, Weight=wh, Bias=b) {use_peepholes=False}"
    fused = "    y = fusion_lstm(x, WeightX=wx, WeightH=wh, Bias=b) {use_peepholes=False}"
    models = pair(tmp_path, *(f"{declarations}{ops}\n        fetch y" for ops in (plain, fused)))
    data = {"x": np.ones((3, 4), "float32"), "x.lod": np.array([0, 0, 3, 3])}
    verification = graphopt.verify(*models, runtime="paddle", python=sys.executable, check_data=data)
    assert verification.status == "failed"
    assert any(word in verification.reasons[0] for word in ("crashes", "hangs", "raises"))


def test_paddles_own_fault_is_not_blamed_on_a_rewrite(tmp_path):
    """Paddle's fc + gru fusion caches the initial state."""
    program = """
        feed x: float32[-1,4] lod=1
        feed h: float32[-1,4]
        weight wx: float32[4,12]
        weight wh: float32[4,12]
        weight b: float32[1,12]
        p = mul(x, wx)
        y = gru(p, H0=h, Weight=wh, Bias=b)
        fetch y
    """
    verification = graphopt.optimize(save(program, tmp_path)[0]).report.verification
    assert verification.status == "passed"
    assert "gets the original wrong too" in verification.reasons[0]


def test_sizes_and_integer_ranges_are_found_and_never_reach_the_output(check):
    result = check("""
        feed image: float32[-1,3,-1,-1]
        feed ids: int64[-1,-1]
        weight table: float32[3,2]
        small = pool2d(image) {ksize=[128, 128], strides=[128, 128], pooling_type='max', ceil_mode=True}
        large = nearest_interp_v2(small) {scale=[128.0, 128.0], align_corners=False, interp_method='nearest'}
        y = elementwise_add(image, large)
        words = lookup_table_v2(Ids=ids, W=table)
        fetch y, words
    """)
    assert [value.declared.shape for value in result.graph.feeds] == [(-1, 3, -1, -1), (-1, -1)]


def test_the_user_can_give_a_size_that_is_not_found(tmp_path):
    program = save("feed x: float32[-1,-1]\nweight w: float32[37,2]\ny = matmul_v2(x, w)\nfetch y", tmp_path)[0]
    guessed = graphopt.optimize(program, runtime="builtin").report.verification
    assert guessed.status == "skipped"
    assert "--check-shape" in guessed.reasons[0]
    given = graphopt.optimize(program, runtime="builtin", check_shapes={"x": (-1, 37)})
    assert given.report.verification.status == "passed"
