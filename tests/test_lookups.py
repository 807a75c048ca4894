import numpy as np
import pytest
from harness import op_counts

from graphopt.formats.output import write_combined
from graphopt.ir import Tensor
from graphopt.runtime.paddle import PaddleFailure


def fields(count, ids, *steps, table=lambda index: "table"):
    """A program that joins `count` fields. In `steps`, `$` is the result of the step before."""
    lines = [f"feed ids{index}: {ids}" for index in range(count)]
    lines += [f"weight {name}: float32[5,3]" for name in dict.fromkeys(map(table, range(count)))]
    for index in range(count):
        name = f"ids{index}"
        for number, step in enumerate(steps):
            lines.append(f"v{index}_{number} = {step.replace('$', name).replace('TABLE', table(index))}")
            name = f"v{index}_{number}"
    parts = ", ".join(f"v{index}_{len(steps) - 1}" for index in range(count))
    return "\n".join([*lines, f"y = concat([{parts}]) {{axis=1}}", "fetch y"])


SEQUENCES = "int64[-1,1] lod=1"
PADDED = "lookup_table($, TABLE) {padding_idx=2, is_sparse=False}"


@pytest.mark.parametrize("pooling", ["SUM", "MAX", "SQRT"])
def test_pooled_fields_become_one(check, pooling):
    pool = f"sequence_pool($) {{pooltype='{pooling}', pad_value=0.5, is_test=True}}"
    counts = op_counts(check(fields(8, SEQUENCES, PADDED, pool)))
    assert counts["lookup_table"] == counts["sequence_pool"] == 1


@pytest.mark.parametrize(
    ("ids", "steps"),
    [
        ("int64[-1,1]", [PADDED]),
        ("int64[-1]", ["lookup_table_v2($, TABLE)"]),
        ("int64[-1,2]", ["lookup_table_v2($, TABLE) {padding_idx=1}"]),
        ("int64[-1,1]", ["lookup_table_v2($, TABLE)", "reshape2($) {shape=[-1, 3]}"]),
        ("int64[-1,2]", ["lookup_table_v2($, TABLE)", "flatten_contiguous_range($) {start_axis=1, stop_axis=2}"]),
    ],
)
def test_dense_fields_become_one(check, ids, steps):
    counts = op_counts(check(fields(8, ids, *steps)))
    assert counts["lookup_table"] + counts["lookup_table_v2"] == 1


def test_only_neighbours_in_one_table_merge(check):
    program = fields(11, "int64[-1,1]", PADDED, table=lambda index: "first" if index < 3 else "second")
    assert op_counts(check(program))["lookup_table"] == 4


@pytest.mark.parametrize(("ids", "step"), [("int64[-1,1]", PADDED), ("int32[-1]", "lookup_table_v2($, TABLE)")])
def test_fields_with_a_table_each_are_joined_and_still_refuse_a_wrong_id(check, paddles, tmp_path, ids, step):
    result = check(fields(8, ids, step, table=lambda index: f"table{index}"))
    assert op_counts(result)["lookup_table"] + op_counts(result)["lookup_table_v2"] == 1
    files, shape = write_combined(result.graph, tmp_path / "joined"), [1] * (1 + ids.count(","))

    def call(number):
        return {f"ids{index}": Tensor(np.full(shape, number * (index == 3), ids[:5])) for index in range(8)}

    for paddle in paddles:
        assert paddle.run(files, "default", [call(4)]).outputs
        for wrong in (5, -1):
            with pytest.raises(PaddleFailure, match=r"^raises"):
                paddle.run(files, "default", [call(wrong)])


def test_a_portable_model_keeps_its_pools(check):
    program = fields(8, SEQUENCES, PADDED, "sequence_pool($) {is_test=True}")
    assert op_counts(check(program, target="portable", on_paddle=False))["sequence_pool"] == 8


@pytest.mark.parametrize(("width", "columns"), [(8, range(8)), (12, range(2, 10)), (8, range(7, -1, -1))])
def test_columns_of_one_matrix_that_are_stacked_and_joined(check, width, columns):
    lines = [f"feed x: int64[-1,{width}]", "weight table: float32[5,3]"]
    for index in columns:
        cut = f"axes=[1], decrease_axis=[1], starts=[{index}], ends=[{index + 1}], infer_flags=[1]"
        lines += [f"c{index} = slice(x) {{{cut}}}", f"e{index} = lookup_table_v2(c{index}, table)"]
    parts = ", ".join(f"e{index}" for index in columns)
    lines += [f"s = stack([{parts}]) {{axis=1}}", f"c = concat([{parts}]) {{axis=1}}", "y = tanh(s)", "z = tanh(c)"]
    counts = op_counts(check("\n".join([*lines, "fetch y, z"])))
    assert counts["lookup_table_v2"] == 1
    assert counts["slice"] == (8 if columns.step < 0 else 1)
