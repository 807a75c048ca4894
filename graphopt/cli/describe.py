"""The commands that describe a model or the tool."""

import json

import click

import graphopt

from .parameters import json_option, params_option, shapes_option
from .progress import Progress


@click.command("list-passes")
@json_option
def list_passes(as_json: bool) -> None:
    """List the passes, in the order in which they run."""
    from ..pipeline import installed_passes

    passes = installed_passes()
    if as_json:
        click.echo(json.dumps([{"name": p.name, "summary": p.summary, "targets": p.targets} for p in passes], indent=2))
        return
    from ..report.screen import Screen

    rows = [(str(number), p.name, ", ".join(p.targets), p.summary) for number, p in enumerate(passes, 1)]
    Screen().table(("#", "Pass", "Targets", "Summary"), rows, (0,))


@click.command()
@click.argument("model")
@params_option
@shapes_option("--input-shape", "input_shapes", "Estimate memory at this input size. Repeatable.")
@click.option("--text", is_flag=True, help="Print the program itself.")
@json_option
def inspect(model: str, params: str | None, input_shapes: dict[str, list[int]], text: bool, as_json: bool) -> None:
    """Show a model's inputs, outputs, ops, weights and memory.

    \b
    Examples:
      graphopt inspect infer/
      graphopt inspect model.pdmodel --text
    """
    from ..report.screen import Screen

    with Progress("Reading"):
        inspection = graphopt.inspect(model, params, input_shapes=input_shapes)
    if as_json:
        click.echo(json.dumps(inspection.data() | ({"text": inspection.text} if text else {})))
    elif text:
        click.echo(inspection.text, nl=False)
    else:
        inspection.show(Screen())
