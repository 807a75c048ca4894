"""`lstm-fusion` on the `lstm` and `rnn` ops."""

import pytest
from harness import missed, op_counts
from recurrent_programs import TABLE, changed, lstm_op, recurrent_ops, refusals, rnn_op

PLAIN = "use_peepholes=False"
STATES = (
    "product =",
    """first = sequence_pool(x) {pooltype='FIRST', is_test=True}
weight start: float32[3,8]
both = matmul_v2(first, start)
[h0, c0] = split(both) {axis=1, num=2}
product =""",
)
EMBEDDED = (
    "feed x: float32[-1,3] lod=1",
    "feed ids: int64[-1,1] lod=1\nweight words: float32[20,3]\nx = lookup_table(ids, words) {padding_idx=1}",
)


@pytest.mark.parametrize(("batch_size", "fused"), [(None, TABLE), (2, "fusion_lstm")])
@pytest.mark.parametrize(("attrs", "bias"), [(PLAIN, 16), ("is_reverse=True", 28)])
def test_product_and_lstm_become_one_op(check, attrs, bias, batch_size, fused):
    result = check(lstm_op(attrs, bias), batch_size=batch_size)
    assert recurrent_ops(result) == {fused: 1}
    assert "mul" not in op_counts(result)


@pytest.mark.parametrize("attrs", ["candidate_activation='relu', is_reverse=True", "cell_activation='sigmoid'"])
def test_other_activations_are_kept_and_rule_out_fusion_lstm(check, attrs):
    assert recurrent_ops(check(lstm_op(f"{PLAIN}, {attrs}"), batch_size=2)) == {TABLE: 1}


def test_initial_states_peepholes_and_cell(check):
    program = changed(lstm_op("is_reverse=True", 28, ", h0, c0", "h, c"), STATES)
    assert recurrent_ops(check(program, batch_size=3)) == {TABLE: 1}


def test_a_fetched_cell_rules_out_fusion_lstm(check):
    assert recurrent_ops(check(lstm_op(fetch="h, c"), batch_size=2)) == {TABLE: 1}


def test_branches_share_a_bias_and_take_no_name_that_exists(check):
    second = """weight u.bias: float32[16]
other = elementwise_add(product, u.bias) {axis=1}
h2 = lstm(other, u, bias) {use_peepholes=False, is_reverse=True}
plain = scale(bias) {scale=2.0}
fetch"""
    assert recurrent_ops(check(changed(lstm_op(fetch="h, h2, plain"), ("fetch", second)))) == {TABLE: 2}


@pytest.mark.parametrize("fetch", ["h, gates", "h, product"])
def test_a_fetched_projection_is_computed_once(check, fetch):
    result = check(lstm_op(fetch=fetch))
    assert recurrent_ops(result) == {TABLE: 1}
    assert op_counts(result)["mul"] + op_counts(result)["matmul_v2"] == 1


@pytest.mark.parametrize(
    ("declaration", "axis"),
    [("weight b: float32[16]", 0), ("weight b: float32[16,16]", -1), ("feed b: float32[16,16]", -1)],
)
def test_an_addend_that_differs_by_row_is_no_bias(check, declaration, axis):
    program = changed(lstm_op(), ("weight b: float32[16]", declaration), ("{axis=1}", f"{{axis={axis}}}"))
    result = check(changed(program, ("[-1,3]", "[16,3]")), input_shapes={"x": [16, 3]}, batch_size=2)
    assert recurrent_ops(result) == {TABLE: 1}


@pytest.mark.parametrize(
    ("shape", "attrs", "fused"),
    [("[7,20]", "padding_weights=True", "fusion_lstm"), ("[3,16]", "activation_type='relu'", TABLE)],
)
def test_fc_keeps_its_padding_and_its_activation(check, shape, attrs, fused):
    program = changed(lstm_op(), ("[3,16]", shape), ("mul(x, w)", f"fc(x, w, b) {{{attrs}}}"))
    assert recurrent_ops(check(program, batch_size=2)) == {fused: 1}


def test_an_embedding_is_multiplied_ahead_of_time(check):
    assert set(op_counts(check(changed(lstm_op(), EMBEDDED)))) == {TABLE, "fill_constant_batch_size_like"}


def test_other_readers_of_the_projection_use_the_precomputed_table(check):
    result = check(changed(lstm_op(fetch="h, gates"), EMBEDDED))
    assert not {"mul", "matmul_v2", "lstm"} & set(op_counts(result))


def test_a_table_past_the_growth_limit_is_not_precomputed(check):
    result = check(changed(lstm_op(), EMBEDDED, ("[20,3]", "[30000,3]")))
    assert op_counts(result)["lookup_table"] == op_counts(result)[TABLE] == 1
    assert any("--max-growth" in advice for record in result.report.passes for advice in record.advice)


@pytest.mark.parametrize(("fetch", "fused"), [("y, h", "fusion_lstm"), ("y, h, c", TABLE)])
def test_rnn_op(check, fetch, fused):
    assert recurrent_ops(check(rnn_op(fetch=fetch, size=4), batch_size=3)) == {fused: 1}


@pytest.mark.parametrize(
    "options",
    [{"input_shapes": {"x": [1, 256, 3]}}, {"input_shapes": {"x": [32, -1, 3]}}, {"require": ["lstm-fusion"]}],
)
def test_a_small_rnn_op_is_fused_for_large_calls_or_on_demand(check, options):
    assert recurrent_ops(check(rnn_op(size=16), **options)) == {TABLE: 1}


def test_portable_keeps_the_standard_ops(check):
    assert recurrent_ops(check(rnn_op(), target="portable")) == {"rnn": 1}
    result = check(lstm_op(), target="portable")
    assert recurrent_ops(result) == {"lstm": 1}
    assert "need --target cpu" in missed(result)


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        (changed(lstm_op(), ("weight u:", "feed u:")), "the weights of lstm are computed"),
        (changed(lstm_op(states=", h0"), STATES), "only one of H0 and C0"),
        (changed(lstm_op(), ("lod=1", "lod=2")), "one level of LoD"),
        (lstm_op(f"{PLAIN}, weight_scale=2.0"), "the attribute weight_scale"),
        (lstm_op(f"{PLAIN}, cell_activation='identity'"), "get an identity activation wrong"),
        (lstm_op().replace("float32", "float64"), "not float32"),
        (rnn_op(size=64), "rnn is faster for so small a cell on 8 steps"),
        (rnn_op(lengths=True, size=128), "rnn is faster"),
        (changed(rnn_op(), ("{shape=[1,-1,192]}", "{shape=[1,-1,192], value=0.5}")), "rnn is faster"),
        (rnn_op("dropout_prob=0.5"), "rnn applies dropout"),
        (changed(rnn_op(), ("weight u:", "feed u:")), "the weights of rnn are computed"),
        (changed(rnn_op(), ("[w, u, b, bias]", "[w, u]")), "four weights"),
    ],
    ids=lambda value: value if "\n" not in value else "",
)
def test_refusals(program, reason):
    assert reason in refusals(program)
