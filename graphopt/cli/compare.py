"""The commands that compare two models."""

import json
from typing import Any

import click

import graphopt

from .parameters import (
    batch_size_option,
    checking_options,
    json_option,
    measuring_options,
    require_verified_option,
)
from .progress import Progress


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@checking_options
@batch_size_option("Bring N rows or sequences in every call.")
@require_verified_option
@click.pass_context
def verify(context: click.Context, /, first: str, second: str, require_verified: bool, **options: Any) -> None:
    """Check that model B computes what model A does.

    \b
    Examples:
      graphopt verify infer/ infer.opt/
      graphopt verify a.pdmodel b.pdmodel --check-shape x:2,3,64,64
    """
    from ..report.screen import Screen
    from ..report.terminal import show_verdict

    with Progress("Verifying"):
        verification = graphopt.verify(first, second, **options)
    show_verdict(Screen(), verification)
    accepted = verification.status == "passed" if require_verified else verification.status != "failed"
    context.exit(0 if accepted else 1)


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@json_option
@click.pass_context
def diff(context: click.Context, /, first: str, second: str, as_json: bool) -> None:
    """Compare two models by structure and weights.

    The names of inner variables, debug attributes and the order of independent ops do not count.

    \b
    Example:
      graphopt diff old/ new/
    """
    from ..report.screen import Screen

    with Progress("Comparing"):
        difference = graphopt.diff(first, second)
    if as_json:
        click.echo(json.dumps(difference.data()))
    else:
        difference.show(Screen())
    context.exit(0 if difference.same else 1)


@click.command()
@click.argument("first", metavar="A")
@click.argument("second", metavar="B")
@measuring_options
@json_option
def bench(first: str, second: str, as_json: bool, **options: Any) -> None:
    """Measure two models side by side on real Paddle.

    \b
    Examples:
      graphopt bench infer/ infer.opt/ --input-shape x:1,3,48,320
      graphopt bench infer/ infer.opt/ --setting paddleocr --threads 4 \\
          --input-shape x:1,3,48,320 --input-shape x:6,3,48,640
    """
    from ..report.benchmark import benchmark_data, show_benchmark
    from ..report.screen import Screen

    with Progress("Measuring"):
        benchmark = graphopt.bench(first, second, **options)
    if as_json:
        click.echo(json.dumps(benchmark_data(benchmark)))
    else:
        show_benchmark(Screen(), benchmark)
