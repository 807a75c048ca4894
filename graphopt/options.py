"""What the user says about how the model will be used."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .errors import GraphoptError

TARGETS = ("cpu", "paddleocr", "gpu", "onnx", "openvino", "lite", "portable")
Release = tuple[int, int]  # Paddle's major and minor version.


@dataclass(frozen=True)
class Options:
    target: str = "cpu"
    batch_size: int | None = None  # Every call brings this many rows, or sequences.
    input_shapes: Mapping[str, Sequence[int]] = field(default_factory=dict)  # -1 leaves a dim open.
    outputs: Sequence[str] = ()
    max_growth: float = 10.0  # Percent, on top of 1 MiB.
    paddle_version: str | None = None  # The one Paddle that will run the model, such as "3.2.2".
    required: Sequence[str] = ()  # The passes that must change something.

    @property
    def release(self) -> Release | None:
        if self.paddle_version is None:
            return None
        match = re.fullmatch(r"([23])\.([0-9]{1,2})(\.[0-9]{1,3})?", str(self.paddle_version))
        if match is None:
            raise GraphoptError(f"--paddle-version is {self.paddle_version}. Give a release of 2 or 3, such as 3.2.2.")
        return int(match[1]), int(match[2])
