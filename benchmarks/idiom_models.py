"""Small networks in the idioms that published models use, spelt as their authors spell them."""

import math

import paddle
import paddle.nn.functional as F
from paddle import nn


class SpeltNorm(nn.Layer):
    """A layer norm over one axis, in elementary ops."""

    def __init__(self, width, axis):
        super().__init__()
        shape = [1, width, 1, 1] if axis == 1 else [width]
        self.gain = self.create_parameter(shape, default_initializer=nn.initializer.Uniform(0.5, 1.5))
        self.shift, self.axis = self.create_parameter(shape), axis

    def forward(self, x):
        centred = x - x.mean(self.axis, keepdim=True)
        return self.gain * (centred / (centred.pow(2).mean(self.axis, keepdim=True) + 1e-6).sqrt()) + self.shift


class Residual(nn.Layer):
    def __init__(self, *layers):
        super().__init__()
        self.body = nn.Sequential(*layers)

    def forward(self, x):
        return x + self.body(x)


class Apply(nn.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def gate(x):
    a, b = x.chunk(2, 1)
    return a * b


def gelu(x):
    return 0.5 * x * (1 + paddle.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * paddle.pow(x, 3))))


def restorer():
    """As NAFNet: norms over channels, and products of halves."""

    def block(width):
        depthwise = nn.Conv2D(2 * width, 2 * width, 3, padding=1, groups=2 * width)
        layers = SpeltNorm(width, 1), nn.Conv2D(width, 2 * width, 1), depthwise, Apply(gate), nn.Conv2D(width, width, 1)
        return Residual(*layers)

    up = nn.Conv2D(48, 96, 1, bias_attr=False), nn.PixelShuffle(2)
    inner = Residual(nn.Conv2D(24, 48, 2, 2), block(48), block(48), *up)
    return Residual(nn.Conv2D(3, 24, 3, padding=1), block(24), inner, block(24), nn.Conv2D(24, 3, 3, padding=1))


class Stage(nn.Layer):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.down = nn.Sequential(nn.Conv2D(inputs, outputs, 3, 2, 1), nn.BatchNorm2D(outputs), nn.Silu())
        self.mix = nn.Sequential(nn.Conv2D(outputs, outputs, 1), nn.BatchNorm2D(outputs), nn.Silu())
        self.excite = nn.Conv2D(outputs, outputs, 1)

    def forward(self, x):
        x = self.mix(self.down(x))
        return x * F.hardsigmoid(self.excite(x.mean((2, 3), keepdim=True)))


def detector():
    """As PP-YOLOE: SiLU, gates on a mean, and a softmax over the bins of each box."""
    bins = Apply(lambda x: F.softmax(x.flatten(2).reshape([0, 4, 17, -1]).transpose([0, 2, 3, 1]), 1))
    return nn.Sequential(Stage(3, 16), Stage(16, 32), Stage(32, 64), nn.Conv2D(64, 68, 1), bins, nn.Conv2D(17, 1, 1))


def painter():
    """As in style transfer: reflected borders and instance norms."""

    def layer(inputs, outputs, stride=1):
        convolution = nn.Conv2D(inputs, outputs, 3, stride)
        return nn.Sequential(nn.Pad2D(1, "reflect"), convolution, nn.InstanceNorm2D(outputs), nn.ReLU())

    blocks = (Residual(layer(32, 32), layer(32, 32)) for _ in range(3))
    return nn.Sequential(layer(3, 16), layer(16, 32, 2), *blocks, nn.Conv2DTranspose(32, 16, 2, 2), layer(16, 3))


def separator():
    """As Conv-TasNet: dilated 1-D convolutions."""

    def block(reach):
        depthwise = nn.Pad1D(reach, "reflect"), nn.Conv1D(64, 64, 3, dilation=reach, groups=64)
        return Residual(nn.Conv1D(32, 64, 1), nn.PReLU(), *depthwise, nn.BatchNorm1D(64), nn.Conv1D(64, 32, 1))

    return nn.Sequential(nn.Conv1D(20, 32, 1), *(block(2**level) for level in range(4)))


def classifier():
    """As BERT, with spelt-out functions, of which the first token alone is read."""

    def layer():
        feed_forward = Residual(nn.Linear(128, 512), Apply(gelu), nn.Linear(512, 128))
        return nn.Sequential(
            Residual(nn.MultiHeadAttention(128, 4)), SpeltNorm(128, -1), feed_forward, SpeltNorm(128, -1)
        )

    return nn.Sequential(layer(), layer(), Apply(lambda x: x[:, 0]), nn.Linear(128, 3))


class Experts(nn.Layer):
    """As MMoE: many small products of one input."""

    def __init__(self):
        super().__init__()
        self.experts, self.choice = nn.LayerList([nn.Linear(100, 16) for _ in range(16)]), nn.Linear(100, 16)

    def forward(self, x):
        answers = paddle.stack([F.relu(expert(x)) for expert in self.experts], 1)
        return (answers * F.softmax(self.choice(x)).unsqueeze(2)).sum(1)


# Each with the shape of its input.
IDIOMS = {
    "restorer": (restorer, [None, 3, 128, 128]),
    "detector": (detector, [None, 3, 256, 256]),
    "painter": (painter, [None, 3, 128, 128]),
    "separator": (separator, [None, 20, 1000]),
    "classifier": (classifier, [None, 128, 128]),
    "experts": (Experts, [None, 100]),
}
