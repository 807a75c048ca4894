"""JSON programs as users give them: their files, what graphopt does not know in them, and damage."""

import json
import shutil

import pytest
from commandline import contents, optimize, refused, run
from harness import save
from json_programs import attributes, edited, ops_of, save_json

import graphopt
from graphopt.formats.source import Source
from graphopt.formats.weights import write_record

TEXT = """
    feed x: float32[-1,4,-1,-1]
    weight w: float32[4,4,1,1]
    weight b: float32[4]
    c = conv2d(x, w)
    d = elementwise_add(c, b) {axis=1}
    e = scale(d) {scale=2.0}
    y = tanh(e)
    fetch y
"""


@pytest.fixture
def model(tmp_path):
    return save_json(TEXT, tmp_path / "infer")


def find(ops, name):
    return next(op for op in ops if op["#"] == name)


def test_files_prefixes_and_folders(model, tmp_path):
    (model.parent / "config.json").write_text('{"labels": []}')
    optimize(model.parent)
    output = contents(tmp_path / "infer.opt")
    assert output.keys() == {"model.json", "model.pdiparams", "config.json", "graphopt-report.md"}
    for given in (model, model.with_suffix("")):
        optimize(given)
        assert (model.parent / "model.opt.json").read_bytes() == output["model.json"]
    optimize(model, "--format", "pdmodel", "-o", tmp_path / "old")
    for other in (tmp_path / "infer.opt", tmp_path / "old.pdmodel"):
        run("verify", model, other, "--runtime", "builtin", "--require-verified")
    assert "scale" in run("diff", model, tmp_path / "infer.opt", status=1).text
    assert "elementwise_add(conv2d" in run("inspect", model, "--text").out


def test_a_bias_is_written_as_paddle_exports_it(model):
    ops = ops_of(graphopt.optimize(model, verify=False, bench=False).program)
    assert [op["#"] for op in ops if op["#"] != "p"] == [
        "1.data", "1.conv2d", "1.full_int_array", "1.reshape", "1.add", "1.tanh", "1.fetch",
    ]  # fmt: skip
    assert find(ops, "1.add")["O"][0]["TT"]["D"][1] == [-1, 4, -1, -1]


def test_without_weights_the_users_file_still_fits(model):
    params = model.with_suffix(".pdiparams").read_bytes()
    result = graphopt.optimize(model.read_bytes())
    assert result.params is None
    assert graphopt.verify(model, (result.program, params), runtime="builtin").status == "passed"


def test_a_file_for_each_weight(model, tmp_path):
    (folder := tmp_path / "split").mkdir()
    shutil.copy(model, folder / "__model__.json")
    source = Source(model)
    for value in source.format.stored_values(source.load()):
        with (folder / value.name).open("wb") as file:
            write_record(file, value)
    for format, name in (("json", "__model__.json"), ("pdmodel", "__model__")):
        optimize(folder, "--format", format, "-o", tmp_path / format)
        assert (tmp_path / format / name).exists()
        run("verify", model, tmp_path / format, "--runtime", "builtin", "--require-verified")


def test_no_old_program_lies_beside_new_weights(model, tmp_path):
    save(TEXT, model.parent)
    for arguments, written, stale in (((), "pdmodel", "json"), (("--format", "json"), "json", "pdmodel")):
        assert f"model.{stale} was left out" in optimize(model.parent, *arguments).text
        assert contents(tmp_path / "infer.opt").keys() == {f"model.{written}", "model.pdiparams", "graphopt-report.md"}
    (other := tmp_path / "other").mkdir()
    shutil.copy(model.with_suffix(".pdmodel"), other)
    assert "model.pdmodel exists" in refused(other, "optimize", model, "--runtime", "builtin", "-o", other)


def test_indentation_crlf_and_a_byte_order_mark_read_the_same(model):
    expected = graphopt.optimize(model, verify=False, bench=False).program
    model.write_text(json.dumps(json.loads(model.read_bytes()), indent=4), "utf-8-sig", newline="\r\n")
    assert graphopt.optimize(model.parent, verify=False, bench=False).program == expected


def test_what_is_unknown_passes_through(model):
    extra = {"AT": {"#": "9.a_novel", "D": {"depth": [1]}}, "N": "novel"}

    def edit(ops, new_id):
        tanh, fetch = find(ops, "1.tanh"), ops[-1]
        tanh["A"].append(extra)
        inner, outer = ({**tanh["O"][0], "%": new_id()} for _ in range(2))
        body = [
            {"#": "1.sin", "A": [], "I": fetch["I"], "O": [inner]},
            {"#": "2.yield", "A": [], "I": [{"%": inner["%"]}], "O": []},
        ]
        regions = [{"#": "region_1", "blocks": [{"#": "block_1", "args": [], "ops": body}]}]
        ops.insert(-1, {"#": "3.mine", "A": [extra], "I": [], "O": [outer], "regions": regions, "note": 1})
        fetch["I"] = [{"%": outer["%"]}]

    ops = ops_of(graphopt.optimize(edited(model, edit), runtime="builtin").program)
    tanh, mine, sin, end = (find(ops, name) for name in ("1.tanh", "3.mine", "1.sin", "2.yield"))
    assert "1.scale" not in [op["#"] for op in ops]
    assert (tanh["A"], mine["A"], mine["note"]) == ([extra], [extra], 1)
    assert [op["I"][0]["%"] for op in (sin, end, ops[-1])] == [op["O"][0]["%"] for op in (tanh, sin, mine)]


def test_nan_is_written_so_that_paddle_can_read_it(tmp_path):
    text = "feed x: float32[-1]\nc = assign(x)\nn = fill_any_like(c) {value=7.0}\ny = elementwise_max(x, n)\nfetch y"
    model = save_json(text, tmp_path)
    model.write_bytes(model.read_bytes().replace(b'"D":7.0', b'"VD":"NaN"'))
    full = find(ops_of(graphopt.optimize(model, verify=False, bench=False).program), "1.full")
    assert attributes(full)["value"] == {"#": "0.a_f64", "VD": "NAN"}


def test_fixed_sizes_and_chosen_outputs_reach_the_file(model):
    inner = next(op.writes[0].name for op in graphopt.inspect(model).graph.ops() if op.type == "scale")
    result = graphopt.optimize(model, runtime="builtin", input_shapes={"x": [1, 4, 5, -1]}, outputs=[inner])
    ops = ops_of(result.program)
    assert attributes(find(ops, "1.data"))["shape"]["D"] == [1, 4, 5, -1]
    assert attributes(ops[-1])["name"]["D"] == inner and result.report.verification.status == "passed"


def nested_regions(depth):
    op = b'{"#":"1.if","A":[],"I":[],"O":[],"regions":[{"blocks":[{"args":[],"ops":['
    return op * depth + b"]}]}]}" * depth + b","


DAMAGE = {
    "cut short": (lambda data: data[: len(data) // 2], "cut short"),
    "cut in its head": (lambda data: data[:5], "cut short"),
    "empty": (lambda data: b"", "is empty"),
    "not UTF-8": (lambda data: data.replace(b"NCHW", b"\xff"), "is not JSON"),
    "bare infinity": (lambda data: data.replace(b'"D":2.0', b'"D":Infinity'), "Infinity is no JSON number"),
    "too new": (lambda data: data.replace(b'"version":4', b'"version":5'), "version 5 of the JSON format"),
    "deep JSON": (lambda data: data.replace(b"[]", b"[" * 10**5 + b"]" * 10**5, 1), "nested too deeply"),
    "deep blocks": (lambda data: data.replace(b'"ops":[', b'"ops":[' + nested_regions(70)), "over 64 deep"),
    "no ops": (lambda data: data.replace(b'"ops"', b'"oops"'), "a part of it is missing"),
    "wrong sort": (lambda data: data.replace(b'i32","D":1}', b'i32","D":"1"}'), 'type i32 holds "1"'),
    "no operands": (lambda data: data.replace(b'"I":[],', b""), "op 1.data lacks"),
    "one id twice": (lambda data: data.replace(b'{"%":2,', b'{"%":1,'), "defined twice"),
    "one name twice": (lambda data: data.replace(b'"b"]', b'"w"]'), "have the name w"),
    "huge": (lambda data: data.replace(b"[4,4,1,1]", b"[4,4,1000000,1000000]"), "over 1 TiB"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_refused_with_its_cause(kind, model, tmp_path):
    damage, cause = DAMAGE[kind]
    model.write_bytes(damage(model.read_bytes()))
    message = refused(tmp_path, "optimize", model.parent, "--runtime", "builtin")
    assert str(model) in message and cause in message


def test_a_program_desc_is_not_converted(tmp_path):
    assert "cannot be written as JSON" in refused(tmp_path, "optimize", save(TEXT, tmp_path)[0], "--format", "json")


@pytest.mark.parametrize("format", ["json", "pdmodel"])
@pytest.mark.parametrize("parts", ["num=2", "sections=[3, 5]"])
def test_a_split_is_written_with_its_axis_counted_from_the_front(format, parts, tmp_path):
    text = f"feed x: float32[-1,3,8]\na = assign(x)\n[y, z] = split(a) {{axis=-1, {parts}}}\nfetch y, z"
    result = graphopt.optimize(save_json(text, tmp_path), format=format, runtime="builtin")
    assert [op.attrs["axis"] for op in result.graph.ops() if op.type == "split"] == [2]


def test_a_new_op_is_merged_with_an_equal_one_from_the_file(tmp_path):
    text = """
        feed x: float32[-1,2,3,4]
        a = transpose2(x) {axis=[0, 3, 1, 2]}
        y = exp(a)
        z = pool2d(x) {data_format='NHWC', ksize=[2, 2]}
        fetch y, z
    """
    result = graphopt.optimize(save_json(text, tmp_path), runtime="builtin")
    assert [op.type for op in result.graph.ops()].count("transpose2") == 2  # One to the pool and `exp`, one back.
