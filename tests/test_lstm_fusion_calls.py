"""Fused models on the calls that random checks do not make, and without their weights."""

import numpy as np
import pytest
from harness import missed, save
from recurrent_programs import (
    GRU,
    LSTM,
    TABLE,
    ZEROS,
    changed,
    held_by,
    held_by_where,
    loop,
    lstm_op,
    recurrent_ops,
    refusals,
    rnn_op,
    unrolled,
)

import graphopt
from graphopt.formats.output import write_combined
from graphopt.formats.text import parse_graph
from graphopt.ir import Tensor
from graphopt.runtime.paddle import PaddleFailure

SETTINGS = ("default", "no-onednn")


def dense(*shape):
    return Tensor(np.random.default_rng(sum(shape)).uniform(-1, 1, shape).astype("float32"))


def sequences(*lengths):
    return {"x": dense(sum(lengths), 3)._replace(lod=(tuple(np.cumsum([0, *lengths]).tolist()),))}


def fused(program, folder, **options):
    """The files of a program, and of its fused form."""
    original = save(program, folder)
    result = graphopt.optimize(original[0], verify=False, bench=False, **options)
    assert any(record.rewrites for record in result.report.passes if record.name == "lstm-fusion"), missed(result)
    assert not {"lstm", "while", "sigmoid"} & set(recurrent_ops(result)), missed(result)
    return original, write_combined(result.graph, folder / "fused")


def assert_same(paddles, original, optimized, calls):
    for paddle in paddles:
        expected = paddle.run(original, "reference", calls).outputs
        for setting in SETTINGS:
            for wanted, got in zip(expected, paddle.run(optimized, setting, calls, 30).outputs, strict=True):
                for name, tensor in wanted.items():
                    np.testing.assert_allclose(got[name].data, tensor.data, atol=1e-5, strict=True)
                    assert got[name].lod == tensor.lod


def test_the_number_of_sequences_may_change(paddles, tmp_path):
    calls = [sequences(5, 3, 1), sequences(5, 4), sequences(5, 2, 1, 1), sequences(2, 0, 3), sequences(1)]
    assert_same(paddles, *fused(lstm_op(), tmp_path), calls)


def test_a_fixed_batch_may_have_any_lengths(paddles, tmp_path):
    calls = [sequences(5, 3, 1), sequences(1, 3, 5), sequences(2, 0, 3), sequences(1, 1, 1)]
    assert_same(paddles, *fused(lstm_op(), tmp_path, batch_size=3), calls)


@pytest.mark.parametrize(
    ("program", "calls"),
    [
        (lstm_op(), [sequences(5, 4), sequences(5, 3, 1)]),
        (rnn_op(), [{"x": dense(2, 6, 3)}, {"x": dense(4, 3, 3)}]),
        (unrolled(), [{"x": dense(2, 3, 3)}, {"x": dense(1, 3, 3)}]),
    ],
    ids=["lstm", "rnn", "unrolled"],
)
def test_another_batch_size_raises(paddles, tmp_path, program, calls):
    _, optimized = fused(program, tmp_path, batch_size=2)
    for paddle in paddles:
        assert paddle.run(optimized, "default", calls[:1]).outputs
        for setting in SETTINGS:
            with pytest.raises(PaddleFailure, match=r"^raises"):
                paddle.run(optimized, setting, calls, 30)


@pytest.mark.parametrize("target", ["cpu", "portable"])
def test_unrolled_steps_ignore_the_rest_of_a_longer_input(paddles, tmp_path, target):
    assert_same(paddles, *fused(unrolled(), tmp_path, target=target), [{"x": dense(2, 7, 3)}, {"x": dense(1, 3, 3)}])


def test_a_single_step_and_a_long_sequence(paddles, tmp_path):
    assert_same(paddles, *fused(loop(), tmp_path), [{"x": dense(2, 1, 3)}, {"x": dense(1, 300, 3)}])


@pytest.mark.parametrize(
    ("program", "shape"),
    [(loop(), (2, 0, 3)), (loop(GRU), (2, 0, 3)), (unrolled(), (2, 2, 3)), (unrolled(GRU), (2, 2, 3))],
    ids=range(4),
)
def test_too_few_steps_raise_as_they_did(paddles, tmp_path, program, shape):
    for files in fused(program, tmp_path):
        for paddle in paddles:
            with pytest.raises(PaddleFailure, match=r"^raises"):
                paddle.run(files, "default", [{"x": dense(*shape)}], 30)


def test_a_fed_cell_state_of_one_column_still_broadcasts(paddles, tmp_path):
    program = changed(loop(head="feed start: float32[-1,4]"), (f"c0 = {ZEROS}", "c0 = tanh(start)"))
    assert_same(
        paddles, *fused(program, tmp_path), [{"x": dense(2, 3, 3), "start": dense(2, width)} for width in (4, 1)]
    )


def test_a_loop_follows_the_fed_number_of_steps(paddles, tmp_path):
    program = changed(loop(), ("[-1,-1,3]", "[1,5,3]"))
    assert_same(paddles, *fused(program, tmp_path), [{"x": dense(1, steps, 3)} for steps in (5, 9, 2)])


@pytest.mark.parametrize("layers", [1, 2])
def test_an_rnn_op_still_takes_no_rows(paddles, tmp_path, layers):
    calls = [{"x": dense(rows, 1, 3)} for rows in (0, 2, 0)]
    assert_same(paddles, *fused(rnn_op(fetch="y, h, c", layers=layers), tmp_path, max_growth=1000), calls)


def with_fed_states(program, count, size):
    head = f"feed h0: float32[{count},-1,{size}]\nfeed c0: float32[{count},-1,{size}]\nweight w:"
    return changed(program, ("[zeros, zeros]", "[h0, c0]"), ("weight w:", head))


def test_an_rnn_op_with_fed_states_still_takes_no_rows(paddles, tmp_path):
    program = with_fed_states(rnn_op(fetch="y, h, c", size=4, layers=2), 2, 4)
    calls = [{"x": dense(rows, 3, 3), "h0": dense(2, rows, 4), "c0": dense(2, rows, 4)} for rows in (0, 2, 0)]
    assert_same(paddles, *fused(program, tmp_path, require=["lstm-fusion"]), calls)


@pytest.mark.parametrize("is_fed", [False, True])
@pytest.mark.parametrize("count", [1, 2])
def test_an_rnn_op_with_lengths(paddles, tmp_path, count, is_fed):
    program = rnn_op(lengths=True, fetch="y, h, c", size=4, layers=count)
    if count == 2:  # Two directions of one layer.
        program = changed(program, ("num_layers=2", "is_bidirec=True"), ("w, u, u, u", "w, u, w, u"))
    calls = [
        {"x": dense(len(lengths), 5, 3), "lengths": Tensor(np.array(lengths))}
        | {name: dense(count, len(lengths), 4) for name in ("h0", "c0") * is_fed}
        for lengths in ([5, 2, 1], [3], [0, 4])
    ]
    original, optimized = fused(
        with_fed_states(program, count, 4) if is_fed else program, tmp_path, require=["lstm-fusion"]
    )
    assert_same(paddles, original, optimized, calls)
    empty = {name: Tensor(each.data[:, :0] if name[-1] == "0" else each.data[:0]) for name, each in calls[0].items()}
    for paddle in paddles:
        with pytest.raises(PaddleFailure, match=r"^raises"):  # The original crashes.
            paddle.run(optimized, "default", [empty], 30)


@pytest.mark.parametrize("cell", [LSTM, GRU], ids=["lstm", "gru"])
@pytest.mark.parametrize(
    ("head", "initial"),
    [("weight start: float32[1,4]", "tanh(start)"), ("", "fill_constant_batch_size_like(x) {shape=[-1,4], value=0.5}")],
    ids=["one row", "each row"],
)
def test_a_loop_that_runs_no_step_gives_its_initial_state(paddles, tmp_path, cell, head, initial):
    program = loop(cell, head=head, initial=initial, fetch="last")
    program = "\n".join(line for line in changed(program, ("scale(c0)", "scale(h0)")).splitlines() if "ys" not in line)
    calls = [{"x": dense(2, steps, 3)} for steps in (0, 3, 0, 1)]
    assert_same(paddles, *fused(program, tmp_path), calls)


@pytest.mark.parametrize("target", ["cpu", "portable"])
@pytest.mark.parametrize("padding", [np.nan, np.inf])
def test_padding_need_not_be_finite(paddles, tmp_path, target, padding):
    x, lengths = dense(3, 4, 3), np.array([0, 4, 1])
    x.data[np.arange(4) >= lengths[:, None]] = padding
    program = loop(held_by_where(), head="feed lengths: int64[-1]", fetch="y, last")
    assert_same(paddles, *fused(program, tmp_path, target=target), [{"x": x, "lengths": Tensor(lengths)}])


def test_the_rnn_op_holds_its_cell_state_through_long_padding(paddles, tmp_path):
    cell = held_by("real = less_than(t, lengths)\nshare = cast(real) {in_dtype=0}\nm$ = unsqueeze2(share) {axes=[1]}")
    program = loop(cell, head="feed lengths: int64[-1]", fetch="y, last")
    call = {"x": dense(3, 1000, 3), "lengths": Tensor(np.array([2, 0, 2000]))}
    assert_same(paddles, *fused(program, tmp_path, target="portable"), [call])


def test_a_batch_of_one_still_broadcasts(paddles, tmp_path):
    program = unrolled(head="feed start: float32[-1,4]", initial="tanh(start)")
    calls = [{"x": dense(rows, 3, 3), "start": dense(states, 4)} for rows, states in ((3, 1), (1, 2), (2, 2))]
    assert_same(paddles, *fused(program, tmp_path), calls)


@pytest.mark.parametrize("batch_size", [None, 2])
@pytest.mark.parametrize("program", [lstm_op(), rnn_op(), loop(), unrolled(), loop(GRU)], ids=range(5))
def test_without_weights_the_weight_file_still_fits(paddles, tmp_path, program, batch_size):
    original = save(program, tmp_path)
    result = graphopt.optimize(original[0].read_bytes(), batch_size=batch_size)
    assert not result.graph.has_weights
    assert set(recurrent_ops(result)) == {"rnn" if program == loop(GRU) else "fusion_lstm" if batch_size else TABLE}
    optimized = tmp_path / "fused.pdmodel"
    optimized.write_bytes(result.program)
    call = sequences(3, 1) if "lod=1" in program else {"x": dense(2, 3, 3)}
    assert_same(paddles, original, [optimized, original[1]], [call])


def test_batch_size_says_nothing_of_a_batch_on_another_axis(check):
    program = changed(rnn_op(size=4), ("rnn(steps,", "rnn(x,"), ("starts=[0], ends=[1]", "starts=[1], ends=[2]"))
    assert recurrent_ops(check(program, batch_size=2)) == {TABLE: 1}


def test_advice(tmp_path):
    result = graphopt.optimize(save(rnn_op(), tmp_path)[0], verify=False, bench=False)
    assert any("--batch-size N would allow" in each for record in result.report.passes for each in record.advice)


def test_portable_uses_no_rnn_op_before_paddle_2():
    graph = parse_graph(unrolled().replace("matmul_v2", "matmul"))
    graph.paddle_version = 1008005
    assert "has no rnn op" in refusals(graph, target="portable")
