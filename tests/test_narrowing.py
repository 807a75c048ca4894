import pytest

ENCODER = """
    feed x: float32[-1,{length},256]
    feed mask: float32[-1,1,{mask_rows},{length}]
    weight w: float32[256,256]
    weight u: float32[256,256]
    weight b: float32[256]
    {extra}
    p = matmul_v2(x, w)
    heads = reshape2(p) {{shape=[0, {rows}, 2, 128]}}
    q = transpose2(heads) {{axis=[0, 2, 1, 3]}}
    parts = reshape2(x) {{shape=[0, 0, 2, 128]}}
    k = transpose2(parts) {{axis=[0, 2, 1, 3]}}
    scores = matmul_v2(q, k) {{trans_y=True}}
    small = scale(scores) {{scale=0.01}}
    masked = elementwise_add(small, mask)
    shares = softmax(masked) {{axis={softmax_axis}}}
    mixed = matmul_v2(shares, k)
    back = transpose2(mixed) {{axis=[0, 2, 1, 3]}}
    joined = reshape2(back) {{shape=[0, 0, 256]}}
    o = matmul_v2(joined, u)
    biased = elementwise_add(o, b)
    total = elementwise_add(x, biased)
    h = layer_norm(total) {{begin_norm_axis=2}}
    y = {cut}
    fetch {fetch}
"""
FIRST = "slice(h) {axes=[1], starts=[0], ends=[1], decrease_axis=[1], infer_flags=[1]}"


def optimized_encoder(check, on_paddle=True, **changes):
    usual = {"length": 48, "rows": 0, "mask_rows": 1, "softmax_axis": -1, "cut": FIRST, "fetch": "y", "extra": ""}
    parts = usual | changes
    shapes = {"x": (-1, parts["length"], 256), "mask": (-1, 1, parts["mask_rows"], parts["length"])}
    return check(ENCODER.format(**parts), input_shapes=shapes, on_paddle=on_paddle)


def rows_of_products(result):
    return [op.output("Out").type.dims[-2] for op in result.graph.ops() if op.type == "matmul_v2"]


@pytest.mark.parametrize(
    ("changes", "rows"),
    [
        ({"length": -1}, 1),
        ({"rows": 48, "mask_rows": 48}, 1),
        ({"length": -1, "cut": "slice(h) {axes=[1], starts=[-1], ends=[2147483647], decrease_axis=[1]}"}, 1),
        ({"mask_rows": 48, "cut": "slice(h) {axes=[1], starts=[2], ends=[5], infer_flags=[1]}"}, 3),
        ({"extra": "weight index: int64[2] = [7, 1]", "cut": "gather(h, index) {axis=1}"}, 2),
    ],
)
def test_an_encoder_computes_only_the_tokens_that_are_read(check, changes, rows):
    assert rows_of_products(optimized_encoder(check, **changes)) == [rows] * 4


def test_a_cut_stops_where_rows_mix(check):
    assert rows_of_products(optimized_encoder(check, softmax_axis=2)) == [48, 48, 1, 1]


@pytest.mark.parametrize(
    "changes",
    [
        {"fetch": "y, h"},
        {"length": 4},
        {"cut": "slice(h) {axes=[1], starts=[1], ends=[48], infer_flags=[1]}"},
        {"cut": "slice(h) {axes=[2], starts=[0], ends=[1], infer_flags=[1]}"},
    ],
)
def test_a_cut_stays_where_it_would_save_little(check, changes):
    result = optimized_encoder(check, on_paddle=False, **changes)
    assert rows_of_products(result) == [changes.get("length", 48)] * 4
