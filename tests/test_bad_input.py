"""Bad input exits 2 with one line that names the file, the cause and the remedy, and changes nothing."""

import gzip
import io
import pickle
import random
import tarfile
from pathlib import Path

import numpy as np
import pytest
from commandline import (
    CONVNET,
    LOOP,
    LSTM,
    contents,
    copy_example,
    optimize,
    read_message,
    refused,
    run,
    spawn,
    split_weights,
)
from harness import save

from graphopt.formats.text import parse_graph
from graphopt.ir import Weight

PROGRAM, WEIGHTS = LSTM.read_bytes(), LSTM.with_suffix(".pdiparams").read_bytes()
CHECKPOINT = pickle.dumps({"linear.weight": [1.0]}, 4)
LFS = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n"


def tar():
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as archive:
        archive.add(LSTM, "model.pb")
    return file.getvalue()


class Trap:
    """Creates a file if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


WRONG_PROGRAMS = {
    "empty": (b"", "is empty"),
    "truncated": (PROGRAM[:1000], "cut short"),
    "random": (random.Random(0).randbytes(4096), "not a ProgramDesc"),
    "onnx": (b"\x08\x07\x12\x07pytorch\x3a\x00", "ONNX"),
    "checkpoint": (CHECKPOINT, "paddle.jit.save"),
    "old pickle": (pickle.dumps({"a": 1}, 0), "pickle"),
    "lfs": (LFS, "git lfs pull"),
    "zip": (b"PK\x03\x04" + bytes(30), "Unpack"),
    "gzip": (gzip.compress(PROGRAM), "Unpack"),
    "tar": (tar(), "Unpack"),
    "weights": (WEIGHTS, "holds weights"),
    "json": (b'{"model_type": "bert"}', "lacks the base_code"),
}
WRONG_WEIGHTS = {
    "empty": (b"", "is empty"),
    "short": (WEIGHTS[:-1], "ends in the middle"),
    "short header": (WEIGHTS[:6], "ends before"),
    "long": (WEIGHTS + b"\0", "1 bytes more"),
    "another model's": (LOOP.with_suffix(".pdiparams").read_bytes(), "where the program has"),
    "checkpoint": (CHECKPOINT, ".pdparams checkpoint"),
    "lfs": (LFS, "git lfs pull"),
    "program": (PROGRAM, "no weight record"),
}


def sub_block(program):
    return next(attr for op in program.blocks[0].ops for attr in op.attrs if attr.name == "sub_block")


def groups(conv):
    return next(attr for attr in conv.attrs if attr.name == "groups")


def nest_loop_in_itself(program):
    program.blocks[1].ops.append(next(op for op in program.blocks[0].ops if op.type == "while"))


def make_parents_of_each_other(program):
    program.blocks[1].parent_idx = 2
    program.blocks.add(idx=2, parent_idx=1)


def nest_deeply(program):
    for index in range(2, 5000):
        program.blocks.add(idx=index, parent_idx=index - 1)


def claim(*dims):
    def edit(program):
        next(var for var in program.blocks[0].vars if var.name == "layer.w").type.dense_tensor.tensor.dims[:] = dims

    return edit


MALFORMED = {
    "undeclared variable": (lambda p: p.blocks[0].ops[1].inputs[0].arguments.append("ghost"), "undeclared variable"),
    "repeated slot": (lambda p: p.blocks[0].ops[1].inputs.add(parameter="X"), "two slots"),
    "bad block index": (lambda p: setattr(sub_block(p), "block_idx", 9), "block 9"),
    "root as a sub-block": (lambda p: setattr(sub_block(p), "block_idx", 0), "contains itself"),
    "loop in itself": (nest_loop_in_itself, "block 1"),
    "blocks in each other": (make_parents_of_each_other, "contains itself"),
    "deep blocks": (nest_deeply, "over 64 deep"),
    "petabyte": (claim(2**24, 2**24), "over 1 TiB"),
    "huge rank": (claim(*[1] * 1000), "over 32 dims"),
}


@pytest.mark.parametrize("case", WRONG_PROGRAMS)
def test_wrong_program(case, tmp_path):
    data, said = WRONG_PROGRAMS[case]
    (model := tmp_path / "model.pdmodel").write_bytes(data)
    for command in ("optimize", model), ("optimize", tmp_path), ("inspect", model), ("diff", LSTM, model):
        line = refused(tmp_path, *command)
        assert str(model) in line and said in line


@pytest.mark.parametrize("case", WRONG_WEIGHTS)
def test_wrong_weights(case, tmp_path):
    data, said = WRONG_WEIGHTS[case]
    model = copy_example(LSTM, tmp_path)
    model.with_suffix(".pdiparams").write_bytes(data)
    line = refused(tmp_path, "optimize", model)
    assert "model.pdiparams" in line and said in line


@pytest.mark.parametrize("case", MALFORMED)
def test_malformed_program(case, tmp_path):
    edit, said = MALFORMED[case]
    edit(program := read_message(LOOP))
    (model := tmp_path / "model.pdmodel").write_bytes(program.SerializeToString())
    line = refused(tmp_path, "optimize", model)
    assert str(model) in line and said in line


def test_oversized_program_is_refused_unread(tmp_path):
    with (model := tmp_path / "model.pdmodel").open("wb") as file:
        file.write(PROGRAM)
        file.truncate(2**31)
    assert "over 2 GiB" in run("inspect", model, status=2).err


def test_pickle_is_never_loaded(tmp_path):
    (tmp_path / "__model__").write_bytes(pickle.dumps(Trap(tmp_path / "sprung")))
    assert "pickle" in refused(tmp_path, "optimize", tmp_path)
    assert "pickle" in refused(tmp_path, "optimize", LSTM, "--dry-run", "--params", tmp_path / "__model__")


def test_folder_without_one_clear_model(tmp_path):
    assert "no such file" in refused(tmp_path, "optimize", tmp_path / "absent")
    assert "holds no program" in refused(tmp_path, "optimize", tmp_path)
    (tmp_path / "best.pdparams").write_bytes(CHECKPOINT)
    assert "best.pdparams is a Python pickle" in refused(tmp_path, "optimize", tmp_path)
    for name in ("a.pdmodel", "b.pdmodel"):
        (tmp_path / name).write_bytes(PROGRAM)
    assert "several programs (a.pdmodel, b.pdmodel)" in refused(tmp_path, "optimize", tmp_path)


def test_program_one_level_down_is_named(tmp_path):
    copy_example(CONVNET, tmp_path)
    assert str(tmp_path / "convnet/inference.pdmodel") in refused(tmp_path, "optimize", tmp_path)


@pytest.mark.parametrize(
    ("edit", "said"),
    [
        (lambda conv: conv.inputs[1].ClearField("arguments"), "op conv2d"),
        (lambda conv: setattr(groups(conv), "i", 3), "3 groups"),
        (lambda conv: setattr(groups(conv), "type", 2), "groups that is not a number"),
    ],
)
def test_damaged_op_is_not_blamed_on_a_pass(edit, said, tmp_path):
    model = copy_example(CONVNET, tmp_path) / "inference.pdmodel"
    program = read_message(model)
    edit(next(op for op in program.blocks[0].ops if op.type == "conv2d"))
    model.write_bytes(program.SerializeToString())
    line = refused(tmp_path, "optimize", model, "--no-verify")
    assert f"{model} is damaged" in line and said in line


def test_int8_under_a_float_declaration_passes_through(tmp_path):
    graph = parse_graph(
        "feed x: float32[-1,4]\nweight w: float32[4,4]\na = matmul_v2(x, w)\ny = scale(a) {scale=0.5}\nfetch y"
    )
    next(value for value in graph.values() if value.name == "w").weight = Weight(np.eye(4, dtype="int8"))
    model, weights = save(graph, tmp_path)
    optimize(model)
    assert (tmp_path / "model.opt.pdiparams").read_bytes() == weights.read_bytes()
    assert "weight w: float32[4,4]" in run("inspect", tmp_path / "model.opt", "--text").out


def test_some_weight_files_missing(tmp_path):
    folder = split_weights(LSTM, tmp_path / "model")
    (folder / "head.b").unlink()
    assert "head.b is missing (1 of" in refused(tmp_path, "optimize", folder)


@pytest.mark.parametrize("name", ["../outside", "a/../../outside", "{}/outside"])
def test_weight_name_never_leads_outside(name, tmp_path):
    name = name.format(tmp_path)
    program = f'feed x: float32[-1,4]\nweight "{name}": float32[4]\ny = elementwise_add(x, "{name}")\nfetch y'
    model, weights = save(program, tmp_path / "combined")
    before = contents(tmp_path).keys()
    optimize(model.parent)
    assert all(path.startswith("combined.opt") for path in contents(tmp_path).keys() - before)

    weights.rename(tmp_path / "outside")  # A valid record, where the name points.
    assert optimize(model.parent).text.startswith("No weights found")
    assert "would lie outside" in refused(tmp_path, "optimize", model, "--params", model.parent)


def test_training_program_and_custom_op_pass_through(tmp_path):
    program = """
        feed x: float32[-1,4]
        weight w: float32[4,4]
        a = mul(x, w) {op_role=0}
        loss = custom_loss(a) {op_role=256}
        Out=g = mul_grad(X=x, Y=w) {op_role=1}
        ParamOut=w = adam(Param=w, Grad=g) {op_role=2}
        fetch loss
    """
    model = save(program, tmp_path)[0]
    optimize(model)
    assert "Same structure and weights" in run("diff", model, tmp_path / "model.opt").text


def test_fuzzed_examples_end_cleanly():
    outcome = spawn(0, 150, launcher=(Path(__file__).with_name("fuzz.py"),), env={"OPENBLAS_NUM_THREADS": "1"})
    assert outcome.out == "0 of 150 ended badly\n"
