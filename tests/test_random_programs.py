"""Random programs through the whole pipeline, compared on real Paddle under each setting.

GRAPHOPT_FUZZ_SEEDS=0:2000 makes a long run. Shrink a program that fails, and add it to test_paddle_faults.py.
"""

import os

import pytest
from harness import SETTINGS, check_on_paddle
from random_programs import Program

from graphopt.formats.text import parse_graph

SEEDS = range(*map(int, os.environ.get("GRAPHOPT_FUZZ_SEEDS", "0:60").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_results_stay_the_same(check, paddles, seed):
    text = Program(seed).text
    result = check(text, on_paddle=False, target="portable" if seed % 8 == 7 else "cpu")
    paddle = paddles[seed % len(paddles)]
    newer = () if paddle.version.startswith("2.") else ("new-ir",)
    check_on_paddle(paddle, parse_graph(text), result.graph, settings=(*SETTINGS, "no-ir", "new-executor", *newer))
