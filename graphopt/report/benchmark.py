"""The views of what `graphopt bench` measures."""

from ..runtime.bench import Benchmark
from .json import SCHEMA, Data
from .screen import Screen
from .wording import change, milliseconds, shapes, size


def benchmark_data(benchmark: Benchmark) -> Data:
    measurements = {"first": benchmark.first._asdict(), "second": benchmark.second._asdict()}
    return {"schema": SCHEMA, **vars(benchmark), **measurements}


def show_benchmark(screen: Screen, benchmark: Benchmark) -> None:
    screen.paragraph(f"{benchmark.runtime}, {benchmark.setting} setting, {shapes(benchmark.input_shapes)}", "bold")
    a, b = benchmark.first, benchmark.second
    rows = [
        (
            "Latency",
            milliseconds(a.latency_seconds),
            milliseconds(b.latency_seconds),
            change(a.latency_seconds, b.latency_seconds),
        ),
        (
            "Peak memory",
            size(a.peak_memory_bytes),
            size(b.peak_memory_bytes),
            change(a.peak_memory_bytes, b.peak_memory_bytes),
        ),
        (
            "Load time",
            milliseconds(a.load_seconds),
            milliseconds(b.load_seconds),
            change(a.load_seconds, b.load_seconds),
        ),
    ]
    screen.table(("", "A", "B", "Change"), rows, (1, 2, 3))
    screen.paragraph("Times are the best seen, in CPU time on one thread. Memory leaves out the weights.", "dim")
