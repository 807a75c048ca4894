"""Exports small models with Paddle 3. Run it with a folder, in which it makes one for each model."""

import sys
from pathlib import Path

import paddle
from paddle import nn
from paddle.nn import functional as F
from paddle.static import InputSpec

WIDTH = 8
IMAGES, STEPS = [None, 3, None, None], [None, None, WIDTH]


class Convolutions(nn.Layer):
    def __init__(self):
        super().__init__()
        self.first, self.norm, self.second = nn.Conv2D(3, 8, 3, padding=1), nn.BatchNorm2D(8), nn.Conv2D(8, 4, 3, 2, 1)

    def forward(self, x):
        coarse = self.second(F.relu(self.norm(self.first(x))))
        return F.interpolate(coarse, size=[paddle.shape(x)[2], paddle.shape(x)[3]], mode="bilinear").flatten(2)


class Recurrent(nn.Layer):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        return self.layer(x)[0]


class LastStep(nn.Layer):
    """A Python loop, of whose list only the last element is read."""

    def __init__(self):
        super().__init__()
        self.cell = nn.LSTMCell(WIDTH, WIDTH)

    def forward(self, x):
        h = c = paddle.zeros([paddle.shape(x)[0], WIDTH])
        outputs = []
        for t in range(paddle.shape(x)[1]):
            _, (h, c) = self.cell(x[:, t], (h, c))
            outputs.append(h)
        return outputs[-1]


class Swaps(nn.Layer):
    """Loop variables that trade places, and that start from one value."""

    def forward(self, x):
        a = b = x[:, 0]
        for t in range(paddle.shape(x)[1]):
            a, b = b, paddle.tanh(a + x[:, t])
        return a, b


class Decoder(nn.Layer):
    """A branch in a loop, and a result that is filled in place."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(WIDTH, WIDTH)

    def forward(self, x):
        out, h = paddle.zeros_like(x), x[:, 0]
        blank = out + 1
        for t in range(paddle.shape(x)[1]):
            if t % 2 == 0:  # noqa: SIM108 (the statement is what exports as `if`)
                h = paddle.tanh(self.linear(h))
            else:
                h = h + x[:, t]
            out[:, t] = h
        return out, blank


class Branches(nn.Layer):
    def forward(self, x):
        if paddle.shape(x)[0] > 1:  # noqa: SIM108 (the statement is what exports as `if`)
            y = paddle.tanh(x)
        else:
            y = x * 2
        return y + 1


class Nested(nn.Layer):
    def forward(self, x):
        total, rows = x[:, 0] * 0, []
        for t in range(paddle.shape(x)[1]):
            h = x[:, t]
            for _ in range(t):
                h = paddle.sin(h + total)
            total = total + h
            rows.append(total)
        return paddle.stack(rows, 1)


class Overwrites(nn.Layer):
    """Each read must see the writes before it, and no others."""

    def forward(self, x):
        y, twin = x * 2, x * 2
        before = y + 1
        y[:, 0] = 0.5
        paddle.assign(y * before, twin)
        y[:, :, 1] = twin[:, :, 2]
        return y, before, twin + 1


class Counts(nn.Layer):
    """A buffer that changes from call to call."""

    def __init__(self):
        super().__init__()
        self.register_buffer("calls", paddle.ones([WIDTH]))

    def forward(self, x):
        y = x * self.calls
        paddle.assign(self.calls + 1, self.calls)
        return y + self.calls


class Unknown(nn.Layer):
    """Ops that the table lacks, one with a list of operands and lists of results."""

    def forward(self, x):
        y = paddle.einsum("btw,bsw->bts", x, paddle.assign(x) + 1)
        return paddle.lerp(y, y * y, 0.25)


MODELS = {
    "convolutions": (Convolutions, IMAGES),
    "lstm_op": (lambda: Recurrent(nn.LSTM(WIDTH, WIDTH)), STEPS),
    "lstm_loop": (lambda: Recurrent(nn.RNN(nn.LSTMCell(WIDTH, WIDTH))), STEPS),
    "gru_loop": (lambda: Recurrent(nn.RNN(nn.GRUCell(WIDTH, WIDTH))), STEPS),
    "plain_loop": (lambda: Recurrent(nn.RNN(nn.SimpleRNNCell(WIDTH, WIDTH))), STEPS),
    "last_step": (LastStep, STEPS),
    "swaps": (Swaps, STEPS),
    "decoder": (Decoder, STEPS),
    "branches": (Branches, STEPS),
    "nested": (Nested, STEPS),
    "overwrites": (Overwrites, STEPS),
    "counts": (Counts, STEPS),
    "unknown": (Unknown, STEPS),
}

if __name__ == "__main__":
    paddle.seed(0)
    for name, (make, shape) in MODELS.items():
        model = make()
        model.eval()
        static = paddle.jit.to_static(model, input_spec=[InputSpec(shape, "float32", "x")], full_graph=True)
        paddle.jit.save(static, str(Path(sys.argv[1], name, "model")))
