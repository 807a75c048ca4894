"""The views of what `graphopt bench` measures."""

from ..runtime.bench import Benchmark
from ..runtime.settings import SETTINGS
from . import figures
from .json import SCHEMA, Data, measured_data
from .screen import Screen
from .terminal import show_opening


def benchmark_data(benchmark: Benchmark) -> Data:
    return {"schema": SCHEMA, **measured_data(benchmark, "first", "second")}


def show_benchmark(screen: Screen, benchmark: Benchmark) -> None:
    load = figures.time_row("Load time", benchmark.first.load_seconds, benchmark.second.load_seconds)
    target = SETTINGS[benchmark.setting].repairing_target
    warning = figures.fault_line(benchmark, "A", f"`graphopt optimize --target {target}` repairs such faults")
    rows, notes = [*figures.measured_rows(benchmark), load], [figures.conditions(benchmark)]
    show_opening(screen, figures.Opening(*figures.headline(benchmark), rows, notes, warning), figures.PAIR_HEADER)
