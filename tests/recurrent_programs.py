"""Builds recurrent programs in text form, for the tests of `lstm-fusion`."""

import tempfile
import textwrap
from pathlib import Path

from harness import missed, op_counts, save

import graphopt

TABLE = "fused_embedding_fc_lstm"
WEIGHTS = """
weight w: float32[3,16]
weight u: float32[4,16]
weight b: float32[16]
"""
ZEROS = "fill_constant_batch_size_like(x) {shape=[-1,4]}"
_ONE_STEP = "axes=[1], decrease_axis=[1]"
# One step from x$, h~ and c~ to h$ and c$, where $ stands for this step and ~ for the one before.
LSTM = """
xw$ = matmul_v2(x$, w)
hu$ = matmul_v2(h~, u)
sum$ = elementwise_add(xw$, hu$)
gates$ = elementwise_add(sum$, b)
[pi$, pf$, pg$, po$] = split(gates$) {axis=1, num=4}
i$ = sigmoid(pi$)
f$ = sigmoid(pf$)
g$ = tanh(pg$)
o$ = sigmoid(po$)
kept$ = elementwise_mul(f$, c~)
new$ = elementwise_mul(i$, g$)
c$ = elementwise_add(kept$, new$)
squashed$ = tanh(c$)
h$ = elementwise_mul(o$, squashed$)
"""
GRU = """
xw$ = matmul_v2(x$, w)
hu$ = matmul_v2(h~, u)
hb$ = elementwise_add(hu$, b)
[xr$, xz$, xn$, xe$] = split(xw$) {axis=1, num=4}
[hr$, hz$, hn$, he$] = split(hb$) {axis=1, num=4}
pr$ = elementwise_add(xr$, hr$)
pz$ = elementwise_add(xz$, hz$)
r$ = sigmoid(pr$)
z$ = sigmoid(pz$)
reset$ = elementwise_mul(r$, hn$)
pn$ = elementwise_add(xn$, reset$)
n$ = tanh(pn$)
change$ = elementwise_sub(n$, h~)
taken$ = elementwise_mul(z$, change$)
h$ = elementwise_add(h~, taken$)
c$ = assign(c~)
"""


def changed(text, *pairs):
    """`text` with each (old, new) replaced. A stale `old` fails the test."""
    for old, new in pairs:
        assert old in text, old
        text = text.replace(old, new)
    return text


def held_by(mask):
    """An LSTM whose state stays as it is where `mask`, which makes m$, gives 0."""
    cell = changed(LSTM, ("\nc$ =", "\nrc$ ="), ("tanh(c$)", "tanh(rc$)"), ("\nh$ =", "\nrh$ ="))
    blend = "d#$ = elementwise_sub(r#$, #~)\ne#$ = elementwise_mul(d#$, m$)\n#$ = elementwise_add(e#$, #~)\n"
    return f"{cell}{mask}\n{blend.replace('#', 'h')}{blend.replace('#', 'c')}"


def held_by_where(cell=LSTM):
    """A loop's cell whose state stays as it is past each row's length, even if the padding is not finite."""
    cell = changed(cell, ("\nc$ =", "\nrc$ ="), ("\nh$ =", "\nrh$ =")).replace("tanh(c$)", "tanh(rc$)")
    return f"""{cell}real = less_than(t, lengths)
column = unsqueeze2(real) {{axes=[1]}}
m = tile(column) {{repeat_times=[1,4]}}
h$ = where(m, rh$, h~)
c$ = where(m, rc$, c~)"""


def unrolled(cell=LSTM, steps=3, head="", initial=ZEROS, fetch="y"):
    lines = [f"feed x: float32[-1,{steps},3]", WEIGHTS, head, f"h0 = {initial}", f"c0 = {initial}"]
    for step in range(1, steps + 1):
        lines.append(f"x{step} = slice(x) {{{_ONE_STEP}, starts=[{step - 1}], ends=[{step}], infer_flags=[1]}}")
        lines.append(cell.replace("$", str(step)).replace("~", str(step - 1)))
    lines.append(f"y = stack([{', '.join(f'h{step}' for step in range(1, steps + 1))}]) {{axis=1}}")
    return "\n".join([*lines, f"fetch {fetch}"])


def loop(cell=LSTM, head="", initial=ZEROS, fetch="y"):
    body = f"""
next = scale(t) {{bias=1.0}}
x1 = slice(x, StartsTensorList=t, EndsTensorList=next) {{{_ONE_STEP}, starts=[-1], ends=[-1], infer_flags=[-1]}}
{cell.replace("$", "1").replace("~", "0")}
ys = write_to_array(h1, t)
h0 = assign(h1)
c0 = assign(c1)
t = assign(next)
more = less_than(t, count)
"""
    return f"""
feed x: float32[-1,-1,3]
{WEIGHTS}
var ys: float32[-1,4] array
{head}
h0 = {initial}
c0 = {initial}
dims = shape(x)
steps = slice(dims) {{axes=[0], starts=[1], ends=[2], infer_flags=[1]}}
count = cast(steps) {{in_dtype=2, out_dtype=3}}
t = fill_constant() {{shape=[1], dtype=3}}
more = less_than(t, count)
while(Condition=more):
{textwrap.indent(body, "  ")}
y = tensor_array_to_tensor(ys) {{axis=1, use_stack=True}}
last = scale(c0) {{scale=2.0}}
fetch {fetch}
"""


def lstm_op(attrs="use_peepholes=False", bias=16, states="", fetch="h"):
    return f"""
feed x: float32[-1,3] lod=1
{WEIGHTS}
weight bias: float32[1,{bias}]
product = mul(x, w)
gates = elementwise_add(product, b) {{axis=1}}
h, c = lstm(gates, u, bias{states}) {{{attrs}}}
fetch {fetch}
"""


def rnn_op(attrs="is_test=True", lengths=False, fetch="y", size=192, layers=1):
    attrs += f", mode='LSTM', input_size=3, hidden_size={size}, num_layers={layers}"
    weights = ", ".join(["w, u", *["u, u"] * (layers - 1), *["b, bias"] * layers])
    return f"""
feed x: float32[-1,-1,3]
{"feed lengths: int64[-1]" * lengths}
weight w: float32[{4 * size},3]
weight u: float32[{4 * size},{size}]
weight b: float32[{4 * size}]
weight bias: float32[{4 * size}]
dims = shape(x)
rows = slice(dims) {{axes=[0], starts=[0], ends=[1], infer_flags=[1]}}
layers = fill_constant() {{shape=[1], dtype=2, value={layers}.0}}
size = fill_constant() {{shape=[1], dtype=2, value={size}.0}}
zeros = fill_constant(ShapeTensorList=[layers, rows, size]) {{shape=[{layers},-1,{size}]}}
steps = transpose2(x) {{axis=[1,0,2]}}
out, [h, c] = rnn(steps, [zeros, zeros], [{weights}]{", lengths" * lengths}) {{{attrs}}}
y = transpose2(out) {{axis=[1,0,2]}}
fetch {fetch}
"""


def recurrent_ops(result):
    """The ops that run a recurrence, and `sigmoid` as the sign of a cell that is still spelled out."""
    types = (TABLE, "fusion_lstm", "lstm", "rnn", "gru", "while", "sigmoid")
    return {type: count for type, count in op_counts(result).items() if type in types}


def refusals(program, **options):
    """The reasons that `lstm-fusion` gives for a program, which it must leave exactly as it is."""
    with tempfile.TemporaryDirectory() as folder:
        model = save(program, Path(folder))[0]
        result = graphopt.optimize(model, passes=["lstm-fusion"], verify=False, bench=False, **options)
        assert not any(record.rewrites for record in result.report.passes)
    return missed(result)
