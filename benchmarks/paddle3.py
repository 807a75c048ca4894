"""Measures models under PaddleOCR 3's settings, and prints a Markdown table.

usage: paddle3.py [--python PYTHON] FOLDER=SHAPE...

SHAPE is the size of the model's one input. Paddle 3 cannot run many originals under those settings, so each is also
timed with oneDNN off and with Paddle's passes off. The speed-up is over the best of the three.
"""

import argparse
import tempfile
from pathlib import Path

import graphopt
from graphopt.formats.format import Model
from graphopt.formats.output import write_for_predictor
from graphopt.formats.source import Source
from graphopt.runtime.paddle import Paddle, PaddleFailure, hang_limit
from graphopt.runtime.samples import Sampling
from graphopt.runtime.workload import typical_call

COLUMNS = ("Model", "Input", "Original, ms", "oneDNN off", "Passes off", "Optimized", "Speed-up")
ROUNDS, SECONDS = 3, 0.3


def measure(paddle, folder, shape, scratch):
    optimized = graphopt.optimize(folder, runtime="builtin", target="paddleocr")
    assert optimized.ok, optimized.report.verification
    optimized.save(scratch / folder.name)
    models = [Model(source.load(), source.format) for source in map(Source, (folder, scratch / folder.name))]
    before, after = (write_for_predictor(model, scratch / name) for name, model in zip("ab", models))
    original = graphopt.inspect(folder).graph
    call = typical_call(original, Sampling(shapes={original.feeds[0].name: shape}))
    patience = hang_limit(paddle.run(before, "reference", [call]))

    def milliseconds(files, setting):
        try:
            paddle.run(files, setting, [call], timeout=patience)
        except PaddleFailure:
            return float("inf")
        return paddle.run(files, setting, [call], time_for=SECONDS).call_seconds * 1000

    runs = [(before, "paddleocr"), (before, "no-onednn"), (before, "reference"), (after, "paddleocr")]
    times = [min(each) for each in zip(*([milliseconds(*run) for run in runs] for _ in range(ROUNDS)))]
    cells = ["fails" if time == float("inf") else f"{time:.3g}" for time in times]
    return [folder.name, "x".join(map(str, shape)), *cells, f"{min(times[:-1]) / times[-1]:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--python", help="the interpreter whose Paddle is measured; by default this one")
    parser.add_argument("models", nargs="+", metavar="FOLDER=SHAPE")
    args = parser.parse_args()
    with Paddle(args.python) as paddle:
        print(f"On {paddle.name}\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
        for model in args.models:
            folder, _, shape = model.partition("=")
            with tempfile.TemporaryDirectory() as scratch:
                row = measure(paddle, Path(folder), [int(size) for size in shape.split(",")], Path(scratch))
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
