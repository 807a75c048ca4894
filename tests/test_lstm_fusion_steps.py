"""`lstm-fusion` on cells that are spelled out, in a loop or unrolled."""

import pytest
from harness import missed, op_counts, save
from recurrent_programs import (
    GRU,
    LSTM,
    TABLE,
    changed,
    held_by,
    held_by_where,
    loop,
    recurrent_ops,
    refusals,
    unrolled,
)

import graphopt

both_forms = pytest.mark.parametrize("form", [unrolled, loop])


@both_forms
@pytest.mark.parametrize(
    ("cell", "options", "fused"),
    [
        (LSTM, {}, TABLE),
        (LSTM, {"batch_size": 2}, "fusion_lstm"),
        (LSTM, {"target": "portable"}, "rnn"),
        (LSTM, {"passes": ["lstm-fusion"]}, TABLE),
        (GRU, {}, "rnn"),
    ],
    ids=["table", "fusion_lstm", "portable", "alone", "gru"],
)
def test_each_lowering(check, form, cell, options, fused):
    assert recurrent_ops(check(form(cell), **options)) == {fused: 1}


@both_forms
@pytest.mark.parametrize("target", ["cpu", "portable"])
def test_a_learned_state_of_one_row_is_repeated(check, form, target):
    program = form(head="weight start: float32[1,4]", initial="tanh(start)")
    assert set(recurrent_ops(check(program, target=target, batch_size=2))) <= {TABLE, "rnn"}


def test_the_final_cell_state_of_a_loop(check):
    assert recurrent_ops(check(loop(fetch="y, last"), batch_size=2)) == {TABLE: 1}


def test_states_from_the_middle_of_unrolled_steps(check):
    assert recurrent_ops(check(unrolled(steps=5, fetch="h2, c1, c3, c4, h5"))) == {TABLE: 1}


def test_steps_that_are_not_evenly_spaced_are_stacked(check):
    program = changed(unrolled(), ("starts=[2], ends=[3]", "starts=[0], ends=[1]"))
    assert recurrent_ops(check(program)) == {TABLE: 1}


def test_a_step_with_other_weights_ends_the_chain(check):
    program = changed(unrolled(steps=4, head="weight v: float32[4,16]"), ("matmul_v2(h3, u)", "matmul_v2(h3, v)"))
    result = check(program)
    assert recurrent_ops(result) == {TABLE: 1, "sigmoid": 3}
    assert "not followed by another of the same cell" in missed(result)


@both_forms
@pytest.mark.parametrize("target", ["cpu", "portable"])
def test_an_input_that_is_already_projected(check, form, target):
    program = form(changed(LSTM, ("matmul_v2(x$, w)", "scale(x$) {scale=0.5}"))).replace(",3]\n", ",16]\n", 1)
    assert set(recurrent_ops(check(program, target=target, input_shapes={"x": [2, 3, 16]}))) <= {TABLE, "rnn"}


def test_a_loop_whose_state_is_held_by_where(check):
    program = loop(held_by_where(), head="feed lengths: int64[-1]", fetch="y, last")
    assert recurrent_ops(check(program)) == {TABLE: 1}


@pytest.mark.parametrize("is_early", [False, True])
def test_a_counter_is_read_before_or_after_its_increment(check, is_early):
    count, read = "k = increment(k)\n", "share = cast(k) {in_dtype=3}\nscaled = elementwise_mul(x$, share)\n"
    cell = (count + read if is_early else read + count) + changed(LSTM, ("(x$, w)", "(scaled, w)"))
    assert recurrent_ops(check(loop(cell, head="k = fill_constant() {shape=[1], dtype=3}"))) == {TABLE: 1}


def test_an_int32_sum_stays_int32(check):
    cell = LSTM + "number = cast(t) {in_dtype=3, out_dtype=2}\nadded = elementwise_add(n, number)\nn = assign(added)"
    program = loop(cell, head="n = fill_constant() {shape=[1], dtype=2}", fetch="y, total")
    assert recurrent_ops(check(changed(program, ("last = scale(c0)", "total = scale(n)")))) == {TABLE: 1}


NEAR_MISSES = {
    "the candidate activation is relu, not tanh": [("g$ = tanh", "g$ = relu")],
    "the cell activation is sigmoid, not tanh": [("squashed$ = tanh", "squashed$ = sigmoid")],
    "the forget gate is hard_sigmoid, not sigmoid": [("f$ = sigmoid", "f$ = hard_sigmoid")],
    "not an output gate times": [("h$ = elementwise_mul", "h$ = elementwise_add")],
    "a gate multiplies two of its terms": [("sum$ = elementwise_add", "sum$ = elementwise_mul")],
    "normalized by layer_norm": [("gates$ = elementwise_add(sum$, b)", "gates$ = layer_norm(sum$, b, b)")],
    "something that is not a weight": [("hu$ = matmul_v2(h~, u)", "v$ = dropout(u)\nhu$ = matmul_v2(h~, v$)")],
    "has no single reset gate": [
        ("new$ = elementwise_mul(i$", "j$ = scale(f$) {scale=-1.0, bias=1.0}\nnew$ = elementwise_mul(j$")
    ],
    "the same for all its units": [
        ("(sum$, b)", "(sum$, m$)"), ("hu$ =", "m$ = reduce_max(x$) {dim=[1], keep_dim=True}\nhu$ =")
    ],
    "the cell state multiplies an input": [("f$ = sigmoid(pf$)", "q$ = elementwise_mul(pf$, c~)\nf$ = sigmoid(q$)")],
}  # fmt: skip


@both_forms
@pytest.mark.parametrize("reason", NEAR_MISSES)
def test_a_cell_that_is_nearly_an_lstm(form, reason):
    assert reason in refusals(form(changed(LSTM, *NEAR_MISSES[reason])))


@both_forms
@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (("elementwise_mul(r$, hn$)", "elementwise_mul(r$, xe$)"), "the reset gate multiplies an input"),
        (("pn$ = elementwise_add(xn$,", "pn$ = elementwise_add(he$,"), "bypasses the reset gate"),
    ],
)
def test_a_cell_that_is_nearly_a_gru(form, change, reason):
    assert reason in refusals(form(changed(GRU, change)))


@both_forms
def test_a_mask_that_is_not_a_length(form):
    program = form(held_by("m$ = scale(keep) {scale=0.5}"), head="feed keep: float32[-1,1]")
    assert "not made from sequence lengths" in refusals(program)


LOOP_CHANGES = {
    "known when it starts": ("  more = less_than(t, count)", "  top = mean(h1)\n  more = less_than(top, top)"),
    "a result of the previous one": ("xw1 = matmul_v2(x1, w)", "e = exp(c0)\n  xw1 = matmul_v2(e, u)"),
    "state is changed between steps": ("c0 = assign(c1)", "e = clip(c1) {min=-0.1, max=0.1}\n  c0 = assign(e)"),
    "not the one that its gates read next": ("h0 = assign(h1)", "half = scale(h1) {scale=0.5}\n  h0 = assign(half)"),
    "reads a state again": ("  t = assign(next)", "  e = exp(h0)\n  c0 = assign(e)\n  t = assign(next)"),
    "writes a variable twice": ("  t = assign(next)", "  c0 = assign(h1)\n  t = assign(next)"),
    "updates a variable in place": ("c0 = assign(c1)", "c0 = tanh(c1)"),
    "also runs cumsum": ("xw1 = matmul_v2(x1, w)", "e = cumsum(x1) {axis=0}\n  xw1 = matmul_v2(e, w)"),
}


@pytest.mark.parametrize("reason", LOOP_CHANGES)
def test_a_loop_that_is_no_plain_recurrence(reason):
    assert reason in refusals(changed(loop(), LOOP_CHANGES[reason]))


@both_forms
@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ([(",3]\n", ",3] lod=1\n")], "the input of the cell has a LoD"),
        ([("float32", "float64"), ("shape=[-1,4]", "shape=[-1,4], dtype=6")], "the cell computes in float64"),
    ],
)
def test_an_input_that_fused_ops_do_not_take(form, changes, reason):
    assert reason in refusals(changed(form(), *changes))


@both_forms
def test_a_cell_without_an_input(form):
    assert "the cell has no input" in refusals(form(changed(LSTM, ("(xw$, hu$)", "(hu$, b)"))))


def test_h_and_c_under_different_masks():
    cell = held_by("real = less_than(t, lengths)\nshare = cast(real) {in_dtype=0}\nm$ = unsqueeze2(share) {axes=[1]}")
    program = changed(loop(cell, head="feed lengths: int64[-1]"), ("c0 = assign(c1)", "c0 = assign(rc1)"))
    assert "different masks" in refusals(program)


def test_a_loop_that_runs_no_step():
    program = changed(loop(), ("cast(steps) {in_dtype=2, out_dtype=3}", "fill_constant() {shape=[1], dtype=3}"))
    first = "x0 = matmul_v2(x, w)\nfetch x0, y"  # Outside the loop, only this fixes the width of x.
    assert "runs no step" in refusals(changed(program, ("fetch y", first)))


def test_unrolled_steps_that_read_a_changing_variable():
    program = changed(
        unrolled(head="weight seen: float32[1,16]"), ("gates2 =", "seen = scale(seen) {scale=2.0}\ngates2 =")
    )
    assert "written more than once" in refusals(program.replace(", b)", ", seen)"))


def test_a_loop_whose_state_outlives_the_call():
    program = changed(loop(head="weight kept: int64[1]"), ("  t = assign", "  kept = assign(t)\n  t = assign"))
    assert "outlives the call" in refusals(program)


def test_a_loop_that_skips_steps():
    bounds = ("  x1 =", "  at = scale(t) {scale=2.0}\n  end = scale(at) {bias=1.0}\n  x1 =")
    program = changed(loop(), bounds, ("=t, EndsTensorList=next", "=at, EndsTensorList=end"))
    assert "one after the other" in refusals(program)


@pytest.mark.parametrize("cell", [LSTM, GRU], ids=["lstm", "gru"])
@pytest.mark.parametrize("extra", ["cumsum(h1) {axis=0}", "elementwise_mul(h1, h0)"])
def test_a_loop_that_does_more_loses_only_its_cell(check, cell, extra):
    result = check(changed(loop(cell), ("ys = write_to_array(h1, t)", f"e = {extra}\n  ys = write_to_array(e, t)")))
    assert recurrent_ops(result) == {"while": 1, TABLE if cell == LSTM else "rnn": 1}


@pytest.mark.parametrize(
    "layer",
    [
        "e = hard_swish(h1)",
        "e = pow(h1) {factor=2.0}",
        "e = softmax(h1) {axis=1}",
        "two = fill_constant() {shape=[1], value=2.0}\n  e = elementwise_pow(two, h1)",
    ],
    ids=["activation", "pointwise", "rowwise", "binary"],
)
def test_an_op_on_each_output_takes_all_steps_at_once(check, layer):
    program = changed(loop(), ("ys = write_to_array(h1, t)", f"{layer}\n  ys = write_to_array(e, t)"))
    assert recurrent_ops(check(program)) == {TABLE: 1}


@pytest.mark.parametrize("axis", [0, 1])
def test_steps_joined_end_to_end(check, axis):
    program = changed(loop(), ("{axis=1, use_stack=True}", f"{{axis={axis}}}"))
    assert recurrent_ops(check(program)) == {TABLE: 1}


def test_the_last_element_of_the_array(check):
    last = "n = lod_array_length(ys)\nat = scale(n) {bias=-1.0}\ny = read_from_array(ys, at)"
    program = changed(loop(), ("y = tensor_array_to_tensor(ys) {axis=1, use_stack=True}", last))
    assert recurrent_ops(check(program)) == {TABLE: 1}
    assert recurrent_ops(check(changed(program, ("bias=-1.0", "bias=-2.0")))) == {TABLE: 1, "while": 1}


def test_a_decoder_that_reads_its_own_output():
    program = unrolled(changed(LSTM, ("xw$ = matmul_v2(x$, w)", "e$ = exp(h~)\nxw$ = matmul_v2(e$, u)")))
    assert "between the first and the last" in refusals(program)


def test_a_fetched_gate():
    assert "a gate has a reader outside the cell" in refusals(unrolled(fetch="y, f2"))


def test_rnn_has_no_cell_state_for_each_step():
    assert "cell state of every step" in refusals(unrolled(fetch="y, c2"), target="portable")


def test_a_wide_unrolled_gru_is_fused_only_for_a_small_batch(check):
    program = unrolled(GRU).replace(",16]", ",1024]").replace("[16]", "[1024]").replace("4,1024]", "256,1024]")
    program = changed(program, ("[-1,4]", "[-1,256]"))
    assert "slower than unrolled steps of size 256" in refusals(program)
    assert recurrent_ops(check(program, batch_size=1)) == {"rnn": 1}


def test_512_steps_are_one_quick_edit(tmp_path):
    model = save(unrolled(steps=512), tmp_path)[0]
    result = graphopt.optimize(model, verify=False, bench=False, passes=["lstm-fusion"])
    (record,) = result.report.passes
    assert len(record.rewrites) == 1
    assert op_counts(result).total() < 40
    assert record.seconds < 10  # Quadratic work would take minutes.
