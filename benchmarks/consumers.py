"""Runs models on a consumer other than Paddle Inference, and prints in a Markdown table whether it agrees with Paddle.

usage: consumers.py onnx|openvino|lite [--python PYTHON] FOLDER[=SHAPE]...

Each model is tried as it is, as --target cpu writes it, and as the consumer's own target does. SHAPE is the size of
its first input. PYTHON has the consumer: paddle2onnx and onnxruntime, openvino, or paddlelite, which needs Python 3.7.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import runtimes

import graphopt
from graphopt.formats.format import Model
from graphopt.formats.output import write_for_predictor
from graphopt.formats.source import Source
from graphopt.runtime.compare import agreeing
from graphopt.runtime.paddle import Paddle, PaddleFailure
from graphopt.runtime.samples import Sampling, candidate_calls

_SIGMOID_ERROR = 3e-7  # onnxruntime approximates it, which shows where all of an output is near 0.


class Refused(Exception):
    """The consumer raised, aborted or hung. The message is the end of its log."""


class Consumer:
    """One of `runtimes.CONSUMERS`, in another process."""

    def __init__(self, name, python=None):
        self.name = name
        command = [python or sys.executable, runtimes.__file__, name]
        self._server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._server.communicate()

    def run(self, folder, calls):
        """The list of outputs for each call's feeds."""
        with tempfile.TemporaryDirectory() as scratch:
            for index, feeds in enumerate(calls):
                np.savez(f"{scratch}/in{index}.npz", **feeds)
            print(json.dumps([str(folder), scratch]), file=self._server.stdin, flush=True)
            status = self._server.stdout.readline()
            if not status:
                raise RuntimeError(f"{self._server.args[0]} has no working {self.name}")
            if int(status):
                raise Refused(Path(scratch, "log").read_text(errors="replace")[-1500:])
            return [list(np.load(f"{scratch}/out{index}.npz").values()) for index in range(len(calls))]


def reference(paddle, folder, sampling):
    """Feeds that a model accepts, for several calls, and its outputs on Paddle without any load-time pass."""
    source = Source(folder)
    with tempfile.TemporaryDirectory() as scratch:
        files = write_for_predictor(Model(source.load(), source.format), Path(scratch, "model"))
        for calls in candidate_calls(graphopt.inspect(folder).graph, sampling):
            try:
                results = paddle.run(files, "reference", calls).outputs
            except PaddleFailure:
                continue
            feeds = [{name: tensor.data for name, tensor in call.items()} for call in calls]
            return feeds, [[tensor.data for tensor in result.values()] for result in results]
    raise ValueError(f"{paddle.name} does not run {folder} at any size that was tried")


def are_same(expected, actual):
    """Compares one call's outputs. Converters disagree on whether a single number has rank 0 or 1."""
    pairs = [(np.atleast_1d(want), np.atleast_1d(got)) for want, got in zip(expected, actual, strict=True)]
    return all(want.shape == got.shape and agreeing(want, got, _SIGMOID_ERROR).all() for want, got in pairs)


def verdict(consumer, folder, feeds, expected):
    try:
        return "same" if all(map(are_same, expected, consumer.run(folder, feeds))) else "DIFFERENT"
    except Refused:
        return "refuses"


def parse_model(text):
    """FOLDER[=SHAPE] as the folder, and the sampling that gives its first input that shape."""
    folder, _, shape = text.partition("=")
    first = graphopt.inspect(folder).graph.feeds[0].name
    return Path(folder), Sampling(shapes={first: [int(size) for size in shape.split(",")]} if shape else {})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("consumer", choices=runtimes.CONSUMERS)
    parser.add_argument("--python", help="the interpreter that has the consumer; by default this one")
    parser.add_argument("models", nargs="+", metavar="FOLDER[=SHAPE]", type=parse_model)
    args = parser.parse_args()
    print(f"| Model | Original | `cpu` | `{args.consumer}` |\n|---|---|---|---|")
    with Paddle() as paddle, Consumer(args.consumer, args.python) as consumer:
        for folder, sampling in args.models:
            feeds, expected = reference(paddle, folder, sampling)
            with tempfile.TemporaryDirectory() as scratch:
                outputs = [Path(scratch, target) for target in ("cpu", args.consumer)]
                for output in outputs:
                    graphopt.optimize(folder, target=output.name, verify=False, bench=False).save(output)
                verdicts = [verdict(consumer, each, feeds, expected) for each in (folder, *outputs)]
            print(f"| {folder.name} | {' | '.join(verdicts)} |", flush=True)


if __name__ == "__main__":
    main()
