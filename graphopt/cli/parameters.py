"""Option types, and the options that several commands share."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ..ir import Array

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def parse_names(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> list[str]:
    return [name.strip() for names in lists for name in names.split(",") if name.strip()]


def parse_shapes(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> dict[str, list[int]]:
    return dict(map(_parse_shape, texts))


def parse_shape_sets(_: click.Context, __: click.Parameter, texts: tuple[str, ...]) -> list[dict[str, list[int]]]:
    """An input that is named several times has each of its shapes in turn. One that is named once keeps its shape."""
    by_name: dict[str, list[list[int]]] = {}
    for name, shape in map(_parse_shape, texts):
        by_name.setdefault(name, []).append(shape)
    count = max(map(len, by_name.values()), default=0)
    for name, shapes in by_name.items():
        if len(shapes) not in (1, count):
            raise click.BadParameter(f"{name} has {len(shapes)} shapes and another input {count}. Give 1 or {count}.")
    return [{name: shapes[index % len(shapes)] for name, shapes in by_name.items()} for index in range(count)]


def _parse_shape(text: str) -> tuple[str, list[int]]:
    if not (match := re.fullmatch(r"(.+):((?:-1|[1-9]\d{0,8})(?:, ?(?:-1|[1-9]\d{0,8}))*)", text)):
        raise click.BadParameter(f"{text!r} is not a name with sizes, such as x:1,3,48,-1.")
    return match[1], [int(size) for size in match[2].split(",")]


def parse_size(_: click.Context, __: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?(?:([kmgt])(i?))?b?", text.lower())):
        raise click.BadParameter(f"{text!r} is not a size, such as 200MiB or 1.5GB.")
    power = "kmgt".index(match[2]) + 1 if match[2] else 0
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def _load_arrays(_: click.Context, __: click.Parameter, path: str | None) -> dict[str, Array] | None:
    if path is None:
        return None
    from ..formats.arrays import read_arrays

    return read_arrays(Path(path))


def names_option(flag: str, help: str, metavar: str = "A,B") -> Decorator:
    return click.option(flag, metavar=metavar, multiple=True, callback=parse_names, help=help)


def shapes_option(flag: str, name: str, help: str) -> Decorator:
    return click.option(flag, name, metavar="NAME:DIMS", multiple=True, callback=parse_shapes, help=help)


def shape_sets_option(flag: str, name: str) -> Decorator:
    help = "Measure at this input size. Name an input again for several sizes, which are used in turn."
    return click.option(flag, name, metavar="NAME:DIMS", multiple=True, callback=parse_shape_sets, help=help)


def setting_option(default: str | None, more_help: str = "") -> Decorator:
    help = "How Paddle is set up: default, paddleocr (as PaddleOCR 3 does), memory-optim, new-executor or no-onednn."
    return click.option("--setting", metavar="NAME", default=default, help=help + more_help)


def batch_size_option(help: str) -> Decorator:
    return click.option("--batch-size", metavar="N", type=int, help=help)


params_option = click.option("--params", metavar="PATH", help="The weight file or folder, if it is not beside MODEL.")
python_option = click.option("--python", metavar="PATH", help="The interpreter whose Paddle to use.")
threads_option = click.option(
    "--threads", metavar="N", type=int, default=1, help="Measure on N threads (default 1), then in wall time."
)
require_verified_option = click.option(
    "--require-verified", is_flag=True, help="Fail on a partial or skipped verification too."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _together(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


checking_options = _together(
    click.option(
        "--runtime",
        type=click.Choice(["builtin", "paddle"]),
        help="Verify on this alone. By default: builtin (NumPy), and Paddle too if it is installed.",
    ),
    python_option,
    shapes_option("--check-shape", "check_shapes", "Verify with this input size. Repeatable."),
    click.option("--check-data", metavar="FILE.npz", callback=_load_arrays, help="Verify with these inputs."),
)
measuring_options = _together(
    python_option,
    shape_sets_option("--input-shape", "input_shapes"),
    batch_size_option("Bring N rows or sequences in every call (default 1)."),
    setting_option("default"),
    threads_option,
    click.option(
        "--seconds", type=click.FloatRange(0.01, 600), metavar="S", default=2, help="Time each model this long."
    ),
)
