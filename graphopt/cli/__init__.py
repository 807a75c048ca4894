"""The command line: parse, call, print. Commands import the engine when they run, so `--help` stays fast."""

import gc
import io
import os
import signal
import sys
from typing import Any

import click

from ..errors import GraphoptError
from ..report.wording import printable
from .compare import bench, diff, verify
from .describe import inspect, list_passes
from .optimize import optimize
from .profile import profile


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, BrokenPipeError):
            raise
        except KeyboardInterrupt:
            ctx.exit(128 + signal.SIGINT)  # Click would exit with 1, which here means that a check failed.
        except Exception as error:
            if os.environ.get("GRAPHOPT_TRACEBACK"):
                import traceback

                click.echo("\n".join(map(printable, traceback.format_exc().splitlines())), err=True)
            raise _BadInput(printable(_explain(error))) from error


def _explain(error: Exception) -> str:
    if isinstance(error, GraphoptError):
        return str(error)
    if isinstance(error, MemoryError):
        return "out of memory. Verify at a smaller --check-shape, or use --no-verify."
    return f"unexpected {error!r}. If Paddle can load the model, report this as a bug; GRAPHOPT_TRACEBACK=1 shows more."


@click.group(
    "graphopt",
    cls=_Commands,
    commands=[optimize, list_passes, inspect, diff, verify, bench, profile],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="graphopt", prog_name="graphopt", message="%(prog)s %(version)s")
def cli() -> None:
    """Make a PaddlePaddle model faster and smaller in memory, and check that its results stay the same.

    \b
    Examples:
      graphopt optimize infer/           writes infer.opt/, and measures it
      graphopt bench infer/ infer.opt/   measures any two models

    Exit status: 0 done, 1 a check failed, 2 bad usage or bad input.
    """


def main() -> None:
    """Run the command line in a process of its own."""
    gc.disable()  # A graph lives until the end, so collecting would only walk it again and again.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Threads only slow down the small tensors of a check.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name must not crash an ASCII terminal.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Raises, so half-written files are removed.
    try:
        cli()
    finally:
        gc.freeze()  # Skips the garbage collection at exit.
