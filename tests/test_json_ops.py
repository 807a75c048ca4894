"""The table of JSON ops, held against real Paddle with the cases that prove the kernels."""

import pytest
from json_programs import as_json, attributes, ops_of, save_json
from op_cases import CALLS, CASES
from test_ops import cases_of, check_kernel, feeds_for, program_of

import graphopt
from graphopt import ops
from graphopt.api.loading import load
from graphopt.errors import BrokenGraphError
from graphopt.formats.pir import PIR
from graphopt.formats.pir.table import BY_TYPE
from graphopt.formats.source import Source
from graphopt.runtime.executor import Executor


def has_json_form(case):
    try:
        PIR.encode(as_json(program_of([case])))
    except BrokenGraphError:
        return False
    return case.major_version != "2"


@pytest.mark.parametrize("family", [each for each in CASES if any(map(has_json_form, cases_of(each)))])
def test_ops_mean_the_same_in_json(family, paddles, tmp_path):
    cases = list(filter(has_json_form, cases_of(family)))
    graph, path = as_json(program_of(cases)), save_json(program_of(cases), tmp_path)
    read = load(Source(path)).graph
    assert [op.type for op in read.ops() if ops.info_of(op) is None] == []
    feeds = feeds_for(graph, CALLS[0])
    expected = Executor(graph).run(feeds)
    on_paddle = paddles[0].run([path, path.with_suffix(".pdiparams")], "reference", [feeds]).outputs[0]
    for results in (Executor(read).run(feeds), on_paddle):
        for case in cases:
            for name in case.results:
                check_kernel(case, results[name]._replace(lod=()), expected[name]._replace(lod=()))


def test_the_table_names_what_the_registry_has():
    for info in ops.registered():
        for form in BY_TYPE.get(info.type, ()):
            assert form.attrs - set(form.adjustment.attrs) <= {*info.attrs, *info.ignored_attrs}, form.name
            assert {slot for slot, _ in form.results} <= set(info.outputs), form.name


@pytest.mark.parametrize(
    ("version", "stride_tag", "slope_tag"),
    [(1, "0.a_i32", "0.a_f32"), (2, "0.a_i64", "0.a_f32"), (4, "0.a_i64", "0.a_f64")],
)
def test_the_version_and_its_tags_are_kept(version, stride_tag, slope_tag, tmp_path):
    text = "feed x: float32[-1,2,4,4]\na = assign(x)\nb = pool2d(a) {ksize=[2, 2]}\ny = leaky_relu(b)\nfetch y"
    program = graphopt.optimize(save_json(text, tmp_path, version), runtime="builtin").program
    by_name = {op["#"]: attributes(op) for op in ops_of(program)}
    assert b'"version":%d' % version in program and "1.assign" not in by_name
    assert by_name["1.pool2d"]["strides"]["D"][0]["#"] == stride_tag
    assert by_name["1.leaky_relu"]["negative_slope"]["#"] == slope_tag
