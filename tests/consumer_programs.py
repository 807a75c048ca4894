"""Programs that some converter refuses or misreads as they stand. Each consumer must run what its target writes."""

from recurrent_programs import LSTM, changed, loop, rnn_op, unrolled

IMAGE = "feed x: float32[-1,4,-1,-1]\nweight w: float32[8,4,1,1]\nc = conv2d(x, w)\n"
ROWS = "feed x: float32[-1,6]\nweight w: float32[6,8]\nc = matmul_v2(x, w)\n"
PER_CHANNEL = "weight g: float32[8]\nweight b: float32[8]\n"
_RESIZE = "align_corners=False, interp_method="
_SIZE = "s = shape(x)\nn = slice(s) {axes=[0], starts=[0], ends=[1], infer_flags=[1], decrease_axis=[0]}\n"


def gru_op(lengths=False):
    lstm = rnn_op(lengths=lengths, size=4).replace("[16", "[12")
    return changed(lstm, ("'LSTM'", "'GRU'"), ("[h, c]", "[h]"), ("[zeros, zeros]", "[zeros]"))


def _enlarged(attrs, type="conv2d_transpose", outputs=4):
    return IMAGE + f"weight t: float32[8,{outputs},3,3]\ny = {type}(c, t) {{strides=[2, 2], {attrs}}}"


_UNFETCHED = {
    "nearest": IMAGE + f"y = nearest_interp_v2(c) {{{_RESIZE}'nearest', scale=[2.0, 2.0]}}",
    "bilinear": IMAGE + f"y = bilinear_interp_v2(c) {{{_RESIZE}'bilinear', align_mode=0, scale=[2.0, 3.0]}}",
    "old nearest": IMAGE + f"y = nearest_interp(c) {{{_RESIZE}'nearest', scale=2.0}}",
    "channels last": "feed x: float32[-1,-1,-1,4]\nweight w: float32[8,4,1,1]\ny = conv2d(x, w) {data_format='NHWC'}",
    "any layout": IMAGE + "weight v: float32[8,8,3,3]\ny = conv2d(c, v) {data_format='AnyLayout'}",
    "strip after pointwise": IMAGE + "weight v: float32[8,8,1,3]\ny = conv2d(c, v) {paddings=[0, 1]}",
    "scaled activation": IMAGE + "a = hard_swish(c)\ny = scale(a) {scale=0.5, bias=0.25}",
    "uneven bins": IMAGE + "y = pool2d(c) {adaptive=True, pooling_type='avg', ksize=[3, 5]}",
    "one row of bins": IMAGE + "y = pool2d(c) {adaptive=True, pooling_type='avg', ksize=[1, 3]}",
    "output padding": _enlarged("paddings=[1, 1], output_padding=[1, 1]"),
    "output padding past the edge": _enlarged("paddings=[0, 2], output_padding=[1, 1]"),
    "depthwise transpose": _enlarged("groups=8", "depthwise_conv2d_transpose", 1),
    "pixel shuffle": IMAGE + "y = pixel_shuffle(c) {upscale_factor=2}",
    "group norm": IMAGE + PER_CHANNEL + "y = group_norm(c, Scale=g, Bias=b) {groups=2, epsilon=0.0005}",
    "instance norm": IMAGE + PER_CHANNEL + "y = instance_norm(c, Scale=g, Bias=b)",
    "prelu": IMAGE + PER_CHANNEL + "y = prelu(c, g) {mode='channel'}",
    "padded image": IMAGE + "a = unsqueeze2(c) {axes=[2]}\nb = pad3d(a) {paddings=[1, 0, 2, 3, 0, 0]}\n"
    "y = squeeze2(b) {axes=[2]}",
    "padded with a number": IMAGE + "a = unsqueeze2(c) {axes=[2]}\n"
    "b = pad3d(a) {paddings=[1, 1, 1, 1, 0, 0], value=1.5}\ny = squeeze2(b) {axes=[2]}",
    "flip": IMAGE + "y = flip(c) {axis=[2, -1]}",
    "activations": ROWS + "a = leaky_relu(c) {alpha=0.3}\nb = mish(a)\nd = silu(b)\ny = softplus(d) {beta=2.0}",
    "gelu by tanh": ROWS + "a = scale(c) {scale=4.0}\ny = gelu(a) {approximate=True}",
    "powers": ROWS + "a = square(c)\nb = exp(a)\nd = reciprocal(b)\ny = sum([a, b, d])",
    "log softmax": ROWS + "y = log_softmax(c) {axis=-1}",
    "abs of a sum": ROWS + "a = tanh(c)\nb = elementwise_add(a, c)\ny = abs(b)",
    "mul": "feed x: float32[-1,2,3]\nweight w: float32[6,4]\ny = mul(x, w)",
    "arg max": ROWS + "y = arg_max(c) {axis=-1}",
    "scalar size": ROWS + _SIZE + "k = fill_constant() {shape=[], dtype=2, value=2.0}\nt = elementwise_mul(n, k)\n"
    "four = fill_constant() {shape=[1], dtype=2, value=4.0}\ny = reshape2(c, ShapeTensor=[t, four]) {shape=[-1, 4]}",
    "scalar bound": ROWS + "weight k: float32[]\na = greater_than(c, k)\ny = cast(a) {in_dtype=0, out_dtype=5}",
    "fill like a batch": ROWS + "a = fill_constant_batch_size_like(x) {shape=[-1, 8], value=2.0}\ny = concat([a, c])",
}
PROGRAMS = {name: f"{text}\nfetch y" for name, text in _UNFETCHED.items()} | {
    "LSTM with lengths": rnn_op(lengths=True, size=4),
    "last hidden state": rnn_op(size=4, layers=2, fetch="y, h"),
    "LSTM loop": loop(LSTM),
    "unrolled LSTM": unrolled(LSTM),
    "last cell state": unrolled(LSTM, fetch="y, c3"),
}
