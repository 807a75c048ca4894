"""Each way in which a plugin can choose unsafe names is refused, with no model run."""

import pytest
from harness import save

import graphopt
from graphopt.pipeline import Pass

CHAIN = """
    feed x: float32[-1,4,6,6]
    weight w: float32[4,4,1,1]
    a = exp(x)
    b = {}
    c = {}
    d = {}
    y = exp(d)
    fetch y
"""
BRANCH = """
    feed x: float32[-1,4]
    a = exp(x)
    y = tanh(x)
    taken = fill_constant() {shape=[1], dtype=0, value=1.0}
    conditional_block(Cond=taken) {is_scalar_condition=True}:
      inner = abs(x)
      y = elementwise_add(inner, a)
    z = exp(y)
    fetch z
"""
SIBLINGS = "feed x: float32[-1,4]\na = exp(x)\nz = abs(a)\nb = tanh(x)\ny = exp(b)\nfetch y, z"
PLAIN = ("exp(a)", "exp(b)", "exp(c)")

# The program, the value to rename, its new name, and what the checker says.
FAULTS = {
    "hidden by an inner variable": (BRANCH, "inner", "a", "an inner variable has that name"),
    "an input's name": (CHAIN.format(*PLAIN), "b", "x", "with an input, an output, a weight or state"),
    "another dtype": (CHAIN.format("exp(a)", "cast(b) {out_dtype=6}", "exp(c)"), "c", "a", "changes the dtype"),
    "a plain kernel": (CHAIN.format("exp(a)", "cumsum(b)", "exp(c)"), "c", "a", "stale oneDNN layout"),
    "converted twice": (CHAIN.format("silu(a)", "exp(b)", "silu(c)"), "c", "a", "converted copy may then be stale"),
    "not ordered by data flow": (SIBLINGS, "b", "a", "before its last reader has run"),
    "fused with a reader": (CHAIN.format("conv2d(a, w)", "relu(b)", "exp(c)"), "c", "a", "Paddle may fuse it"),
    "an op that cannot work in place": (CHAIN.format("gelu(a)", "exp(b)", "exp(c)"), "b", "a", "cannot work in place"),
    "still needed": (CHAIN.format("exp(a)", "exp(b)", "elementwise_mul(c, a)"), "c", "a", "before its last reader"),
}


def withdrawn(tmp_path, program, old, new):
    def rename(rewrite):
        (value,) = (each for each in rewrite.graph.values() if each.name == old)
        rewrite.attempt("rename", value.producer, lambda op, rewrite: rewrite.rename([value], new))

    plugin = Pass("renames", "Renames a value", run=rename, chooses_names=True)
    model = save(program, tmp_path)[0]
    return graphopt.optimize(model, plugins=[plugin], passes=["renames"], verify=False, bench=False).report.withdrawn


@pytest.mark.parametrize("fault", FAULTS)
def test_unsafe_names_are_refused(tmp_path, fault):
    *plan, reason = FAULTS[fault]
    (withdrawal,) = withdrawn(tmp_path, *plan)
    assert reason in withdrawal.reason


def test_a_read_of_an_overwritten_variable_is_refused(tmp_path):
    """The input wrote `a` twice, so the second write is no fault, but the first must not be read after it."""

    def read_the_first(rewrite):
        first, second, last = (op for op in rewrite.graph.ops() if op.type in ("exp", "tanh", "abs"))
        rewrite.attempt("reread", last, lambda op, rewrite: rewrite.update(op, X=first.output("Out")))
        rewrite.attempt("rename", second, lambda op, rewrite: rewrite.rename(op.writes, "a"))

    program = "feed x: float32[-1,4]\na = exp(x)\na = tanh(a)\ny = abs(a)\nz = sin(a)\nfetch y, z"
    plugin = Pass("rereads", "Reads a stale value", run=read_the_first, chooses_names=True)
    result = graphopt.optimize(
        save(program, tmp_path)[0], plugins=[plugin], passes=["rereads"], verify=False, bench=False
    )
    assert "reads a after it has been overwritten" in result.report.withdrawn[0].reason


def test_safe_names_pass(tmp_path):
    assert not withdrawn(tmp_path, CHAIN.format(*PLAIN), "c", "a")
