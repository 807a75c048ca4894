"""Exports a small text recognizer, as Paddle exports any model. Put your own in its place.

usage: export.py PREFIX
"""

import sys

import paddle
from paddle import nn


class Recognizer(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2D(3, 16, 3, stride=2, padding=1),
            nn.BatchNorm2D(16),
            nn.LeakyReLU(),
            nn.Conv2D(16, 32, 3, stride=2, padding=1),
            nn.BatchNorm2D(32),
            nn.ReLU(),
        )
        self.reader = nn.RNN(nn.LSTMCell(32, 48))
        self.letters = nn.Linear(48, 27)

    def forward(self, image: paddle.Tensor) -> paddle.Tensor:
        columns = self.features(image).mean(axis=2).transpose([0, 2, 1])
        return self.letters(self.reader(columns)[0])


paddle.seed(0)
network = Recognizer()
network.eval()
paddle.jit.save(network, sys.argv[1], [paddle.static.InputSpec([None, 3, 32, None], name="image")])
