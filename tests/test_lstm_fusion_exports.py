"""`lstm-fusion` on the models of the benchmark, as Paddle 2.6 exports them."""

import subprocess
import sys
from pathlib import Path

import pytest
from conftest import PYTHONS
from harness import missed
from recurrent_programs import TABLE, recurrent_ops

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "recurrent_models.py"
HANDWRITTEN = {
    "textbook": {TABLE: 1},
    "textbook_gru": {"gru": 1},
    "language_model": {TABLE: 2},
    "sliced_gates": {TABLE: 1},
    "projected": {TABLE: 1},
    "peephole": {TABLE: 1},
    "both_ways": {"rnn": 2},
    "backward": {TABLE: 1},
    "masked": {TABLE: 1},
    "encoder_decoder": {"rnn": 1, TABLE: 1},
    "joined_state": {TABLE: 1},
    "preallocated": {"rnn": 1},
    "ported": {TABLE: 1},
    "lstm_cell": {TABLE: 1},
    "gru_cell": {"rnn": 1},
}
EXPECTED = {
    **{f"{name}_{form}": ops for name, ops in HANDWRITTEN.items() for form in ("loop", "unrolled")},
    # A fed cell state may be a single column, so the step that broadcasts it stays.
    "textbook_unrolled": {TABLE: 1, "sigmoid": 3},
    "siamese_unrolled": {TABLE: 2},
    "lstm_op_padded": {"rnn": 1},
    # nn.RNN returns what its cell gives on padding too. One batched step computes that.
    "lstm_padded_loop": {TABLE: 2, "sigmoid": 6},
    "gru_padded_loop": {"rnn": 2, "sigmoid": 4},
}


@pytest.fixture(scope="module")
def exports(paddles, tmp_path_factory):
    python = next((each for each, paddle in zip(PYTHONS, paddles) if paddle.version.startswith("2.6")), False)
    if python is False:
        pytest.skip("only Paddle 2.6 exports these; name its interpreter in GRAPHOPT_TEST_PYTHONS")
    folder = tmp_path_factory.mktemp("exports")
    subprocess.run([python or sys.executable, "-B", SCRIPT, folder, "6", "5", *EXPECTED], check=True)
    return folder


@pytest.mark.parametrize("name", EXPECTED)
def test_fuses(check, exports, name):
    assert recurrent_ops(check(exports / name)) == EXPECTED[name]


@pytest.mark.parametrize("name", ["masked_loop", "lstm_cell_unrolled", "projected_loop"])
@pytest.mark.parametrize(("options", "op"), [({"target": "portable"}, "rnn"), ({"batch_size": 3}, "fusion_lstm")])
def test_other_lowerings(check, exports, name, options, op):
    ops = recurrent_ops(check(exports / name, **options))
    assert op in ops and "while" not in ops


def test_portable_keeps_what_padded_steps_gave(check, exports):
    assert recurrent_ops(check(exports / "lstm_padded_loop", target="portable")) == {"rnn": 2, "sigmoid": 6}


@pytest.mark.parametrize(("name", "reason"), [("peephole_loop", "no peepholes"), ("textbook_gru_loop", "resets after")])
def test_cells_that_the_rnn_op_lacks(check, exports, name, reason):
    assert reason in missed(check(exports / name, target="portable", on_paddle=False))
