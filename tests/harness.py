"""Helpers that the tests share."""

import tempfile
import textwrap
from collections import Counter
from pathlib import Path

import graphopt
from graphopt.formats.format import Model
from graphopt.formats.output import write_combined
from graphopt.formats.program_desc import PROGRAM_DESC
from graphopt.formats.source import Source
from graphopt.formats.text import format_graph, parse_graph
from graphopt.formats.weight_info import needs_info
from graphopt.options import Options
from graphopt.pipeline import prepare
from graphopt.runtime.files import Files
from graphopt.runtime.samples import Sampling, candidate_calls
from graphopt.runtime.settings import VERIFIED
from graphopt.runtime.verdict import RejectedInputsError
from graphopt.runtime.verify_paddle import PaddleCheck

SETTINGS = (*VERIFIED, "no-onednn", "memory-optim")


def save(program, folder):
    """Write a graph, or a program in text form, as model.pdmodel and model.pdiparams. Returns the files."""
    return write_combined(parse_graph(program) if isinstance(program, str) else program, folder / "model")


def op_counts(result):
    return Counter(op.type for op in result.graph.ops() if op.type not in ("feed", "fetch"))


def missed(result):
    """The reasons for all refusals, as one text."""
    return "\n".join(miss.reason for record in result.report.stages for miss in record.missed)


def body(result):
    """The optimized program's ops, as text."""
    lines = format_graph(result.graph).splitlines()
    return "\n".join(line for line in lines if not line.startswith(("feed ", "weight ", "fetch ")))


def check_on_paddle(paddle, original, optimized, batch_size=None, settings=SETTINGS):
    """Compare two graphs on a real Paddle, at the first sizes that the original accepts."""
    rejections = []
    with tempfile.TemporaryDirectory() as folder:
        before = Files.write(Model(original, PROGRAM_DESC), Path(folder, "original"), False)
        after = Files.write(Model(optimized, PROGRAM_DESC), Path(folder, "optimized"), needs_info(optimized))
        for calls in candidate_calls(original, Sampling(batch_size)):
            try:
                verdict = PaddleCheck(paddle, before, calls).check(after, settings)
            except RejectedInputsError as error:
                rejections.append(error)
                continue
            assert verdict.status != "failed" and verdict.compared, verdict.reasons
            return
    raise AssertionError(f"{paddle.name} does not run the original: {rejections[:1]}")


class Checker:
    """Optimizes a model, and checks all that must hold of any result. Tests get one as the `check` fixture."""

    def __init__(self, paddles, folder):
        self.paddles, self.folder = paddles, folder

    def __call__(self, model, expected=None, *, status="passed", on_paddle=True, **options):
        """`model` is a program in text form, or a path. `expected` is the text of the optimized ops."""
        path = save(model, self.folder / "input")[0] if isinstance(model, str) else model
        result = graphopt.optimize(path, runtime="builtin", **options)
        verification = result.report.verification
        assert not result.report.withdrawn
        assert verification.status == status, (verification, body(result))
        if expected is not None:
            assert body(result) == textwrap.dedent(expected).strip()
        again = graphopt.optimize(result.program, result.params, **{**options, "verify": False, "bench": False})
        assert [rewrite for record in again.report.stages for rewrite in record.rewrites] == []
        assert again.program == result.program
        original = prepare(Source(path).load(), Options(outputs=options.get("outputs", ())))
        shapes = options.get("input_shapes")
        sized = prepare(original, Options(input_shapes=shapes)) if shapes else original
        for paddle in self.paddles if on_paddle else ():
            check_on_paddle(paddle, sized, result.graph, options.get("batch_size"))
        return result
