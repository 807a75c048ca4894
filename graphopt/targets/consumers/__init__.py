"""The runtimes and converters other than Paddle's CPU predictor: what each refuses or misreads, and the way round."""

from .consumer import Consumer
from .gpu import GPU
from .lite import LITE
from .lowering import LOWERING
from .onnx import paddle2onnx_beside
from .openvino import OPENVINO

__all__ = ["GPU", "LITE", "LOWERING", "OPENVINO", "Consumer", "paddle2onnx_beside"]
