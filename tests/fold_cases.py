"""The edges on which each foldable kernel must equal Paddle's: ties, NaN, rounding, large integers, absent attributes.

The rows have the form of those in op_cases.py. Every input is a constant, and every result must fold. It must equal
Paddle's exactly, or to the last few bits in a row that is marked with ~. An attribute that a row leaves out takes
our default, which test_ops.py holds equal to Paddle's.
"""

# ruff: noqa: E501

WEIGHTS = {
    "odd": "float32[2,3] = ['nan', 'inf', '-inf', -0.0, 1e-30, 3e38]",
    "odd2": "float32[2,3] = [1, 'inf', 'inf', 0, 'nan', 3e38]",
    "ties": "float32[2,3] = [2.5, -1.5, 2.5, 0, 0, -0.5]",
    "near": "float32[2,3] = [2.5, -1.5000001, 0.1, 1e-9, 0, 0.5]",
    "small": "float32[2,3] = [1e-20, 0.1, 1, 3, 49, 80]",
    "big": "int64[2,3] = [9007199254740993, -7, 9007199254740993, 0, 16777217, -9007199254740995]",
    "big2": "int64[2,3] = [9007199254740992, -2, 3, 5, 16777216, -1]",
    "ones": "int64[2,3] = [1, 1, 1, -1, 3, 1]",
    "wide": "int32[3] = [2147483647, 16777217, 2147483647]",
    "halves": "float16[3] = [0.1, 65504, -1e-7]",
    "bytes": "int8[3] = [-128, 0, 127]",
    "rows": "int64[3] = [1, 0, 1]",
    "column": "int64[2,1] = [1, 0]",
    "flags": "bool[2,3] = [1, 0, 1, 1, 0, 0]",
    "flags2": "bool[2,3] = [1, 1, 0, 1, 0, 1]",
    "tenth": "float32[1] = [0.1]",
    "unit": "float32[1] = [1]",
    "start": "int64[1] = [9007199254740993]",
    "stop": "int64[1] = [9007199254740999]",
    "step": "int64[1] = [2]",
}

_ON_BOTH = """
    y = assign({0}); z = shape({0}); u = reshape({0}) {{shape=[-1]}}; v = reshape2({0}) {{shape=[0, 1, 3]}}
    y = unsqueeze({0}) {{axes=[0]}}; z = unsqueeze2({0}) {{axes=[-1]}}; u = squeeze(y); v = squeeze2(z)
    y = flatten({0}); z = flatten2({0}); u = flatten_contiguous_range({0})
    y = transpose({0}) {{axis=[1, 0]}}; z = transpose2({0}) {{axis=[1, 0]}}; u = flip({0}) {{axis=[1]}}; v = reverse({0}) {{axis=[0]}}
    y = concat([{0}, {0}]); z = stack([{0}, {0}]); [u, v] = split({0}) {{num=2}}
    [y, z] = unstack({0}) {{num=2}}; [u, v] = unbind({0})
    y = slice({0}) {{axes=[1], starts=[-9], ends=[2]}}
    y = gather({0}, rows); z = index_select({0}, rows); u = gather_nd({0}, column)
    y = expand({0}) {{expand_times=[1, 2]}}; z = expand_v2({0}) {{shape=[2, -1, 3]}}; u = expand_as_v2({0}) {{target_shape=[2, 2, 3]}}; v = tile({0}) {{repeat_times=[2]}}
    y = tril_triu({0}) {{lower=True}}; z = where(flags, {0}, {0}2); u = pad({0}) {{paddings=[0, 1, 1, 0]}}
    y = fill_any_like({0}); z = fill_constant_batch_size_like({0}) {{shape=[-1, 2]}}; u = fill_any_like({0}) {{value=-2.7}}
    2: y = fill_zeros_like({0})
    y = elementwise_add({0}, {0}2); z = elementwise_sub({0}, {0}2); u = elementwise_div({0}, {0}2); v = sum([{0}, {0}2])
    y = scale({0}); z = scale({0}) {{scale=-3.0, bias=1.0, bias_after_scale=False}}; u = abs({0})
    y = less_than({0}, {0}2); z = less_equal({0}, {0}2); u = greater_than({0}, {0}2); v = greater_equal({0}, {0}2)
    y = cast({0}) {{out_dtype=0}}; z = cast({0}) {{out_dtype=6}}; u = cast({0}) {{out_dtype=5}}
"""
FOLDED = _ON_BOTH.format("odd") + _ON_BOTH.format("big") + """
    y = lookup_table(column, odd); z = lookup_table_v2(rows, odd); u = one_hot_v2(rows) {depth=2}
    y = elementwise_mul(odd, odd2); z = elementwise_mul(big, ones); u = square(odd); v = square(ones)
    y = floor(odd); z = ceil(odd); u = floor(near); v = ceil(near)
    y = increment(start); z = increment(tenth)
    y = logical_and(flags, flags2); z = logical_or(flags, flags2); u = logical_xor(flags, flags2); v = logical_not(flags)
    y = fill_constant() {shape=[1]}; z = fill_constant() {shape=[1], dtype=3, value=9007199254740992.0, str_value='9007199254740993'}
    y = fill_constant() {shape=[1], dtype=6, value=0.1, str_value='0.1'}; z = fill_constant() {shape=[1], str_value='nan'}
    y = fill_constant() {shape=[1], dtype=3, value=16777216.0}; z = fill_constant() {shape=[1], dtype=2, value=-2.7, str_value='-2.7'}
    y = assign_value() {shape=[1], dtype=3, int64_values=[9007199254740993]}
    y = range(tenth, unit, tenth); z = range(start, stop, step)
    y = set_value(big, start) {axes=[1], starts=[1], ends=[2], steps=[1]}
    y = equal(ties, small); z = not_equal(ties, ties); u = equal(big, big2); v = not_equal(big, big2)
    y = elementwise_max(ties, near); z = elementwise_min(ties, near); u = elementwise_max(big, big2); v = elementwise_min(big, big2)
    y = elementwise_floordiv(start, step); z = elementwise_mod(big, big2); u = elementwise_mod(ties, tenth)
    y = clip(ties) {min=-0.5, max=0.1}; z = relu(ties); u = sign(near); v = clip(big) {min=-1e18, max=1e18}
    y = cumsum(big); z = cumsum(ties); u = arg_max(ties) {axis=1}; v = arg_min(ties) {axis=1}
    y = arg_max(big) {axis=1}; z = arg_min(big2) {axis=0}
    y = reduce_sum(big); z = reduce_sum(wide); u = reduce_prod(ones); v = reduce_sum(flags)
    y = reduce_max(big); z = reduce_min(ties); u = reduce_all(flags); v = reduce_any(flags)
    y = cast(ties) {out_dtype=2}; z = cast(big) {out_dtype=2}; u = cast(halves) {out_dtype=5}; v = cast(bytes) {out_dtype=5}
    ~ y = sqrt(small); z = rsqrt(small); u = reciprocal(small); v = log(small)
    ~ y = exp(small); z = sin(small); u = cos(small); v = tanh(small)
    ~ y = sigmoid(small); z = softmax(small); u = pow(ties); v = elementwise_pow(small, tenth)
    ~ y = mean(ties); z = reduce_mean(ties); u = pow(ties) {factor=3.0}
    ~ y = matmul(ties, small) {transpose_Y=True}; t = transpose2(small) {axis=[1, 0]}; z = matmul_v2(ties, t); u = mul(ties, t)
"""  # fmt: skip

# Here Paddle's result is not ours, or depends on its version or its kernel.
KEPT = [
    "y = arg_max(odd) {axis=1}",
    "y = reduce_max(odd)",
    "y = strided_slice(big) {axes=[1], starts=[2], ends=[-9], strides=[-2], infer_flags=[1]}",
    "y = equal(ties, near)",
    "y = elementwise_max(odd, odd2)",
    "y, z = top_k_v2(ties) {k=2}",
    "y = cast(near) {out_dtype=4}",
    "y = cast(odd) {out_dtype=2}",
    "y = elementwise_pow(ones, step)",
]
