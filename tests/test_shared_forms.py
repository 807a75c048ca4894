"""Proves each row of the table of forms that may share a variable, on real Paddle.

The op of a row stands in a chain of oneDNN layers, so that the memory passes put its input and its result in variables
that hold oneDNN values before and afterwards. It reads once from a convolution's layout and once from the plain one.
"""

import itertools
import re

import pytest
from harness import body

from graphopt.targets.predictor.forms import FORMS, Role, form_of

SHAPES = {2: "-1,8", 3: "-1,8,8", 4: "-1,8,8,8"}
# Each keeps the shape of `$`, the input. `?[...]` is a new weight, and `@` the op's result.
EXAMPLES = {
    "convolution": "@ = {type}($, ?[8,1,3,3]) {{groups=8, paddings=[1, 1]}}",
    "transposed convolution": "@ = {type}($, ?[8,8,3,3]) {{paddings=[1, 1]}}",
    "fc": "@ = {type}($, ?[8,8]) {columns}; @ = elementwise_add(@, ?[8])",
    "product of stacks": "@ = {type}($, x)",
    "pointwise": "@ = {type}($) {attrs}",
    "fused hard_sigmoid": "$ = conv2d($, ?[8,8,1,1]); @ = {type}($)",
    "arithmetic": "@ = {type}($, x)",
    "softmax": "@ = {type}($) {{axis=1}}",
    "concat": "@ = {type}([$, $]) {{axis=1}}{narrow}",
    "transpose": "@ = {type}($) {{axis={reversal}}}",
    "batch_norm": "@ = {type}($, ?[8], ?[8], ?[8], ?[8] = [0.5]) {{is_test=True}}",
    "layer_norm of the last axis": "@ = {type}($, ?[8], ?[8]) {{begin_norm_axis={last}}}",
    "pool": "@ = {type}($) {{ksize=[3, 3], paddings=[1, 1]}}",
    "nearest": "@ = {type}($) {{scale=[1.0, 1.0], interp_method='nearest', align_corners=False}}",
    "plain activation": "@ = {type}($)",
    "product by a matrix": "@ = {type}($, ?[8,8]) {columns}",
    "split": "[@, rest] = split($) {{num=2, axis=1}}; @ = concat([rest, @]) {{axis=1}}",
    "slice": "@ = slice($) {{axes=[1], starts=[1], ends=[2]}}; @ = elementwise_mul(x, @)",
    "shape": "@ = shape($); @ = fill_constant(ShapeTensor=@) {{value=0.5}}; @ = elementwise_mul($, @)",
    "reduce_mean": "@ = reduce_mean($) {{dim=[1], keep_dim=True}}; @ = elementwise_mul(x, @)",
    "reduce_max": "@ = reduce_max($) {{dim=[1], keep_dim=True}}; @ = elementwise_mul(x, @)",
    "layer_norm": "@ = layer_norm($) {{begin_norm_axis=1}}",
    "pixel_shuffle": "@ = pixel_shuffle($) {{upscale_factor=2}}; @ = conv2d(@, ?[8,2,2,2]) {{strides=[2, 2]}}",
    "bilinear_interp_v2": "@ = bilinear_interp_v2($) {{out_h=8, out_w=8}}",
    "pool2d": "@ = pool2d($) {{ksize=[8, 8], adaptive=True, pooling_type='avg'}}",
    "prelu": "@ = prelu($, ?[8]) {{mode='channel'}}",
}
ATTRS = {"scale": "{scale=0.5, bias=0.25}", "clip": "{min=-0.5, max=0.5}"}
ROWS = [(form, rank) for form in FORMS for rank in form.ranks if form.name != "scale before a fetch"]


def layers(rank, count):
    """oneDNN ops that Paddle fuses with nothing after them, and whose results stay within (0, 1)."""
    linear = "$ = conv2d($, ?[8,8,1,1])" if rank == 4 else "$ = exp($)"
    return [linear, "$ = softmax($)"] * count


def program(form, rank):
    """A chain in which each op of the row stands twice. The results of those ops are named `tested...`."""
    weights, lines, numbers = [], [], itertools.count()

    def weight(match):
        weights.append(f"weight w{len(weights)}: float32[{match[1]}]{match[2] or ''}")
        return f"w{len(weights) - 1}"

    steps = layers(rank, 2)
    for type in sorted(form.types):
        example = (EXAMPLES.get(form.name) or EXAMPLES[type]).format(
            type=type,
            attrs=ATTRS.get(type, ""),
            columns=f"{{x_num_col_dims={rank - 1}}}" * (type == "mul"),
            reversal=[0, *range(rank - 1, 0, -1)],
            last=rank - 1,
            narrow="; @ = conv2d(@, ?[8,16,1,1])" * (rank == 4),
        )
        plain = [f"$ = transpose2($) {{axis={[0, *range(rank - 1, 0, -1)]}}}", "$ = exp($)"]
        for before in ([], plain):
            steps += [*before, example, "$ = exp(@)", "$ = softmax($)", *layers(rank, 1)]
    names = {"$": "x"}
    for step in steps + layers(rank, 2):
        for index, statement in enumerate(step.split("; ")):
            results, call = statement.split(" = ", 1)
            call = re.sub(r"[$@]", lambda match: names[match[0]], re.sub(r"\?\[([\d,]+)\]( = \[.*?\])?", weight, call))
            role = "@" if "@" in results else "$"
            is_tested = role == "@" and "@ =" not in "".join(step.split("; ")[:index]).replace(", rest]", "")
            names[role] = f"{'tested' if is_tested else 'v'}{next(numbers)}"
            lines.append(f"{results.replace(role, names[role])} = {call}")
    return "\n".join([f"feed x: float32[{SHAPES[rank]}]", *weights, *lines, f"fetch {names['$']}"])


@pytest.mark.parametrize(("form", "rank"), ROWS, ids=[f"{form.name}, rank {rank}" for form, rank in ROWS])
def test_a_form_may_share_variables(check, form, rank):
    result = check(program(form, rank), passes=["inplace-reuse", "buffer-reuse"])
    values = [value for op in result.graph.root.ops for value in op.writes]
    tested = [value.producer for value in values if value.source_name.startswith("tested")]

    def is_shared(value):
        return sum(each.name == value.name for each in values) > 1

    assert {op.type for op in tested} == set(form.types)
    assert form in map(form_of, tested)
    for type in form.types:
        assert any(is_shared(value) for op in tested if op.type == type for value in op.reads), type
    if form.role is not Role.READER:
        assert any(is_shared(value) for op in tested for value in op.writes)


@pytest.mark.parametrize(
    "ops",
    [
        "p = matmul_v2(c, m)\nplain = elementwise_add(p, s)",  # An fc of rank 4.
        "plain = layer_norm(c) {begin_norm_axis=1}",
        "[plain, rest] = split(c) {num=2, axis=2}",
        "plain = cumsum(c)",
    ],
)
def test_an_op_without_a_row_writes_a_variable_of_its_own(check, ops):
    weights = "".join(f"weight w{index}: float32[8,8,1,1]\n" for index in range(6))
    text = f"feed x: float32[-1,8,8,8]\nweight m: float32[8,8]\nweight s: float32[8]\n{weights}"
    text += f"a = conv2d(x, w0)\nb = conv2d(a, w1)\nc = conv2d(b, w2)\n{ops}\nr = relu(plain)\n"
    result = check(text + "d = conv2d(r, w3)\ne = conv2d(d, w4)\ny = conv2d(e, w5)\nfetch y")
    assert [value.name for value in result.graph.values()].count("plain") == 1


@pytest.mark.parametrize("rank", SHAPES)
def test_the_scale_before_a_fetch_may_read_a_shared_variable(check, rank):
    softmax = next(form for form in FORMS if form.name == "softmax")
    ops, last = program(softmax, rank).split("fetch ")
    output = "save_infer_model/scale_0.tmp_0"
    result = check(f"{ops}{output} = scale({last})\nfetch {output}", passes=["inplace-reuse", "buffer-reuse"])
    source = result.graph.fetches[0].producer.input("X")
    assert [value.name for value in result.graph.values()].count(source.name) > 1


@pytest.mark.parametrize("target", ["cpu", "portable"])
def test_the_scale_before_a_fetch_stays_as_it_is(check, target):
    output = "save_infer_model/scale_0.tmp_0"
    ops = f"a = sigmoid(x)\nb = scale(a) {{scale=255.0}}\n{output} = scale(b)"
    assert body(check(f"feed x: float32[-1,4]\n{ops}\nfetch {output}", target=target)).endswith(f"{output} = scale(b)")
