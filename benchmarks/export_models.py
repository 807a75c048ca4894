"""Exports paddle.vision models, a transformer and the idiom models with seeded weights. Run it with Paddle 2.6.

usage: export_models.py FOLDER [NAME...]
"""

import sys

import paddle
from idiom_models import IDIOMS
from paddle import nn
from paddle.static import InputSpec
from paddle.vision import models

VISION = (
    "resnet18", "resnext50_32x4d", "mobilenet_v1", "mobilenet_v2", "mobilenet_v3_small", "shufflenet_v2_x0_5",
    "squeezenet1_1", "densenet121", "googlenet", "inception_v3", "alexnet",
)  # fmt: skip


def build(name):
    if name in IDIOMS:
        make, shape = IDIOMS[name]
        return make(), shape
    if name == "transformer":
        layer = nn.TransformerEncoderLayer(256, 4, 1024, activation="gelu")
        return nn.TransformerEncoder(layer, 2), [None, None, 256]
    side = 299 if name == "inception_v3" else 224
    return getattr(models, name)(), [None, 3, side, side]


def export(folder, name):
    paddle.seed(0)
    network, shape = build(name)
    # Fresh batch norms are identities and fresh biases are zero, which would hide faults. So the norms take the
    # statistics of one batch, and every bias moves.
    for parameter in network.parameters():
        if parameter.ndim == 1 and parameter.trainable:
            parameter.set_value(parameter + paddle.uniform(parameter.shape, min=-0.1, max=0.1))
    for layer in network.sublayers():
        layer._momentum = 0.0
    with paddle.no_grad():
        network(paddle.uniform([size or 4 for size in shape]))
    network.eval()
    paddle.jit.save(network, f"{folder}/{name}/model", [InputSpec(shape, name="x")])


if __name__ == "__main__":
    for name in sys.argv[2:] or (*VISION, "transformer", *IDIOMS):
        with paddle.utils.unique_name.guard():
            export(sys.argv[1], name)
