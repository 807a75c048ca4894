"""The command that times a model's ops."""

import json
from pathlib import Path
from typing import Any

import click

import graphopt

from ..errors import GraphoptError
from .parameters import json_option, measuring_options, params_option
from .progress import Progress


@click.command()
@click.argument("model")
@params_option
@measuring_options
@click.option(
    "--top", metavar="N", type=click.IntRange(1), default=15, help="List this many types and ops (default 15)."
)
@click.option("--report", metavar="FILE.html", type=Path, help="Write a page with a chart and every op too.")
@json_option
def profile(model: str, params: str | None, top: int, report: Path | None, as_json: bool, **options: Any) -> None:
    """Show where a model spends its time on real Paddle.

    \b
    Examples:
      graphopt profile infer/ --input-shape x:1,3,48,320
      graphopt profile infer.opt/ --report profile.html
    """
    from ..formats.output import check_report_path, write_report
    from ..formats.source import Source
    from ..report.screen import Screen

    if report:
        if report.suffix.lower() != ".html":
            raise GraphoptError(f"{report} does not name a web page. End it in .html, or use --json.")
        check_report_path(Source(model, params), report)
    with Progress("Profiling"):
        measured = graphopt.profile(model, params, **options)
    if report:
        write_report(report, measured.html())
    if as_json:
        click.echo(json.dumps(measured.data()))
        return
    screen = Screen()
    measured.show(screen, top)
    if report:
        screen.paths("Wrote", [report])
