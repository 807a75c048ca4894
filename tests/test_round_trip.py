"""With no passes, what is written is what was read: the same message and the same weight bytes."""

import os
import random
import struct
from pathlib import Path

import pytest
from commandline import CONVNET, LOOP, contents, optimize, read_message, run, split_weights
from harness import save

from graphopt import ops
from graphopt.formats import program_desc_pb2 as wire
from graphopt.formats.program_desc.attribute_kinds import ATTRIBUTE_KINDS
from graphopt.formats.source import Source
from graphopt.ir import DTYPES
from graphopt.ir.types import storage_dtype

UNKNOWN_FIELD = b"\xfa\x3e\x03new"  # Field 1007, three bytes long.
MODELS = os.environ.get("GRAPHOPT_TEST_MODELS")
NOT_PROGRAMS = {"pickled_2017": "pickle"}


def published():
    folders = sorted(path for kind in ("models", "recurrent") for path in Path(MODELS, kind).iterdir() if path.is_dir())
    return [path for folder in folders for path in sorted(folder.glob("*_program")) or [folder]]


def assert_round_trip(model, out):
    optimize(model, "-o", f"{out}/", "--passes", "", "--no-verify")
    layout = Source(model).layout
    written = contents(out)
    read = Path.read_bytes if layout.program.suffix == ".json" else read_message
    assert read(out / layout.program.name) == read(layout.program)
    originals = contents(layout.program.parent)
    others = {name: data for name, data in written.items() if name != layout.program.name and "report" not in name}
    assert others.items() <= originals.items()
    if layout.is_folder:
        assert originals.keys() <= written.keys()
    return written


def messages(message):
    yield message
    for field, value in message.ListFields():
        if field.message_type:
            for inner in value if hasattr(value, "append") else [value]:
                yield from messages(inner)


@pytest.fixture
def strange(tmp_path):
    """A model with a weight of each dtype, an unknown op and attribute kind, and unknown fields everywhere."""
    program, records, rng = (
        read_message(LOOP),
        {"layer.w": LOOP.with_suffix(".pdiparams").read_bytes()},
        random.Random(0),
    )
    op = program.blocks[0].ops.add(type="from_the_future")
    op.attrs.add(name="novel", type=99)
    op.attrs.add(name="reference", type=13, var_name="y")
    slot = op.inputs.add(parameter="Tables")
    for (code, dtype), (dims, count) in zip(DTYPES.items(), [([2, 3], 6), ([], 1), ([0, 2], 0)] * len(DTYPES)):
        desc = wire.TensorDesc(data_type=code, dims=dims)
        variable = program.blocks[0].vars.add(name=f"tables/{dtype}@0", persistable=True)
        variable.type.type = 7
        variable.type.dense_tensor.tensor.CopyFrom(desc)
        slot.arguments.append(variable.name)
        lod = struct.pack("<IQQQQ", 0, 1, 16, 0, 2) if count == 6 else struct.pack("<IQ", 0, 0)
        header = lod + struct.pack("<Ii", 0, desc.ByteSize()) + desc.SerializeToString()
        records[variable.name] = header + rng.randbytes(count * storage_dtype(dtype).itemsize)
    for message in list(messages(program)):
        message.MergeFromString(UNKNOWN_FIELD)
    (folder := tmp_path / "model").mkdir()
    (folder / "m.pdmodel").write_bytes(program.SerializeToString())
    (folder / "m.pdiparams").write_bytes(b"".join(records[name] for name in sorted(records)))
    return folder


@pytest.mark.parametrize(
    ("program", "weights", "given"),
    [
        ("m.pdmodel", "m.pdiparams", ""),
        ("m.pdmodel", "m.pdiparams", "m"),
        ("m.pb", "m.pdiparams", "m.pb"),
        ("graph", "graph.pdiparams", "graph"),
        ("model", "params", ""),
        ("__model__", "__params__", "__model__"),
        ("__model__", "params", ""),
        ("m.pdmodel", None, "m.pdmodel"),
    ],
)
def test_combined_layouts(program, weights, given, strange, tmp_path):
    (strange / "m.pdmodel").rename(strange / program)
    (strange / "m.pdiparams").rename(strange / weights if weights else tmp_path / "away")
    assert (weights in assert_round_trip(strange / given, tmp_path / "out")) == bool(weights)


def test_a_file_for_each_weight(strange, tmp_path):
    folder = split_weights(strange / "m.pdmodel", tmp_path / "split")
    assert "tables/bfloat16@0" in assert_round_trip(folder, tmp_path / "out")


def test_unknown_parts_survive_the_passes(strange, tmp_path):
    optimize(strange, "-o", tmp_path / "out")
    before, after = (read_message(folder / "m.pdmodel") for folder in (strange, tmp_path / "out"))
    assert after.blocks[0].ops[-1] == before.blocks[0].ops[-1]
    assert after.SerializeToString().endswith(UNKNOWN_FIELD)


def test_model_with_no_weights_at_all(tmp_path):
    model = save("feed x: float32[-1,4]\ny = tanh(x)\nfetch y", tmp_path / "model")[0]
    assert "model.pdiparams" in assert_round_trip(model.parent, tmp_path / "out")


def test_side_files(tmp_path):
    assert "inference.yml" in assert_round_trip(CONVNET, tmp_path)


@pytest.mark.skipif(not MODELS, reason="GRAPHOPT_TEST_MODELS names no folder of models")
@pytest.mark.parametrize("model", published() if MODELS else [None], ids=lambda path: path and path.name)
def test_published_models(model, tmp_path):
    if model.name in NOT_PROGRAMS:
        assert NOT_PROGRAMS[model.name] in optimize(model, "--dry-run", status=2).err
        return
    assert_round_trip(model, tmp_path / "same")
    run("diff", model, tmp_path / "same")
    for target in ("cpu", "portable"):
        optimize(model, "-o", f"{tmp_path / target}/", "--target", target)


def test_wire_types_name_attributes_that_the_op_has():
    for type, kinds in ATTRIBUTE_KINDS.items():
        assert set(kinds) <= set(ops.get(type).attrs), type
