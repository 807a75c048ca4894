"""Times graphopt beside the tools that a user might pick instead, and prints a Markdown table.

usage: peers.py runtimes|onnx [--paddle2 PYTHON] [--paddle3 PYTHON] FOLDER=SHAPE...

runtimes: the original on OpenVINO and on onnxruntime, beside graphopt's output on Paddle and on those two.
onnx: on onnxruntime, the original after onnxslim beside the output of --target onnx.

SHAPE is the size of the model's one input. This interpreter has the extras test and converters, and onnxslim.
It also converts to ONNX, unless --paddle2 (for a .pdmodel) or --paddle3 (for JSON) names another with paddle2onnx.
Many originals need that: paddle2onnx 1.3 beside Paddle 2.6, and 2.1 beside Paddle 3.2.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import runtimes  # isort: skip (it limits the threads before NumPy starts any)
import numpy as np
from consumers import are_same, parse_model

import graphopt

ROUNDS, SECONDS = 5, 0.2
CONVERT = "import sys, runtimes; open(sys.argv[2], 'wb').write(runtimes.convert_to_onnx(sys.argv[1]))"


class Forms:
    """Writes the forms of one model in a scratch folder."""

    def __init__(self, folder, scratch, paddle2, paddle3):
        self.original, self.is_json = folder, runtimes.files(folder)[0].suffix == ".json"
        self._scratch, self._converter = scratch, paddle3 if self.is_json else paddle2

    def optimized(self, target):
        graphopt.optimize(self.original, target=target, verify=False, bench=False).save(self._scratch / target)
        return self._scratch / target

    def converted(self, folder):
        path = self._scratch / f"{folder.name}.onnx"
        command = [self._converter, "-c", CONVERT, folder.resolve(), path]
        if (done := subprocess.run(command, cwd=Path(__file__).parent, capture_output=True, text=True)).returncode:
            sys.exit(f"paddle2onnx refuses {folder}; try --paddle2 or --paddle3.\n{done.stderr[-500:]}")
        return path

    def slimmed(self, path):
        import onnxslim

        return onnxslim.slim(str(path)).SerializeToString()


def on_each_runtime(forms):
    original = forms.converted(forms.original)
    return {
        "graphopt on Paddle": runtimes.load_paddle(forms.optimized("paddleocr")),
        "Original on OpenVINO": (  # It reads JSON only by way of ONNX.
            runtimes.load_openvino_file(original) if forms.is_json else runtimes.load_openvino(forms.original)
        ),
        "Original on onnxruntime": runtimes.load_onnxruntime(original),
        "graphopt on OpenVINO": runtimes.load_openvino(forms.optimized("openvino")),
        "graphopt on onnxruntime": runtimes.load_onnxruntime(forms.converted(forms.optimized("onnx"))),
    }


def on_onnxruntime(forms):
    original, optimized = forms.converted(forms.original), forms.converted(forms.optimized("onnx"))
    models = {
        "Original": original,
        "onnxslim": forms.slimmed(original),
        "graphopt": optimized,
        "Both": forms.slimmed(optimized),
    }
    return {name: runtimes.load_onnxruntime(model) for name, model in models.items()}


def fastest_call(run, feeds):
    """In CPU seconds."""
    times = []
    while sum(times) < SECONDS:
        start = time.process_time()
        run(feeds)
        times.append(time.process_time() - start)
    return min(times)


def race(runs, feeds):
    """The cells of a row. The runs take turns, so that noise hits all of them."""
    results = [run(feeds) for run in runs]
    rounds = [[fastest_call(run, feeds) for run in runs] for _ in range(ROUNDS)]
    notes = ["" if are_same(results[0], each) else " (differs)" for each in results]
    return [f"{min(times) * 1000:.3g}{note}" for times, note in zip(zip(*rounds), notes)]


def main():
    tables = {"runtimes": on_each_runtime, "onnx": on_onnxruntime}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=tables)
    for name in ("--paddle2", "--paddle3"):
        parser.add_argument(name, default=sys.executable, metavar="PYTHON")
    parser.add_argument("models", nargs="+", metavar="FOLDER=SHAPE", type=parse_model)
    args = parser.parse_args()
    for index, (folder, sampling) in enumerate(args.models):
        ((name, shape),) = sampling.shapes.items()
        feeds = {name: np.random.default_rng(0).uniform(-1, 1, shape).astype("float32")}
        with tempfile.TemporaryDirectory() as scratch:
            runs = tables[args.table](Forms(folder, Path(scratch), args.paddle2, args.paddle3))
            cells = race(runs.values(), feeds)
        if not index:
            print(f"| Model, ms | Input | {' | '.join(runs)} |\n{'|---' * (len(runs) + 2)}|")
        print(f"| {folder.name} | {'x'.join(map(str, shape))} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
