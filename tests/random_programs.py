"""Seeded random programs in text form, with branches, views, broadcasts and loops."""

import random
from typing import NamedTuple

ACTIVATIONS = ("relu", "relu", "sigmoid", "tanh", "hard_swish", "relu6", "gelu", "swish", "leaky_relu", "abs")


class Image(NamedTuple):
    """[batch, channels, height * zoom, width * zoom]. A zoom of 0 stands for one pixel."""

    channels: int
    zoom: int


class Tokens(NamedTuple):
    """[batch, time, width]"""

    width: int
    zoom: int = 1  # Of the image whose pixels they are.


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.declarations, self.lines, self.indent, self.count = [], [], "", 0
        self.unread = {}
        if self.random.random() < 0.65:
            self.declarations.append("feed x: float32[-1,4,-1,-1]")
            self.values = {"x": Image(4, 1)}
        else:
            self.declarations.append("feed x: float32[-1,-1,8]")
            self.values = {"x": Tokens(8)}
        for _ in range(self.random.randint(4, 24)):
            self.step()
        fetches = [*self.unread][-3:] + self.random.sample([*self.values][1:], self.random.random() < 0.2)
        fetches = list(dict.fromkeys(fetches))
        if self.random.random() < 0.5:  # As paddle.jit.save ends a program.
            self.lines += [
                f"save_infer_model/scale_{index}.tmp_0 = scale({name})" for index, name in enumerate(fetches)
            ]
            fetches = [f"save_infer_model/scale_{index}.tmp_0" for index in range(len(fetches))]
        self.text = "\n".join([*self.declarations, *self.lines, "fetch " + ", ".join(fetches)])

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def op(self, text):
        name = self.name()
        self.lines.append(f"{self.indent}{name} = {text}")
        return name

    def weight(self, *shape, low=-1.0, high=1.0):
        """Its values repeat after a prime count, which keeps the text short."""
        name, values = self.name(), [round(self.random.uniform(low, high), 3) for _ in range(37)]
        self.declarations.append(f"weight {name}: float32[{','.join(map(str, shape))}] = {values}")
        return name

    def matrix(self, *shape, fan_in):
        return self.weight(*shape, low=-((2 / fan_in) ** 0.5), high=(2 / fan_in) ** 0.5)

    def pick(self, accept=lambda kind: True):
        names = [name for name, kind in self.values.items() if accept(kind)]
        name = names[-1] if self.random.random() < 0.65 else self.random.choice(names[-6:])
        self.unread.pop(name, None)
        return name, self.values[name]

    def step(self):
        x, kind = self.pick()
        steps = [self.activation, self.activation, self.affine, self.affine, self.binary, self.binary, self.copy]
        steps += [self.plain_kernel, self.broadcast, self.halves]
        if isinstance(kind, Image):
            steps += [self.convolution] * 4 + [self.concat, self.gate, self.resize, self.shuffle, self.head]
            steps += [self.channels_last, self.pixel_mlp]
        else:
            steps += [self.linear] * 3 + [self.attention, self.norm, self.pooled_mlp]
        if not self.indent and self.random.random() < 0.4:
            steps += [self.loop, self.branch]
        name, kind = self.random.choice(steps)(x, kind)
        self.values[name] = self.unread[name] = kind

    def activation(self, x, kind):
        return self.op(f"{self.random.choice(ACTIVATIONS)}({x})"), kind

    def copy(self, x, kind):
        mode = self.random.choice(["upscale_in_train", "downgrade_in_infer"])
        dropout = f"dropout({x}) {{is_test=True, dropout_prob=0.25, dropout_implementation='{mode}'}}"
        return self.op(self.random.choice([f"assign({x})", f"scale({x})", dropout])), kind

    def plain_kernel(self, x, kind):
        """Ops that have no oneDNN kernel, or have one only for some ranks and axes."""
        axis = self.random.choice([1, 2])
        choices = [
            f"silu({x})",
            f"hard_sigmoid({x})",
            f"sin({x})",
            f"flip({x}) {{axis=[{axis}]}}",
            f"softmax({x}) {{axis={axis}}}",
            f"layer_norm({x}) {{begin_norm_axis=1, epsilon=0.001}}",
            f"prelu({x}, {self.weight(1)})",
        ]
        return self.op(self.random.choice(choices)), kind

    def broadcast(self, x, kind):
        mean = self.op(f"reduce_mean({x}) {{dim=[{self.random.randrange(3)}], keep_dim=True}}")
        y, _ = self.pick(lambda other: other == kind and type(other) is type(kind))
        return self.op(f"elementwise_add({', '.join(self.random.sample([y, mean], 2))})"), kind

    def halves(self, x, kind):
        axis, (a, b) = 1 if isinstance(kind, Image) else 2, (self.name(), self.name())
        if kind[0] % 2:
            return self.activation(x, kind)
        self.lines.append(f"{self.indent}[{a}, {b}] = split({x}) {{num=2, axis={axis}}}")
        return self.op(f"concat([{b}, {self.op(f'sigmoid({a})')}]) {{axis={axis}}}"), kind

    def channels_last(self, x, kind):
        weight = self.matrix(kind.channels, kind.channels, 1, 1, fan_in=kind.channels)
        return self.transposed(x, lambda y: self.op(f"conv2d({y}, {weight}) {{data_format='NHWC'}}")), kind

    def pixel_mlp(self, x, kind):
        """A product of rank 4, as in ConvNeXt."""
        return self.transposed(x, lambda y: self.project(y, kind.channels, kind.channels)), kind

    def transposed(self, x, layer):
        y = self.op(f"{self.random.choice(ACTIVATIONS)}({layer(self.op(f'transpose2({x}) {{axis=[0, 2, 3, 1]}}'))})")
        return self.op(f"transpose2({y}) {{axis=[0, 3, 1, 2]}}")

    def pooled_mlp(self, x, kind):
        """Layers of rank 2, which Paddle may chain on a plain kernel."""
        y = rows = self.op(f"reduce_mean({x}) {{dim=[1]}}")
        for _ in range(self.random.randint(1, 3)):
            y = self.op(f"relu({self.project(y, kind.width, kind.width)})")
        gate = self.op(f"softmax({self.op(f'elementwise_add({y}, {rows})')})")
        return self.op(f"elementwise_mul({x}, {self.op(f'unsqueeze2({gate}) {{axes=[1]}}')})"), kind

    def affine(self, x, kind):
        size, axis = (kind.channels, 1) if isinstance(kind, Image) else (kind.width, 2)
        choice, type = self.random.randrange(5), self.random.choice(["add", "sub", "mul"])
        if choice == 0:
            return self.op(f"scale({x}) {{scale=0.75, bias={self.random.choice([0.0, 0.5])}}}"), kind
        if choice == 1:
            return self.op(f"elementwise_{type}({self.weight(1, low=0.5)}, {x})"), kind
        if choice == 2 and isinstance(kind, Image):
            operands = ", ".join(self.weight(size, low=low) for low in (0.5, -1, -1, 0.5))
            return self.op(f"batch_norm({x}, {operands}) {{is_test=True}}"), kind
        return self.op(f"elementwise_{type}({x}, {self.weight(size)}) {{axis={axis}}}"), kind

    def binary(self, x, kind):
        y, _ = self.pick(lambda other: other == kind and type(other) is type(kind))
        operands = ", ".join(self.random.sample([x, y], 2))
        return self.op(f"elementwise_{self.random.choice(['add', 'add', 'add', 'sub', 'mul'])}({operands})"), kind

    def convolve(self, x, inputs, outputs, size):
        weight = self.matrix(outputs, inputs, size, size, fan_in=inputs * size * size)
        y = self.op(f"conv2d({x}, {weight}) {{paddings={[size // 2] * 2}}}")
        return self.op(f"elementwise_add({y}, {self.weight(outputs)}) {{axis=1}}") if self.random.random() < 0.6 else y

    def convolution(self, x, kind):
        if self.random.random() < 0.25:
            weight = self.matrix(kind.channels, 1, 3, 3, fan_in=9)
            return self.op(f"depthwise_conv2d({x}, {weight}) {{groups={kind.channels}, paddings=[1, 1]}}"), kind
        outputs = self.random.choice([kind.channels, 4, 16, 24])
        return self.convolve(x, kind.channels, outputs, self.random.choice([1, 3])), Image(outputs, kind.zoom)

    def concat(self, x, kind):
        y, other = self.pick(lambda other: isinstance(other, Image) and other.zoom == kind.zoom)
        return self.op(f"concat([{x}, {y}]) {{axis=1}}"), Image(kind.channels + other.channels, kind.zoom)

    def gate(self, x, kind):
        pooled = self.op(f"pool2d({x}) {{ksize=[1, 1], adaptive=True, pooling_type='avg'}}")
        gate = self.op(f"sigmoid({self.convolve(pooled, kind.channels, kind.channels, 1)})")
        operands = ", ".join(self.random.sample([x, gate], 2))
        y = self.op(f"elementwise_{self.random.choice(['mul', 'mul', 'add'])}({operands})")
        return (self.op(f"elementwise_add({x}, {y})") if self.random.random() < 0.4 else y), kind

    def resize(self, x, kind):
        if kind.zoom > 1:
            y = self.op(f"pool2d({x}) {{ksize=[2, 2], strides=[2, 2], pooling_type='max'}}")
            return y, Image(kind.channels, kind.zoom // 2)
        nearest = "align_corners=False, interp_method='nearest'"
        choices = [
            f"nearest_interp_v2({x}) {{scale=[2.0, 2.0], {nearest}}}",
            f"nearest_interp({x}) {{scale=2.0, interp_method='nearest'}}",
            f"bilinear_interp_v2({x}) {{scale=[2.0, 2.0], align_corners=False, align_mode=0}}",
        ]
        return self.op(self.random.choice(choices)), Image(kind.channels, 2)

    def head(self, x, kind):
        """Two transposed convolutions, or else a sequence of the image's pixels."""
        if kind.zoom > 1 or self.indent or self.random.random() < 0.5:
            flat = self.op(f"flatten_contiguous_range({x}) {{start_axis=2, stop_axis=3}}")
            return self.op(f"transpose2({flat}) {{axis=[0, 2, 1]}}"), Tokens(kind.channels, kind.zoom)
        for inputs, outputs in ((kind.channels, 4), (4, 1)):
            weight = self.matrix(inputs, outputs, 2, 2, fan_in=inputs)
            x = self.op(f"conv2d_transpose({x}, {weight}) {{strides=[2, 2]}}")
            x = self.op(f"{self.random.choice(ACTIVATIONS)}({x})")
        return x, Image(1, 4)

    def shuffle(self, x, kind):
        shape = self.op(f"shape({x})")
        flat = self.op(f"reshape2({x}) {{shape=[0, 0, -1]}}")
        return self.op(
            f"reshape2({self.op(f'tanh({flat})')}, Shape={shape}) {{shape=[0, {kind.channels}, -1, 1]}}"
        ), kind

    def project(self, x, inputs, outputs):
        y = self.op(f"matmul_v2({x}, {self.matrix(inputs, outputs, fan_in=inputs)})")
        return self.op(f"elementwise_add({y}, {self.weight(outputs)})") if self.random.random() < 0.7 else y

    def linear(self, x, kind):
        width = self.random.choice([kind.width, 4, 8, 32])
        return self.project(x, kind.width, width), Tokens(width, kind.zoom)

    def norm(self, x, kind):
        operands = f"{self.weight(kind.width)}, {self.weight(kind.width)}"
        return self.op(f"layer_norm({x}, {operands}) {{begin_norm_axis=2, epsilon=0.001}}"), kind

    def attention(self, x, kind):
        if self.values["x"] != Tokens(8):  # On pixels it would be slow.
            return self.op(f"softmax({x})"), kind
        heads = [self.op(f"reshape2({self.project(x, kind.width, 8)}) {{shape=[0, 0, 2, 4]}}") for _ in "qkv"]
        q, k, v = (self.op(f"transpose2({head}) {{axis=[0, 2, 1, 3]}}") for head in heads)
        scores = self.op(f"matmul_v2({self.op(f'scale({q}) {{scale=0.5}}')}, {k}) {{trans_y=True}}")
        mixed = self.op(f"matmul_v2({self.op(f'softmax({scores})')}, {v})")
        joined = self.op(f"transpose2({mixed}) {{axis=[0, 2, 1, 3]}}")
        return self.op(f"reshape2({joined}) {{shape=[0, 0, 8]}}"), Tokens(8)

    def block(self, opening, state, kind, closing=()):
        """A block of a few steps that ends by updating `state`."""
        outer, unread = dict(self.values), dict(self.unread)
        self.lines.append(opening)
        self.indent = "  "
        self.values[self.op(f"tanh({state})")] = kind
        for _ in range(self.random.randint(1, 5)):
            self.step()
        last = [name for name, other in self.values.items() if other == kind and type(other) is type(kind)][-1]
        self.lines += [f"  {state} = assign({last})", *closing]
        self.values, self.unread, self.indent = outer, unread, ""
        return self.op(f"scale({state}) {{scale=0.5}}"), kind

    def loop(self, x, kind):
        state = self.op(f"assign({x})")
        index, end = (self.op(f"fill_constant() {{shape=[1], dtype=3, value={n}.0}}") for n in (0, 3))
        more = self.op(f"less_than({index}, {end})")
        closing = [f"  {index} = increment({index})", f"  {more} = less_than({index}, {end})"]
        return self.block(f"while(Condition={more}) {{is_test=True}}:", state, kind, closing)

    def branch(self, x, kind):
        state = self.op(f"assign({x})")
        rows = self.op(f"slice({self.op('shape(x)')}) {{axes=[0], starts=[0], ends=[1]}}")
        limit = self.op(f"fill_constant() {{shape=[1], dtype=2, value={self.random.randrange(3)}.0}}")
        taken = self.op(f"greater_than({rows}, {limit})")
        return self.block(f"conditional_block(Cond={taken}) {{is_scalar_condition=True}}:", state, kind)
