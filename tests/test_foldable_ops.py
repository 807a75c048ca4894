"""A kernel folds constants only on inputs where it is held equal to Paddle's."""

import numpy as np
import pytest
from fold_cases import FOLDED, KEPT, WEIGHTS
from harness import save
from test_ops import RETIRED, read_case

from graphopt.analysis.constants import constant_of, evaluate_op
from graphopt.formats.text import parse_graph
from graphopt.ops.folding import FOLDABLE

CASES = [read_case(row.strip(), index) for index, row in enumerate(filter(str.strip, FOLDED.splitlines()))]


def program(cases):
    weights = [f"weight {name}: {text}" for name, text in WEIGHTS.items()]
    fetches = ", ".join(name for case in cases for name in case.results)
    return "\n".join([*weights, *(case.text for case in cases), f"fetch {fetches}"])


def folded(graph):
    """The results that folding computes, by name."""
    known = {value: constant_of(value) for value in graph.values() if value.is_weight}
    for op in graph.root.ops:
        if op.type != "fetch" and all(value in known for value in op.reads):
            known |= {value: tensor.data for value, tensor in (evaluate_op(op, known) or {}).items()}
    return {value.name: known[value] for value in graph.fetches if value in known}


def test_folded_constants_are_paddles(paddles, tmp_path):
    for paddle in paddles:
        cases = [case for case in CASES if case.major_version in (None, paddle.version[0])]
        graph = parse_graph(program(cases))
        files = save(parse_graph(RETIRED.sub(r"\g<1>2(", program(cases))), tmp_path)
        (expected,), actual = paddle.run(files, "reference", [{}], timeout=60).outputs, folded(graph)
        inferred = {value.name: value.type.content for value in graph.fetches}
        wrong = []
        for case in cases:
            for name in case.results:
                ours, theirs = actual.get(name), expected[name].data
                if ours is None or (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
                    same = False
                elif case.depends_on_data:
                    same = np.allclose(ours, theirs, rtol=2e-6, atol=1e-25)
                else:
                    same = np.array_equal(ours, theirs, equal_nan=True)
                known = zip(inferred[name] or (), theirs.ravel().tolist())
                if not same or any(isinstance(element, int) and element != number for element, number in known):
                    wrong.append(f"{paddle.version}, {name} of {case.source}: {ours!r} is not {theirs!r}")
        assert not wrong, "\n".join(wrong)


def test_every_foldable_op_has_edge_cases():
    assert {op.type for op in parse_graph(program(CASES)).ops()} - {"fetch"} == FOLDABLE.keys()


@pytest.mark.parametrize("row", KEPT)
def test_what_paddle_may_compute_otherwise_is_not_folded(row):
    graph = parse_graph(program([read_case(row, "")]))
    assert not folded(graph) and graph.fetches[0].type.content is None
