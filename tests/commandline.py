"""Runs the command line, and makes the files that its tests need."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

from graphopt.cli import cli
from graphopt.formats import program_desc_pb2 as wire

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
LSTM, CONVNET, LOOP = EXAMPLES / "model.pb", EXAMPLES / "convnet", EXAMPLES / "loop.pdmodel"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def text(self):
        """Standard output, unwrapped."""
        return " ".join(self.out.split())

    @property
    def json(self):
        return json.loads(self.out)


def run(*arguments, status=0):
    """Run a command in this process. A `status` of None accepts any."""
    out, err, code = io.StringIO(), io.StringIO(), None
    with redirect_stdout(out), redirect_stderr(err):
        try:
            cli.main(list(map(str, arguments)), "graphopt")
        except SystemExit as exit:
            code = exit.code
    outcome = Outcome(code, out.getvalue(), err.getvalue())
    assert status in (None, code), outcome
    return outcome


def optimize(*arguments, status=0):
    return run("optimize", "--runtime", "builtin", *arguments, status=status)


def spawn(*arguments, status=0, env=(), launcher=("-m", "graphopt"), **options):
    """Run a command in a process of its own."""
    command = [sys.executable, *map(str, (*launcher, *arguments))]
    done = subprocess.run(
        command, env=os.environ | dict(env), capture_output=True, encoding="utf-8", errors="replace", **options
    )
    outcome = Outcome(done.returncode, done.stdout, done.stderr)
    assert outcome.status == status, outcome
    return outcome


def refused(watched, *arguments):
    """Run a command that must exit 2 with one line, and change nothing under `watched`. Returns the line."""
    before = contents(watched)
    outcome = run(*arguments, status=2)
    assert outcome.out == "" and len(outcome.err.splitlines()) == 1, outcome
    assert contents(watched) == before
    return outcome.err


def contents(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def copy_example(example, folder):
    """Returns the copy's path."""
    if example.is_dir():
        return Path(shutil.copytree(example, folder / example.name))
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(example.with_suffix(".pdiparams"), folder)
    return Path(shutil.copy(example, folder))


def read_message(path):
    return wire.ProgramDesc.FromString(path.read_bytes())


def split_weights(program, folder):
    """Write a model again as `__model__` with a file for each weight. Returns the folder."""
    from graphopt.formats.source import Source
    from graphopt.formats.weights import write_record

    folder.mkdir()
    shutil.copy(program, folder / "__model__")
    source = Source(program)
    for value in source.format.stored_values(source.load()):
        (folder / value.name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / value.name).open("wb") as file:
            write_record(file, value)
    return folder
