"""The `optimize` command."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import graphopt

from ..options import TARGETS
from ..report import format_of
from .parameters import (
    batch_size_option,
    checking_options,
    names_option,
    params_option,
    parse_size,
    require_verified_option,
    setting_option,
    shape_sets_option,
    shapes_option,
    threads_option,
)
from .progress import Progress

if TYPE_CHECKING:
    from ..ir import Graph


@click.command()
@click.argument("model")
@click.option("-o", "--out", metavar="OUT", help="Where to write. By default beside MODEL, with .opt in the name.")
@params_option
@click.option(
    "--target",
    type=click.Choice(TARGETS),
    default=TARGETS[0],
    help="cpu (default): Paddle Inference on CPU. paddleocr: the same with Paddle 3's new IR. "
    "gpu: Paddle on a GPU (untried). onnx: paddle2onnx. openvino: OpenVINO. lite: Paddle Lite. portable: those four.",
)
@click.option(
    "--format",
    type=click.Choice(["json", "pdmodel"]),
    help="The format to write (default: the input's, if the target reads it). "
    "pdmodel converts a Paddle 3 export for Paddle 2.6 and others.",
)
@click.option("--paddle-version", metavar="X.Y", help="Leave out the repairs that this release does not need.")
@names_option("--passes", "Run only these passes.")
@names_option("--skip", "Leave out these passes.")
@shapes_option("--input-shape", "input_shapes", "Fix an input's sizes in the output; -1 leaves one open. Repeatable.")
@batch_size_option("Promise that every call brings N rows or sequences.")
@names_option("--outputs", "Keep only these results.")
@click.option(
    "--max-growth",
    metavar="PERCENT",
    type=float,
    default=10,
    help="Let the model grow by this plus 1 MiB (default 10).",
)
@click.option("--no-verify", is_flag=True, help="Do not compare the results of the two models.")
@checking_options
@click.option("--no-bench", is_flag=True, help="Do not time the two models on Paddle.")
@shape_sets_option("--bench-shape", "bench_shapes")
@setting_option(None, " By default it follows the target and the format.")
@threads_option
@click.option("--tune", is_flag=True, help="Time other forms of the rewrites on your Paddle, and keep the fastest.")
@click.option("--tune-seconds", metavar="S", type=float, default=60, help="Stop tuning after this long (default 60).")
@click.option("--min-speedup", metavar="X", type=float, help="Fail if the speed-up is below X, beyond the noise.")
@names_option("--require", "Fail unless this pass changes something. Repeatable.", "PASS")
@require_verified_option
@click.option(
    "--max-memory", metavar="SIZE", callback=parse_size, help="Fail if the estimated peak memory is over SIZE."
)
@click.option("--max-size", metavar="SIZE", callback=parse_size, help="Fail if program and weights are over SIZE.")
@click.option("--report", "reports", metavar="FILE", multiple=True, help="Write a .md, .json or .html report too.")
@names_option("--dump-after", "Print the program after this pass, or after `all`.", "PASS")
@click.option("--dry-run", is_flag=True, help="Write nothing but the --report files.")
@click.option("-q", "--quiet", is_flag=True, help="Print only failures.")
@click.option("-v", "--verbose", is_flag=True, help="Print every rewrite, applied or not.")
@click.pass_context
def optimize(
    context: click.Context,
    /,
    model: str,
    out: str | None,
    params: str | None,
    format: str | None,
    passes: list[str],
    no_verify: bool,
    no_bench: bool,
    reports: Sequence[str],
    dump_after: list[str],
    dry_run: bool,
    quiet: bool,
    verbose: bool,
    **options: Any,
) -> None:
    """Optimize a model, verify and time it, and write it with a report.

    MODEL is a program file, its folder, or the prefix given to paddle.jit.save.

    \b
    Examples:
      graphopt optimize model.pb
      graphopt optimize infer/ -o deploy/ --report report.html
      graphopt optimize infer/ --target portable --input-shape x:1,3,48,-1
      graphopt optimize infer/ --min-speedup 1.2 --bench-shape x:1,3,48,320
    """
    from ..formats.output import Destination, check_report_path
    from ..report import terminal
    from ..report.screen import Screen
    from ..targets import source_for

    source = source_for(options["target"], model, params, format)
    report_paths = list(map(Path, reports))
    destination = None if dry_run else Destination(source, out)  # Rejects a bad output path before the slow work.
    for path in report_paths:
        format_of(path)
        check_report_path(source, path, destination.program if destination else None)
    chose_passes = context.get_parameter_source("passes") is click.core.ParameterSource.COMMANDLINE
    with Progress("Reading", quiet or bool(dump_after)) as progress:
        result = graphopt.optimize(
            source,
            passes=passes if chose_passes else None,
            verify=not no_verify,
            bench=not no_bench,
            after_pass=_dumper(dump_after) if dump_after else None,
            progress=progress,
            **options,
        )
        progress("Writing")
        saved = result.save(out) if destination else None
        for path in report_paths:
            result.save_report(path)
    screen = Screen()
    if not quiet:
        terminal.show_summary(screen, result.report, verbose)
        stale = destination.program if destination and destination.program.exists() else None
        terminal.show_outcome(screen, result.report, (saved.written if saved else []) + report_paths, stale, dry_run)
    elif not result.ok or result.report.withdrawn:
        terminal.show_checks(screen, result.report)
    if saved and saved.warning:
        screen.paragraph(saved.warning, "yellow")
    context.exit(0 if result.ok else 1)


def _dumper(names: Sequence[str]) -> Callable[[str, Graph], None]:
    """Prints the program after each of these passes. Passes run in rounds, so a repeat of the last text is left out."""
    from ..formats.text import format_graph
    from ..pipeline import installed_passes, select_passes

    chosen = {each.name for each in select_passes(installed_passes(), None if "all" in names else names, ())}
    last = ""

    def dump(name: str, graph: Graph) -> None:
        nonlocal last
        if name in chosen and (text := format_graph(graph)) != last:
            click.echo(f"# after {name}\n{text}")
            last = text

    return dump
