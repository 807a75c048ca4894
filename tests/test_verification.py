"""Faults that a plugin pass plants must be caught and withdrawn, and right rewrites must not be."""

import json
import sys
from itertools import islice

import numpy as np
import pytest
from harness import save

import graphopt
from graphopt.analysis.inputs import type_inputs
from graphopt.formats.text import parse_graph
from graphopt.ir import Value
from graphopt.ops import result
from graphopt.pipeline import Pass
from graphopt.rewrite import rule
from graphopt.runtime.samples import Sampling, candidate_calls
from graphopt.runtime.verdict import NOT_ON_PADDLE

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


def faulty(root, plan):
    """A pass with one rule, which applies once to each op of the input that is of type `root`."""

    @rule(root)
    def planted(op, rewrite):
        if op.origin and result(op).name not in [each.at for each in rewrite.record.rewrites]:
            plan(op, rewrite)

    return Pass("faulty", "Plants a fault", rules=[planted])


def once(root, plan):
    """The same, but for the first such op alone."""
    first = {"split": "i", "elementwise_add": "gates", "exp": "hidden"}[root]
    return faulty(root, lambda op, rewrite: plan(op, rewrite) if result(op).name == first else None)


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


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_withdrawn(tmp_path, fault):
    plugin, place = FAULTS[fault]
    program = save(CELL, tmp_path)[0]
    outcome = graphopt.optimize(program, plugins=[plugin], runtime="builtin")
    assert (outcome.ok, outcome.report.verification.status) == (True, "passed")
    assert outcome.program == graphopt.optimize(program, verify=False, bench=False).program
    for format in ("md", "html"):
        assert f"Withdrawn from pass faulty, rewrite planted {place}" in outcome.render(format)
    assert [each["pass"] for each in json.loads(outcome.render("json"))["withdrawn"]] == ["faulty"]


def test_a_fault_that_paddle_finds_is_withdrawn_and_satisfies_no_gate(tmp_path):
    plugins = [FAULTS["dropped bias"][0]]
    outcome = graphopt.optimize(
        save(CELL, tmp_path)[0], plugins=plugins, runtime="paddle", bench=False, require=["faulty"]
    )
    (withdrawal,) = outcome.report.withdrawn
    assert withdrawal.at == "gates" and "on paddle" in withdrawal.reason
    assert (outcome.ok, outcome.report.verification.status) == (False, "passed")


def test_names_are_checked_even_without_verification(tmp_path):
    outcome = graphopt.optimize(
        save(CELL, tmp_path)[0], plugins=[FAULTS["unsafe shared name"][0]], verify=False, bench=False
    )
    assert outcome.ok and [each.pass_name for each in outcome.report.withdrawn] == ["faulty"]


def test_a_rewrite_that_breaks_the_structure_is_withdrawn(tmp_path):
    def read_nothing(op, rewrite):
        rewrite.update(op, X=Value("stray", op.block))

    outcome = graphopt.optimize(save(CELL, tmp_path)[0], plugins=[once("exp", read_nothing)], verify=False, bench=False)
    assert outcome.ok and "stray" in outcome.report.withdrawn[0].reason


def test_a_rule_that_keeps_failing_is_withdrawn_whole(tmp_path):
    chain = "\n".join(f"x{i + 1} = sin(x{i})" for i in range(40))
    program = save(f"feed x0: float32[-1,4]\n{chain}\nfetch x40", tmp_path)[0]
    plugin = faulty("sin", lambda op, rewrite: rewrite.replace(result(op), rewrite.emit("cos", X=op.input("X"))))
    outcome = graphopt.optimize(program, plugins=[plugin], runtime="builtin")
    assert outcome.ok and [each[:3] for each in outcome.report.withdrawn] == [("faulty", "planted", None)]


def test_a_pass_that_bypasses_the_rewriter_is_withdrawn_whole(tmp_path):
    def tamper(rewrite):
        for op in rewrite.graph.ops():
            if op.type == "exp":
                op.type, op.memo = "sin", None

    outcome = graphopt.optimize(save(CELL, tmp_path)[0], plugins=[Pass("faulty", "", run=tamper)], runtime="builtin")
    assert outcome.ok and [each[:3] for each in outcome.report.withdrawn] == [("faulty", None, None)]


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


LOST_PRECISION = {
    "epsilon": (
        "p = clip(x) {min=0.0, max=1.0}\nq = scale(p) {scale=-1.0, bias=1.0}\nr = scale(q) {bias=1e-8}\ny = log(r)",
        "p = clip(x) {min=0.0, max=1.0}\ns = scale(p) {scale=-1.0, bias=1.0}\ny = log(s)",
    ),
    "offset": (
        "a = scale(x) {bias=-1.7e9}\ny = scale(a) {scale=0.0003}",
        "y = scale(x) {scale=0.0003, bias=-510000.0}",
    ),
    "mask": (
        "m = sign(x)\na = scale(m) {bias=-1.0}\ny = scale(a) {scale=1e9, bias=0.5}",
        "m = sign(x)\ny = scale(m) {scale=1e9, bias=-1e9}",
    ),
}


@pytest.mark.parametrize("case", LOST_PRECISION)
def test_lost_precision_is_found(tmp_path, case):
    models = pair(tmp_path, *(f"feed x: float32[-1,16]\n{ops}\nfetch y" for ops in LOST_PRECISION[case]))
    assert graphopt.verify(*models, runtime="builtin").status == "failed"


@pytest.mark.parametrize("tail", ["y = assign(m)", "y = sign(m)", "y = arg_max(m) {axis=1}"])
def test_rounding_that_the_original_amplifies_is_no_fault(tmp_path, tail):
    """The mean of a normalized tensor is zero but for rounding."""
    program = "feed x: float32[-1,8,24]\n{}\nn = layer_norm(b) {{begin_norm_axis=2}}\nm = reduce_mean(n) {{dim=[2]}}\n"
    scalings = "a = scale(x) {scale=0.3}\nb = scale(a) {scale=7.0}", "b = scale(x) {scale=2.1}"
    models = pair(tmp_path, *(f"{program.format(each)}{tail}\nfetch y" for each in scalings))
    assert graphopt.verify(*models, runtime="builtin").status == "passed"


@pytest.mark.parametrize("options", [{}, {"input_shapes": {"x": (4, 9, 4)}}])
def test_verify_accepts_what_optimize_wrote(tmp_path, options):
    program = save(CELL, tmp_path)[0]
    outcome = graphopt.optimize(program, verify=False, bench=False, **options)
    assert graphopt.verify(program, (outcome.program, outcome.params), runtime="builtin").status == "passed"


def test_a_fault_that_only_jit_load_shows_is_found(tmp_path):
    """It deletes a `scale` that writes a name of this form."""
    program = "feed x: float32[-1,4]\nweight w: float32[4,4]\na = matmul_v2(x, w)\n{}\nfetch save_infer_model/scale_0"
    tails = (
        "b = scale(a) {scale=9.0}\nsave_infer_model/scale_0 = scale(b)",
        "save_infer_model/scale_0 = scale(a) {scale=9.0}",
    )
    verification = graphopt.verify(*pair(tmp_path, *map(program.format, tails)))
    assert verification.status == "failed" and "paddle.jit.load" in verification.reasons[0]


def test_the_verdict_says_when_paddle_did_not_run(tmp_path):
    assert graphopt.optimize(save(CELL, tmp_path)[0], runtime="builtin").report.verification.reasons == (NOT_ON_PADDLE,)


@pytest.mark.parametrize("outputs", [["y"], ["gates"]])
def test_paddle_checks_chosen_outputs_of_a_model_given_as_bytes(tmp_path, outputs):
    files = save(CELL.replace("fetch y", "fetch cell, y"), tmp_path)
    outcome = graphopt.optimize(*(file.read_bytes() for file in files), outputs=outputs, runtime="paddle", bench=False)
    assert (outcome.report.verification.status, outcome.report.withdrawn) == ("passed", ())


def test_a_changed_interface_fails(tmp_path):
    verification = graphopt.verify(*pair(tmp_path, CELL, CELL.replace("fetch y", "fetch cell")), runtime="builtin")
    assert (verification.status, verification.reasons) == ("failed", ("the outputs were y and are now cell",))


def test_paddle_checks_too_by_default_and_the_verdict_names_it(tmp_path, paddles):
    verification = graphopt.optimize(save(CELL, tmp_path)[0], bench=False).report.verification
    assert (verification.status, verification.runtimes) == ("passed", ("builtin", paddles[0].name))


def test_what_cannot_run_is_not_reported_as_passed(tmp_path):
    program = save(CELL.replace("exp(cell)", "custom(cell)"), tmp_path)[0]
    partial = graphopt.optimize(program, bench=False).report.verification
    assert (partial.status, partial.runtimes, partial.reasons[0]) == ("partial", ("builtin",), "no kernel for custom")
    skipped = graphopt.optimize(program.read_bytes()).report.verification
    assert (skipped.status, skipped.reasons) == ("skipped", ("the weights are absent",))


def test_a_crash_of_paddle_is_a_verdict(tmp_path):
    """On x86, dividing the least integer by -1 kills the process."""
    program = "feed x: int32[2]\nweight m: int32[2] = [-1]\ny = elementwise_mul(x, m)\nfetch y"
    models = pair(tmp_path, program, program.replace("_mul", "_div"))
    data = {"x": np.full(2, -(2**31), "int32")}
    verification = graphopt.verify(*models, runtime="paddle", python=sys.executable, check_data=data)
    assert verification.status == "failed"
    assert "crashes" in verification.reasons[0]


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
    verification = graphopt.optimize(save(program, tmp_path)[0], bench=False).report.verification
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


def test_sizes_are_found_for_fed_states(tmp_path):
    text = """
        feed x: float32[-1,-1,4]
        feed states: float32[-1,-1,-1]
        weight w: float32[9,4]
        weight h: float32[9,9]
        weight b: float32[9]
        steps = transpose2(x) {axis=[1, 0, 2]}
        [first, second, third] = split(states) {num=3}
        y, last = rnn(steps, second, [w, h, b, b]) {input_size=4, hidden_size=9, is_test=True}
        fetch y, last
    """
    assert graphopt.optimize(save(text, tmp_path)[0], runtime="builtin").report.verification.status == "passed"


def test_a_large_declared_size_is_tried_after_small_ones_and_in_small_batches():
    graph = parse_graph("feed x: float32[-1,3,640,640]\ny = relu(x)\nfetch y")
    type_inputs(graph)
    tried = [[call["x"].data.shape for call in calls] for calls in islice(candidate_calls(graph, Sampling()), 5)]
    assert [calls[0][2] for calls in tried] == [32, 32, 128, 224, 640]
    assert [shape[0] for shape in tried[-1]] == [1, 2, 1, 1]


def test_a_quantized_model_is_verified_and_keeps_its_ops(tmp_path):
    text = """
        feed x: float32[-1,4]
        weight w: float32[4,3]
        weight range: float32[1] = [0.5]
        rounded = fake_quantize_dequantize_moving_average_abs_max(x, range) {is_test=True}
        twin = fake_quantize_dequantize_moving_average_abs_max(x, range) {is_test=True}
        coarse = fake_quantize_dequantize_abs_max(w)
        y = matmul_v2(rounded, coarse)
        fetch y
    """
    optimized = graphopt.optimize(save(text, tmp_path)[0], runtime="builtin")
    assert optimized.report.verification.status == "passed"
    assert sum("quantize" in op.type for op in optimized.graph.ops()) == 3


def test_the_user_can_give_a_size_that_is_not_found(tmp_path):
    program = save("feed x: float32[-1,-1]\ny = reshape2(x) {shape=[0, 37, -1]}\nfetch y", tmp_path)[0]
    guessed = graphopt.optimize(program, runtime="builtin").report.verification
    assert guessed.status == "skipped"
    assert "--check-shape" in guessed.reasons[0]
    given = graphopt.optimize(program, runtime="builtin", check_shapes={"x": (-1, 37)})
    assert given.report.verification.status == "passed"
