"""The table that holds kernels and shape inference against Paddle.

A case is one line of statements in the text form, joined by `;`. Its results are named y, z, u and v, and all of
them are checked. It may open with marks:

    ~    some size depends on data, so inference need not find it
    2:   only Paddle 2 has the op
"""

# ruff: noqa: E501

# Each is fed, with random values. A letter is a size that changes from call to call.
FEEDS = {
    "x": "float32[B,T,4]",
    "x2": "float32[B,T,4]",
    "m": "float32[B,4]",
    "column": "float32[B,1,4]",
    "image": "float32[B,4,H,W]",
    "nhwc": "float32[B,H,W,4]",
    "volume": "float32[B,2,T,H,W]",
    "ndhwc": "float32[B,T,H,W,2]",
    "grid": "float32[B,T,3,2]",
    "grid3d": "float32[B,T,2,2,3]",
    "corners": "float32[B,40,4]",
    "scores": "float32[B,3,40]",
    "doubles": "float64[B,4]",
    "ints": "int64[B,T]",
    "ints32": "int32[B,T]",
    "ids": "int64[R,1] lod=1",
    "seq": "float32[R,4] lod=1",
    "gates3": "float32[R,12] lod=1",
    "gates4": "float32[R,16] lod=1",
    "steps": "float32[T,B,4]",
    "state": "float32[1,B,4]",
    "states": "float32[4,B,4]",
    "lengths": "int64[B]",
}
CALLS = [
    {"B": 2, "T": 5, "H": 7, "W": 10, "R": 7, "lengths": [5, 2]},
    {"B": 3, "T": 4, "H": 8, "W": 5, "R": 8, "lengths": [1, 4, 3]},
]

# A name such as w3x4 or w3x4_a is a random float32 weight of that shape.
WEIGHTS = {
    "zero": "int32[1] = [0]",
    "one": "int32[1] = [1]",
    "two": "int32[1] = [2]",
    "three": "int32[1] = [3]",
    "minus": "int32[1] = [-1]",
    "pair": "int32[2] = [3, 6]",
    "picks": "int64[3] = [1, 0, 1]",
    "points": "int64[2,2] = [1, 3, 0, 2]",
    "signed": "int64[4] = [-7, 7, -8, 9007199254740993]",
    "divisors": "int64[4] = [2, -2, 3, 1]",
    "borders": "int32[6] = [1, 0, 2, 1, 0, 1]",
    "half": "float32[1] = [0.5]",
    "factors": "float32[2] = [1.5, 2.5]",
    "triple": "int32[3] = [3, 6, 4]",
    "frames": "int32[2,2] = [60, 90, 32, 20]",
    "regions": "float32[3,4] = [1, 2, 9, 7, -6, -3, 4, 20, 3.2, 3.1, 3.4, 3.3]",
    "counts": "int32[2] = [2, 1]",
    "halves": "int32[2] = [12, 8]",
    "growth": "float32[4] = [0, 0, 3, 3]",
    "ties": "float32[6] = [0.5, 1.5, -2.5, 126.5, -200, 200]",
    "full": "float32[1] = [127]",
    "positive": "float32[4] = [0.5, 1, 2, 3]",
}

CASES = {
    "activation": """
        y = abs(x); z = sqrt(y); u = rsqrt(y); v = log(y)
        y = abs(signed); z = square(ints); u = abs(seq)
        y = ceil(x); z = floor(x); u = sign(x)
        y = cos(x); z = sin(x); u = erf(x); v = exp(x)
        y = elu(x); z = elu(x) {alpha=0.3}
        y = gelu(x); z = gelu(x) {approximate=True}; u = gelu(doubles)
        y = hard_sigmoid(x); z = hard_sigmoid(x) {slope=0.4, offset=0.1}
        y = scale(x) {scale=4.0}; z = hard_swish(y); u = relu6(y); v = mish(y)
        y = leaky_relu(x); z = leaky_relu(x) {alpha=1.5}
        y = reciprocal(x); z = relu(seq); u = sigmoid(seq); v = tanh(seq)
        y = silu(x); z = swish(x); u = square(x)
        y = softplus(x); z = softplus(x) {beta=2.0, threshold=1.0}
        y = softmax(seq); z = softmax(x) {axis=1}; u = log_softmax(x) {axis=0}
        y = scale(x) {scale=60.0}; z = log_softmax(y); u = softmax(y); v = sigmoid(y)
        y = prelu(x, w1); z = prelu(image, w4) {mode='channel'}; u = prelu(m, w1x4) {mode='element'}
        y = prelu(nhwc, w4) {mode='channel', data_format='NHWC'}
    """,
    "unary": """
        y = assign(seq); z = assign(pair)
        y = cast(x) {out_dtype=3}; z = cast(seq) {out_dtype=6}; u = cast(ints) {in_dtype=3, out_dtype=0}
        y = cast(pair) {in_dtype=2, out_dtype=3}; z = cast(pair) {in_dtype=2, out_dtype=5}
        y = scale(seq) {scale=2.0, bias=1.0}; z = scale(x) {scale=2.0, bias=1.0, bias_after_scale=False}
        y = scale(signed) {bias=2.0}; z = scale(pair) {scale=2.5, bias=-1.5}; u = scale(x, half)
        y = scale(pair) {scale=-2.0, bias=1.0, bias_after_scale=False}
        y = clip(seq) {min=-0.5, max=0.25}; z = clip(x, Min=half); u = clip(ints) {min=1.0, max=2.0}
        y = pow(x) {factor=3.0}; z = pow(positive, half)
        y = increment(two) {step=3.0}; z = increment(half)
        y = dropout(seq) {is_test=True, dropout_prob=0.25}
        y = dropout(x) {is_test=True, dropout_implementation='upscale_in_train'}
    """,
    "elementwise": """
        y = elementwise_add(x, x2); z = elementwise_add(seq, w4); u = elementwise_add(w4, seq)
        y = elementwise_add(image, w4) {axis=1}; z = elementwise_sub(w4, image) {axis=1}
        y = elementwise_mul(image, m) {axis=0}; z = elementwise_mul(column, x); u = elementwise_div(x, positive)
        y = elementwise_max(x, w4); z = elementwise_min(x, x2); u = elementwise_pow(positive, x)
        y = elementwise_div(signed, divisors); z = elementwise_mod(signed, divisors); u = elementwise_mod(x, positive)
        y = elementwise_floordiv(ints32, two); z = elementwise_pow(ints32, two); u = elementwise_add(signed, divisors)
        y = shape(x); z = elementwise_mul(y, two); u = elementwise_floordiv(z, three); v = elementwise_mod(z, three)
        y = shape(x); z = elementwise_sub(y, three); u = elementwise_max(z, one); v = elementwise_min(z, one)
        y = equal(ints32, two); z = not_equal(ints32, two); u = equal(x, x2); v = not_equal(seq, seq)
        y = less_than(ints32, two); z = less_equal(ints32, two); u = logical_xor(y, z); v = logical_not(u)
        y = greater_than(ints32, two); z = greater_equal(ints32, two); u = logical_and(y, z); v = logical_or(y, z)
        y = less_than(seq, w4); z = where(y, seq, seq); u = logical_not(y); v = logical_and(y, u)
        y = less_than(x, x2); z = where(y, x, x2)
        y = sum([x, x2, x]); z = sum([seq, seq]); u = sum(pair)
    """,
    "creation": """
        y = fill_constant() {shape=[2, 3], value=1.5}; z = fill_constant() {shape=[], dtype=0, value=1.0}
        y = fill_constant() {shape=[2], dtype=3, value=16777216.0, str_value='16777217'}
        y = fill_constant() {shape=[1], value=-1e39, str_value='-inf'}; z = fill_constant() {shape=[1], dtype=2, value=2.7}
        y = shape(x); z = fill_constant(y) {value=2.0}; u = fill_constant(ShapeTensorList=[two, three]) {shape=[-1, -1]}
        y = fill_constant(ValueTensor=three) {shape=[2], dtype=2}
        y = fill_constant_batch_size_like(x) {shape=[2, -1], input_dim_idx=1, output_dim_idx=1, value=3.0}
        y = fill_constant_batch_size_like(seq) {shape=[-1, 3], dtype=3}
        y = fill_any_like(seq) {value=2.5}; z = fill_any_like(x) {value=2.0, dtype=3}; u = fill_any_like(pair)
        2: y = fill_zeros_like(seq); z = fill_zeros_like(pair)
        y = assign_value() {shape=[2, 1], fp32_values=[1.5, 2.0]}; z = assign_value() {shape=[2], dtype=2, int32_values=[4, 5]}
        y = assign_value() {shape=[1], dtype=3, int64_values=[9007199254740993]}
        y = assign_value() {shape=[2], dtype=0, bool_values=[1, 0], values=[True, False]}; z = assign_value() {shape=[], fp32_values=[0.5], values=[0.5]}
        y = range(one, three, one); z = range(three, minus, minus); u = range(minus, three, three)
        y = shape(x); z = slice(y) {axes=[0], starts=[1], ends=[2]}; u = range(one, z, two)
        ~ y = scale(half) {scale=7.5}; z = range(half, y, half)
    """,
    "reshape": """
        y = reshape2(x) {shape=[0, -1, 2]}; z = reshape(x) {shape=[-1]}; u = reshape2(seq) {shape=[0, 2, 2]}
        y = reshape2(x, ShapeTensor=[minus, two]) {shape=[-1, -1]}; z = reshape2(pair) {shape=[2, 1]}
        y = shape(steps); z = reshape2(x, y) {shape=[-1, -1, 4]}; u = reshape2(seq) {shape=[-1, 2]}
        y = squeeze2(column) {axes=[1]}; z = squeeze2(column) {axes=[-2, 2]}; u = squeeze2(w1x4x1); v = squeeze2(one)
        ~ y = squeeze2(x) {axes=[0]}
        y = reduce_sum(x) {dim=[1], keep_dim=True}; z = squeeze(y) {axes=[1]}; u = unsqueeze(z) {axes=[0]}
        y = unsqueeze2(x) {axes=[0, -1]}; z = unsqueeze2(x) {axes=[2, 0]}; u = unsqueeze2(seq, one); v = unsqueeze2(seq) {axes=[1]}
        y = flatten2(image) {axis=2}; z = flatten2(x) {axis=0}; u = flatten(x); v = flatten2(seq)
        y = flatten_contiguous_range(image) {start_axis=1, stop_axis=-2}; z = flatten_contiguous_range(seq)
    """,
    "permute": """
        y = transpose2(image) {axis=[0, 2, 3, 1]}; z = transpose(x) {axis=[2, 0, 1]}; u = transpose2(points) {axis=[1, 0]}
        y = flip(x) {axis=[0, -1]}; z = reverse(x) {axis=[1]}; u = flip(pair) {axis=[0]}
        y = shuffle_channel(image) {group=2}; z = channel_shuffle(w2x6x2x3) {groups=2}; u = channel_shuffle(w2x2x3x6) {groups=3, data_format='NHWC'}
        y = roll(x) {shifts=[1, -6], axis=[1, -1]}; z = roll(seq) {shifts=[3]}; u = roll(ints, picks) {axis=[0, 1, 1]}
        y = pixel_shuffle(w2x8x2x3) {upscale_factor=2}; z = pixel_shuffle(image) {upscale_factor=2}
        y = pixel_shuffle(w2x2x3x8) {upscale_factor=2, data_format='NHWC'}
    """,
    "slicing": """
        y = slice(x) {axes=[1, 2], starts=[1, -3], ends=[100, -1]}; z = slice(x) {axes=[1], starts=[-9], ends=[2147483647]}
        y = slice(x) {axes=[1], starts=[1], ends=[2], decrease_axis=[1]}; z = slice(x) {axes=[1], starts=[-2], ends=[5]}
        y = slice(x, StartsTensorList=minus, EndsTensorList=zero) {axes=[1], starts=[-1], ends=[-1], infer_flags=[-1], decrease_axis=[1]}
        y = slice(x, one, three) {axes=[1], starts=[-1], ends=[-1], infer_flags=[-1]}
        y = shape(image); z = slice(y) {axes=[0], starts=[2], ends=[3], decrease_axis=[0]}; u = slice(y) {axes=[0], starts=[1], ends=[3]}
        y = shape(m); z = slice(y) {axes=[0], starts=[0], ends=[1]}; u = slice(x, EndsTensorList=z) {axes=[1], starts=[1], ends=[-1], infer_flags=[-1]}
        y = slice(seq) {axes=[1], starts=[0], ends=[2]}; z = slice(seq) {axes=[0], starts=[0], ends=[2]}
        y = strided_slice(x) {axes=[1, 2], starts=[0, 3], ends=[9, 0], strides=[2, -2], infer_flags=[1, 1]}
        y = strided_slice(x, StridesTensorList=three) {axes=[1], starts=[1], ends=[9], strides=[-1], infer_flags=[-1]}
        y = set_value(x, m) {axes=[1], starts=[2], ends=[3], steps=[1], decrease_axes=[1]}
        y = set_value(x, w4, one, three) {axes=[1], steps=[1]}
        y = set_value(x) {axes=[2], starts=[0], ends=[4], steps=[2], fp32_values=[7.0], values=[7.0], shape=[1]}
    """,
    "joining": """
        y = concat([x, column, x2]) {axis=1}; z = concat([x, x2], minus); u = concat([seq, seq]); v = concat([seq, seq]) {axis=1}
        y = shape(x); z = concat([two, y]); u = stack([one, two]) {axis=1}
        y = stack([x, x2]) {axis=-1}; z = stack([seq, seq]) {axis=1}
        [y, z] = split(x) {axis=2, num=2}; [u, v] = split(x) {axis=1, sections=[-1, 1]}
        [y, z] = split(seq, one, [three, one]) {sections=[-1, -1]}; [u, v] = split(pair) {num=2}
        [y, z, u, v] = unstack(x) {axis=-1, num=4}
        [y, z, u, v] = unbind(seq) {axis=1}
    """,
    "indexing": """
        y = gather(x, picks); z = gather(x, picks) {axis=2}; u = gather(x, picks, one); v = gather(pair, picks)
        y = squeeze2(one); z = gather(x, y) {axis=1}; u = gather(w5x3, ids)
        y = index_select(x, picks) {dim=-1}; z = gather_nd(x, points); u = gather_nd(m, points)
        y = lookup_table(ids, w5x3); z = lookup_table(ids, w5x3) {padding_idx=2}
        y = lookup_table_v2(ints, w5x3) {padding_idx=0}; z = lookup_table_v2(ids, w5x3)
        y = one_hot_v2(ints) {depth=5}; z = one_hot_v2(picks, three); u = one_hot_v2(ids) {depth=6}
        y = tril_triu(x) {lower=True}; z = tril_triu(x) {diagonal=1}; u = tril_triu(points) {diagonal=-1, lower=True}
    """,
    "tiling": """
        y = expand_v2(column) {shape=[2, -1, 3, 4]}; z = expand_v2(w1, pair); u = expand_v2(w4x1, expand_shapes_tensor=[minus, two]) {shape=[-1, -1]}
        y = shape(x); z = expand_v2(column, y)
        y = expand_as_v2(column, x) {target_shape=[-1, -1, 4]}; z = expand_as_v2(w4) {target_shape=[2, 4]}
        y = tile(x) {repeat_times=[2, 1]}; z = tile(w4, pair); u = tile(m, repeat_times_tensor=[two, one]) {repeat_times=[-1, -1]}
        y = tile(seq) {repeat_times=[1, 2]}; z = tile(seq) {repeat_times=[2, 1]}; u = unsqueeze2(seq) {axes=[0]}
        y = expand(m) {expand_times=[2, 3]}
    """,
    "padding": """
        y = pad(x) {paddings=[0, 1, 2, 0, 1, 1], pad_value=3.0}
        y = pad3d(volume) {paddings=[1, 0, 2, 1, 0, 3], value=2.0}; z = pad3d(volume, borders) {mode='reflect'}
        y = pad3d(volume, borders) {mode='circular'}; z = pad3d(volume, borders) {mode='replicate', data_format='NDHWC'}
    """,
    "reduce": """
        y = reduce_sum(x) {dim=[0, -1]}; z = reduce_sum(x) {reduce_all=True}; u = reduce_sum(x) {dim=[], keep_dim=True}
        y = reduce_sum(ints32) {dim=[1]}; z = reduce_sum(ints32) {in_dtype=2, out_dtype=5}; u = reduce_sum(signed)
        y = reduce_mean(image) {dim=[2, 3], keep_dim=True}; z = reduce_max(x) {dim=[1]}; u = reduce_min(ints); v = reduce_prod(pair)
        y = less_than(x, x2); z = reduce_all(y) {dim=[2]}; u = reduce_any(y) {dim=[2]}; v = mean(x)
        y = reduce_sum(seq) {dim=[1]}; z = reduce_mean(seq) {dim=[1], keep_dim=True}; u = arg_max(seq) {axis=1}
        y = arg_max(x) {axis=-1}; z = arg_min(x) {axis=1, keepdims=True, dtype=2}; u = arg_max(x) {flatten=True}
        y = cumsum(x) {axis=1}; z = cumsum(ints32) {flatten=True}; u = cumsum(x) {exclusive=True, reverse=True}; v = cumsum(pair)
        one = slice(pair) {axes=[0], starts=[0], ends=[1]}; y = cumsum(one) {exclusive=True}
        y = p_norm(image) {axis=1, keepdim=True}; z = p_norm(x) {porder=1.0}; u = p_norm(seq) {porder=2.5}; v = p_norm(x) {porder=0.0, axis=0}
        y = p_norm(x) {asvector=True}; z = p_norm(x) {asvector=True, keepdim=True}; u = p_norm(x) {porder=1e999}; v = p_norm(w4) {porder=-1e999}
        y, z = top_k_v2(seq) {k=2}; u, v = top_k_v2(x, three) {axis=1, largest=False}
    """,
    "matmul": """
        y = matmul_v2(x, w4x3); z = matmul_v2(x, x2) {trans_y=True}; u = matmul_v2(x, x2) {trans_x=True}
        y = matmul_v2(x, w4); z = matmul_v2(w4, w2x4x3); u = matmul_v2(w4, w4); v = matmul_v2(x, w2x1x4x3)
        y = matmul(x, w3x4) {transpose_Y=True, alpha=0.5}; z = matmul(m, m) {transpose_X=True}; u = matmul(seq, w4x3)
        y = matmul(x, w4); z = matmul(w4, w4); u = matmul(w4, w4x3)
        y = bmm(w2x3x4, w2x4x5)
        y = addmm(w3, m, w4x3); z = addmm(w1x3, m, w4x3) {Alpha=0.5, Beta=2.0}
        y = mul(seq, w4x3); z = mul(x, w4x3x2) {x_num_col_dims=2}; u = mul(w2x3x4, w3x4x2) {y_num_col_dims=2}
        y = fc(seq, w4x3, w3); z = fc(x, w4x3, w1x3) {in_num_col_dims=2, activation_type='relu'}; u = fc(w2x3x4, w12x2)
        y = fc(m, w8x7, w3) {padding_weights=True}
    """,
    "conv": """
        y = conv2d(image, w3x4x1x1); z = conv2d(image, w3x4x3x2) {strides=[2, 1], paddings=[1, 2]}
        y = conv2d(image, w6x2x3x3) {groups=2, dilations=[2, 1], paddings=[0, 1, 2, 0]}; z = conv2d(image, w3x4x1x1) {strides=[2, 2]}
        y = conv2d(image, w3x4x4x3) {padding_algorithm='SAME', strides=[2, 3], dilations=[2, 2]}
        y = conv2d(nhwc, w3x4x3x3) {padding_algorithm='VALID', paddings=[1, 1], data_format='NHWC'}
        y = conv2d(image, w3x4x8x2) {strides=[2, 2]}
        y = depthwise_conv2d(image, w4x1x3x3) {groups=4, paddings=[1, 1], strides=[2, 1]}; z = depthwise_conv2d(image, w8x1x3x3) {groups=4}
        y = conv2d_transpose(image, w4x3x2x2) {strides=[2, 2]}; z = conv2d_transpose(image, w4x3x3x3) {groups=2, dilations=[2, 1], paddings=[1, 0, 2, 1]}
        y = conv2d_transpose(image, w4x3x3x3) {strides=[2, 3], paddings=[1, 1], output_padding=[1, 2]}
        y = conv2d_transpose(w1x4x3x3, w4x3x3x3) {strides=[2, 2], output_size=[8, 7]}
        y = conv2d_transpose(nhwc, w4x3x3x3) {strides=[2, 2], padding_algorithm='SAME', data_format='NHWC'}
        y = depthwise_conv2d_transpose(image, w4x1x3x3) {groups=4, strides=[2, 2]}
        y = conv3d(volume, w3x2x3x2x1) {strides=[2, 1, 2], paddings=[1, 0, 2]}; z = conv3d(volume, w2x1x2x2x2) {groups=2, dilations=[2, 1, 2], paddings=[0, 1, 2, 0, 1, 1]}
        y = conv3d(ndhwc, w3x2x3x3x3) {padding_algorithm='SAME', strides=[2, 2, 1], data_format='NDHWC'}
        y = conv3d_transpose(volume, w2x3x2x3x2) {strides=[2, 2, 1], paddings=[0, 1, 0], output_padding=[1, 0, 0]}; z = conv3d_transpose(ndhwc, w2x3x2x2x2) {groups=2, dilations=[1, 2, 1], data_format='NHWC'}
    """,
    "pool": """
        y = pool3d(volume) {ksize=[3, 2, 2], strides=[2, 2, 1], paddings=[1, 0, 1]}; z = pool3d(ndhwc) {ksize=[2, 2, 2], strides=[2, 2, 2], ceil_mode=True, data_format='NDHWC'}
        y = pool3d(volume) {pooling_type='avg', ksize=[3, 3, 3], strides=[2, 2, 2], paddings=[1, 1, 1]}; z = pool3d(volume) {pooling_type='avg', ksize=[3, 3, 3], strides=[2, 2, 2], paddings=[1, 1, 1], ceil_mode=True, exclusive=False}
        y = pool3d(volume) {pooling_type='avg', adaptive=True, ksize=[2, 3, 1]}; z = pool3d(volume) {global_pooling=True}
        y = pool2d(image) {ksize=[3, 2], strides=[2, 2], paddings=[1, 0]}; z = pool2d(image) {ksize=[2, 2], strides=[2, 2], ceil_mode=True}
        y = pool2d(image) {pooling_type='avg', ksize=[3, 3], strides=[2, 2], paddings=[1, 1], ceil_mode=True}
        y = pool2d(image) {pooling_type='avg', ksize=[3, 3], strides=[2, 2], paddings=[1, 1], ceil_mode=True, exclusive=False}
        y = pool2d(image) {pooling_type='avg', ksize=[3, 3], paddings=[0, 2, 1, 0], exclusive=False}
        y = pool2d(nhwc) {pooling_type='avg', ksize=[3, 2], strides=[2, 2], padding_algorithm='SAME', data_format='NHWC'}
        y = pool2d(image) {pooling_type='avg', ksize=[8, 2], strides=[3, 2]}
        y = pool2d(image) {global_pooling=True, paddings=[1, 1]}; z = pool2d(image) {pooling_type='avg', ksize=[-1, -1], global_pooling=True}
        y = pool2d(nhwc) {pooling_type='avg', adaptive=True, ksize=[3, 4], data_format='NHWC'}; z = pool2d(image) {pooling_type='avg', adaptive=True, ksize=[3, 1]}
        y = pool2d(image) {pooling_type='avg', adaptive=True, global_pooling=True}
    """,
    "interpolate": """
        y = nearest_interp(image) {interp_method='nearest', scale=2.0}; z = nearest_interp(image) {interp_method='nearest', scale=3.0, align_corners=False}; u = nearest_interp(image, pair) {interp_method='nearest'}; v = nearest_interp(image, pair)
        y = nearest_interp_v2(image) {interp_method='nearest', scale=[1.5, 0.5], align_corners=False}; z = nearest_interp_v2(image) {interp_method='nearest', out_h=11, out_w=3}
        y = nearest_interp_v2(nhwc, SizeTensor=[three, two]) {interp_method='nearest', align_corners=False, data_layout='NHWC'}
        ~ y = nearest_interp_v2(image, Scale=factors) {interp_method='nearest', align_corners=False}; z = bilinear_interp_v2(image) {scale=[1.3, 1.7], align_corners=False}
        y = bilinear_interp(image, pair); z = bilinear_interp(image) {scale=2.0, align_corners=False, align_mode=0}
        y = bilinear_interp_v2(image) {scale=[1.5, 2.0], align_corners=False, align_mode=0}
        y = bilinear_interp_v2(image) {out_h=1, out_w=13, align_corners=False}; z = bilinear_interp_v2(image) {out_h=1, out_w=1, align_corners=False, align_mode=0}
        y = shape(nhwc); z = slice(y) {axes=[0], starts=[0], ends=[2]}; u = bilinear_interp_v2(image, z)
        y = nearest_interp_v2(volume) {interp_method='nearest', scale=[2.0, 1.5, 0.5], align_corners=False}; z = nearest_interp_v2(ndhwc, triple) {interp_method='nearest', data_layout='NDHWC'}
        y = linear_interp_v2(x) {interp_method='linear', scale=[1.5], align_corners=False, align_mode=0}; z = linear_interp_v2(x, three) {interp_method='linear', data_layout='NHWC'}; u = linear_interp_v2(x) {interp_method='linear', out_w=7, align_corners=False}
        y = trilinear_interp_v2(volume) {interp_method='trilinear', scale=[1.5, 2.0, 0.5], align_corners=False, align_mode=0}; z = trilinear_interp_v2(ndhwc) {interp_method='trilinear', out_d=3, out_h=9, out_w=1, data_layout='NHWC'}
        y = bicubic_interp_v2(image) {interp_method='bicubic', scale=[1.5, 0.5], align_corners=False}; z = bicubic_interp_v2(nhwc, pair) {interp_method='bicubic', data_layout='NHWC'}; u = bicubic_interp_v2(image) {interp_method='bicubic', out_h=1, out_w=9, align_corners=False}
    """,
    "sampling": """
        y = grid_sampler(image, grid); z = grid_sampler(image, grid) {align_corners=False}; u = grid_sampler(image, grid) {mode='nearest'}
        y = grid_sampler(image, grid) {padding_mode='border', align_corners=False}; z = grid_sampler(image, grid) {padding_mode='reflection'}; u = grid_sampler(image, grid) {padding_mode='reflection', align_corners=False}
        y = grid_sampler(volume, grid3d); z = grid_sampler(volume, grid3d) {padding_mode='border', align_corners=False}
        y = roi_align(w2x3x8x9, regions, counts) {pooled_height=2, pooled_width=3}; z = roi_align(w2x3x4x5, regions, counts) {pooled_height=3, spatial_scale=0.5, sampling_ratio=2, aligned=True}
        y = scale(seq) {scale=3.0}; z = roi_align(image, y) {pooled_width=2}
        y = deformable_conv(w2x4x5x6, w2x24x3x5, w6x2x3x2, w2x12x3x5) {groups=2, deformable_groups=2, strides=[2, 1], paddings=[1, 0]}
        y = deformable_conv_v1(w2x4x5x6, w2x8x3x7, w3x4x2x2) {dilations=[2, 1], paddings=[0, 1]}
    """,
    "boxes": """
        y, z = prior_box(w1x2x3x4, image) {min_sizes=[2.0, 4.0], max_sizes=[3.0, 6.0], aspect_ratios=[1.0, 2.0, 0.5], variances=[0.1, 0.1, 0.2, 0.2]}
        y, z = prior_box(image, w1x1x9x7) {min_sizes=[2.0], max_sizes=[5.0], aspect_ratios=[3.0], variances=[0.1, 0.1, 0.2, 0.2], flip=False, clip=False, step_w=2.0, step_h=3.0, offset=0.25, min_max_aspect_ratios_order=True}
        y = box_coder(regions, w3x4, seq); z = box_coder(regions, TargetBox=m) {box_normalized=False, variance=[0.1, 0.1, 0.2, 0.2]}
        y = box_coder(w40x4, w40x4_a, corners) {code_type='decode_center_size'}; z = box_coder(m, TargetBox=x) {code_type='decode_center_size', axis=1, box_normalized=False}
        y, z = yolo_box(w2x14x3x4, frames) {anchors=[10, 13, 90, 70], class_num=2, conf_thresh=0.5}
        y, z = yolo_box(w2x16x3x4, frames) {anchors=[10, 13, 16, 30], class_num=2, clip_bbox=False, scale_x_y=1.2, iou_aware=True, iou_aware_factor=0.4, downsample_ratio=8}
    """,
    "suppression": """
        ~ y = elementwise_add(w40x4, growth); z = nms(y) {iou_threshold=0.4}; u = nms(w40x4) {iou_threshold=0.1}
        ~ y = elementwise_add(corners, growth); z = multiclass_nms(y, scores) {nms_top_k=20, keep_top_k=9}; u = multiclass_nms(y, scores) {score_threshold=9.0}
        ~ b1 = elementwise_add(corners, growth); y, z, u = multiclass_nms3(b1, scores) {background_label=-1, normalized=False, nms_threshold=0.7, nms_eta=0.9}
        ~ y, z, u = multiclass_nms3(corners, scores) {keep_top_k=30, score_threshold=0.5}
        ~ y, z, u = multiclass_nms3(corners, scores) {score_threshold=9.0}
        ~ b2 = elementwise_add(w20x3x4, growth); y, z, u = multiclass_nms3(b2, w20x3, halves) {keep_top_k=4, nms_threshold=0.5}
        ~ b3 = elementwise_add(corners, growth); y, z, u = matrix_nms(b3, scores) {nms_top_k=20, keep_top_k=15, post_threshold=0.3}
        ~ b4 = elementwise_add(corners, growth); y, z, u = matrix_nms(b4, scores) {use_gaussian=True, normalized=False, background_label=-1, post_threshold=0.5}
    """,
    "quantization": """
        y, z = fake_quantize_abs_max(seq); u, v = fake_quantize_dequantize_abs_max(x) {bit_length=4}
        y, z = fake_channel_wise_quantize_abs_max(w3x4x2x2); u, v = fake_channel_wise_quantize_dequantize_abs_max(w3x4) {quant_axis=1}
        y = fake_quantize_moving_average_abs_max(ties, full) {is_test=True}; z = fake_quantize_dequantize_moving_average_abs_max(seq, half) {is_test=True}
        y = fake_quantize_range_abs_max(x, half) {is_test=True}; z = moving_average_abs_max_scale(x) {is_test=True}
        y = fake_dequantize_max_abs(seq, half) {max_range=100.0}; z = fake_channel_wise_dequantize_max_abs(w4x3, positive)
        y = fake_channel_wise_dequantize_max_abs(image, [positive, half]) {quant_bits=[8, 4]}
        y = quantize_linear(ties, full, zero) {quant_axis=-1}; z = quantize_linear(image, positive, zero) {quant_axis=1, round_type=1}; u = quantize_linear(x, half, zero) {quant_axis=-1, only_observer=True}
        y = dequantize_linear(x, half, zero) {quant_axis=-1}; z = dequantize_linear(w4x3, positive, zero); u = dequantize_linear(w4x3, positive, zero) {only_observer=True}
    """,
    "norm": """
        y = batch_norm(image, w4, w4_a, w4_b, positive) {is_test=True, epsilon=0.001}
        y = batch_norm(nhwc, w4, w4_a, w4_b, positive) {use_global_stats=True, data_layout='NHWC'}
        y = batch_norm(seq, w4, w4, w4, positive) {is_test=True}
        y = layer_norm(x, w4, positive) {begin_norm_axis=2}; z = layer_norm(image) {epsilon=0.001}; u = layer_norm(seq, Bias=w4)
        y = group_norm(image, w4, positive) {groups=2}; z = group_norm(nhwc, w4, positive) {groups=2, data_layout='NHWC'}
        y = instance_norm(image, w4, positive); z = instance_norm(x)
        y = affine_channel(image, w4, positive) {data_layout='NCHW'}; v = affine_channel(nhwc, w4, positive); z = affine_channel(nhwc, w4, positive) {data_layout='NHWC'}; u = affine_channel(seq, w4, w4)
    """,
    "sequence": """
        y = sequence_pool(seq); z = sequence_pool(seq) {pooltype='SUM'}; u = sequence_pool(seq) {pooltype='SQRT'}
        y = sequence_pool(seq) {pooltype='MAX'}; z = sequence_pool(seq) {pooltype='FIRST'}; u = sequence_pool(seq) {pooltype='LAST'}
        y = lod_reset(w5x3) {target_lod=[0, 2, 2, 5]}; z = sequence_pool(y) {pad_value=7.0}
        y = lod_reset(gates3, seq) {target_lod=[0]}; z = range(zero, three, one); u = lod_reset(w2x3, z) {target_lod=[0]}
        y = sequence_mask(lengths) {maxlen=6, out_dtype=5}; z = sequence_mask(ints, three)
        ~ y = sequence_mask(lengths)
        y = im2sequence(image) {kernels=[2, 3], strides=[2, 1], paddings=[1, 0, 0, 2]}
    """,
    "recurrent": """
        y, z = lstm(gates4, w4x16, w1x28); u, v = lstm(gates4, w4x16, w1x16, m, m) {use_peepholes=False, is_reverse=True}
        y, z = lstm(gates4, w4x16, w1x28) {candidate_activation='relu', cell_activation='identity'}
        y, z = lstm(gates4, w4x16, w1x28) {gate_activation='tanh', cell_activation='sigmoid'}
        y, z = fusion_lstm(gates3, w12x16, w4x16, w1x28, m, m); u, v = fusion_lstm(gates3, w12x16, w4x16, w1x16) {use_peepholes=False, is_reverse=True}
        y, z = fusion_lstm(gates3, w12x16, w4x16, w1x28) {candidate_activation='relu', cell_activation='identity'}
        y, z = fused_embedding_fc_lstm(ids, w5x16, w4x16, w1x28, m, m) {is_reverse=True}
        y, z = fused_embedding_fc_lstm(ids, w5x16, w4x16, w1x16) {use_peepholes=False, candidate_activation='relu'}
        y = gru(gates3, w4x12, w1x12); z = gru(gates3, w4x12, H0=m) {is_reverse=True, origin_mode=True, activation='relu'}
        y = fusion_gru(gates4, w16x12, w4x12, w1x12, m) {is_reverse=True}
    """,
    "rnn": """
        y, [z, u] = rnn(steps, [state, state], [w16x4, w16x4_h, w16, w16_h]) {mode='LSTM', input_size=4, hidden_size=4, is_test=True}
        y, z = rnn(steps, state, [w12x4, w12x4_h, w12, w12_h], lengths) {mode='GRU', input_size=4, hidden_size=4, is_test=True}
        y, z = rnn(steps, state, [w4x4, w4x4_h, w4, w4_h]) {mode='RNN_RELU', input_size=4, hidden_size=4, is_test=True}
        y, z = rnn(steps, states, [w4x4, w4x4_a, w4x4_b, w4x4_c, w4x8, w4x4_d, w4x8_a, w4x4_e, w4, w4_a, w4_b, w4_c, w4_d, w4_e, w4_f, w4_g], lengths) {input_size=4, hidden_size=4, num_layers=2, is_bidirec=True, is_test=True}
    """,
    "decoding": """
        y = crf_decoding(seq, w6x4); z = crf_decoding(x, w6x4, Length=lengths)
        ~ y, z = viterbi_decode(x, w4x4, lengths); u, v = viterbi_decode(x, w4x4, lengths) {include_bos_eos_tag=False}
    """,
    "loss": """
        y = softmax(seq); z = cross_entropy(y, ids) {ignore_index=1}; u = cross_entropy(y, y) {soft_label=True}
        y, z = softmax_with_cross_entropy(seq, ids) {ignore_index=1}; u, v = softmax_with_cross_entropy(x, x2) {soft_label=True, axis=1}
        y = sigmoid(w3x1); z = log_loss(y, w3x1_a)
    """,
}

# Whole programs, for what one line cannot say. They are marked and checked in the same way.
PROGRAMS = {
    "while": """~
        var list: float32[-1,4] array
        var copy: float32[-1,4] array
        i = fill_constant() {shape=[1], dtype=3}
        n = fill_constant() {shape=[1], dtype=3, value=3.0}
        list = write_to_array(m, i)
        more = less_than(i, n)
        while(Condition=more):
          last = read_from_array(list, i)
          next = tanh(last)
          i = increment(i)
          list = write_to_array(next, i)
          more = less_than(i, n)
        copy = assign(list)
        y = lod_array_length(copy)
        z = tensor_array_to_tensor(list) {axis=1, use_stack=True}
        u = tensor_array_to_tensor(list) {axis=1}
    """,
    "conditional_block": """
        var a: float32[-1,4]
        var b: float32[-1,4]
        sizes = shape(m)
        batch = slice(sizes) {axes=[0], starts=[0], ends=[1]}
        small = less_than(batch, three)
        large = logical_not(small)
        conditional_block(Cond=small) {is_scalar_condition=True}:
          a = relu(m)
        conditional_block(Cond=large) {is_scalar_condition=True}:
          b = tanh(m)
        choice = cast(large) {in_dtype=0, out_dtype=2}
        y = select_input([a, b], choice)
    """,
}
