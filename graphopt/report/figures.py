"""The figures that open every view: what was measured, or else what was counted. All are plain text."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ..runtime.bench import Benchmark, Latency, Timing
from ..runtime.settings import SETTINGS
from ..targets.predictor.memory import MemoryEstimate
from .model import Choice, Report, Snapshot
from .wording import change, counted, magnitude, milliseconds, shapes, size

Row = tuple[str, ...]
PAIR_HEADER = ("", "A", "B", "Change")
TUNING_HEADER = ("Rule", "Form tried", "Without", "With", "Outcome")
_PADDLE_CPU_TARGETS = ("cpu", "paddleocr")


class Opening(NamedTuple):
    headline: str
    tone: str  # "passed", "partial" or "failed", as for a verdict.
    rows: list[Row]  # A name, before, after and the change.
    notes: list[str]  # The conditions.
    warning: str | None = None


def opening(report: Report) -> Opening:
    before, after, measured = report.before, report.after, report.measured
    files = size_row("Model size", before.total_bytes, after.total_bytes)
    if measured is None:
        rows = [*work_rows(before, after), *memory_rows(before.memory, after.memory), files]
        note = f"Estimates for {shapes(after.memory.input_shapes) or 'no input'}. Memory leaves out the weights."
        return Opening(f"Speed not measured: {_why_not_measured(report)}.", "partial", rows, [note])
    notes = [conditions(measured)]
    if report.options.target not in _PADDLE_CPU_TARGETS:
        notes.append(f"These times are on Paddle's CPU predictor, and may differ on target {report.options.target}.")
    elif measured.setting == "default" and not after.memory.on_new_ir:
        old, new = size(before.memory.memory_optim_bytes), size(after.memory.memory_optim_bytes)
        if measured.input_shapes == after.memory.input_shapes:
            notes.append(f"With enable_memory_optim(), the peak is an estimated {old} -> {new}.")
    warning = fault_line(measured, "the original", _remedy(measured, report.options.target))
    return Opening(*headline(measured), [*measured_rows(measured), files], notes, warning)


def _remedy(measured: Benchmark, target: str) -> str:
    if measured.setting == measured.asked_setting:
        return f"--target {target} repaired that"
    repairing = SETTINGS[measured.asked_setting].repairing_target
    return "graphopt has no repair for that" if repairing == target else f"--target {repairing} repairs such faults"


def _why_not_measured(report: Report) -> str:
    hint = "; use `graphopt bench`" if report.not_measured == "--no-bench" else ""
    return f"{report.not_measured}{hint}"


def headline(benchmark: Benchmark) -> tuple[str, str]:
    """The speed-up in words, and its tone."""
    speedup, noise = benchmark.speedup, benchmark.noise
    if max(speedup, 1 / speedup) <= 1 + noise:
        verdict, tone = "no clear difference", "partial"
    else:
        verdict, tone = ("faster", "passed") if speedup > 1 else ("slower", "failed")
    return f"Speed-up {speedup:.2f}x: {verdict} (noise {noise:.0%})", tone


def measured_rows(benchmark: Benchmark) -> list[Row]:
    a, b = benchmark.first, benchmark.second
    several = benchmark.sizes if len(benchmark.sizes) > 1 else ()
    return [
        time_row("Latency, mean" if several else "Latency", a.latency_seconds, b.latency_seconds),
        *(_timing_row(each) for each in (*several, benchmark.short) if each),
        size_row("Peak memory", a.peak_memory_bytes, b.peak_memory_bytes),
        size_row("Process memory (RSS)", a.rss_bytes, b.rss_bytes),
    ]


def _timing_row(timing: Timing) -> Row:
    return time_row(f"  at {shapes(timing.input_shapes, 1)}", timing.first_seconds, timing.second_seconds)


def time_row(name: str, before: float, after: float) -> Row:
    digits = 3 if min(before, after) < 1e-3 else 2
    return name, milliseconds(before, digits), milliseconds(after, digits), change(before, after)


def size_row(name: str, before: int, after: int) -> Row:
    return name, size(before), size(after), change(before, after)


def where_measured(sizes: Sequence[Timing] | Sequence[Latency], runtime: str, setting: str, threads: int) -> str:
    inputs = f"{len(sizes)} sizes in turn" if len(sizes) > 1 else shapes(sizes[0].input_shapes) or "no input"
    clock = "CPU time on 1 thread" if threads == 1 else f"wall time on {threads} threads"
    return f"{inputs} on {runtime} {SETTINGS[setting].description}, in {clock}"


def conditions(benchmark: Benchmark) -> str:
    where = where_measured(benchmark.sizes, benchmark.runtime, benchmark.setting, benchmark.threads)
    return f"Measured for {where}. Peak memory leaves out the weights."


def fault_line(benchmark: Benchmark, name: str, remedy: str) -> str | None:
    """Says so if the first model does not run under the setting that was asked for."""
    if benchmark.first_fault is None:
        return None
    asked, fallback = (SETTINGS[each].description for each in (benchmark.asked_setting, benchmark.first_setting))
    verb = benchmark.first_fault.split()[0].replace("raises", "raises an error")
    if benchmark.setting != benchmark.asked_setting:
        return f"Paddle can run neither model {asked}: {name} {verb}, and was timed {fallback}. {remedy}."
    return f"Paddle cannot run {name} that way: it {verb}, so it was timed {fallback}. {remedy}."


def at_least(figure: str, is_complete: bool) -> str:
    return figure if is_complete else f"{figure} or more"


def _estimate_row(name: str, show: Callable[[int], str], before: tuple[int, bool], after: tuple[int, bool]) -> Row:
    """Each side is a count, and whether it is complete. Only complete counts can be compared."""
    (old, is_old_complete), (new, is_new_complete) = before, after
    cells = at_least(show(old), is_old_complete), at_least(show(new), is_new_complete)
    return name, *cells, change(old, new) if is_old_complete and is_new_complete else ""


def work_rows(before: Snapshot, after: Snapshot) -> list[Row]:
    both = before.work, after.work
    return [
        _estimate_row("Multiply-adds", magnitude, *((each.multiply_adds, each.is_complete) for each in both)),
        _estimate_row("Bytes moved", size, *((each.bytes_moved, each.is_complete) for each in both)),
    ]


def peak_setting(memory: MemoryEstimate) -> str:
    """The setting that `peak_bytes` is for."""
    return SETTINGS["new-ir" if memory.on_new_ir else "default"].description


def memory_estimates(memory: MemoryEstimate) -> dict[str, int]:
    """The peak under each setting."""
    if memory.on_new_ir:
        return {"Peak memory, Paddle 3's new IR": memory.peak_bytes}
    return {
        "Peak memory, default predictor": memory.peak_bytes,
        "  with enable_memory_optim()": memory.memory_optim_bytes,
        "  with the new executor": memory.new_executor_bytes,
    }


def memory_rows(before: MemoryEstimate, after: MemoryEstimate) -> list[Row]:
    """The two are for different IRs only when a JSON model is compared with a ProgramDesc."""
    old, new = memory_estimates(before), memory_estimates(after)
    if old.keys() != new.keys():
        old, new = ({"Peak memory, default predictor": each.peak_bytes} for each in (before, after))
    return [_estimate_row(name, size, (old[name], before.is_complete), (new[name], after.is_complete)) for name in new]


def memory_note(memory: MemoryEstimate) -> str:
    inputs = f" for {shapes(memory.input_shapes)}" if memory.input_shapes else ""
    return f"Memory is an estimate{inputs}. Not counted: {'; '.join(['weights', *memory.omissions])}."


def program_rows(before: Snapshot, after: Snapshot) -> list[Row]:
    return [
        ("Ops", f"{before.ops:,}", f"{after.ops:,}", change(before.ops, after.ops)),
        size_row("Program", before.program_bytes, after.program_bytes),
        size_row("Weights", before.weight_bytes, after.weight_bytes),
    ]


def detail_rows(report: Report) -> list[Row]:
    """The counts and estimates that the opening does not have."""
    before, after = report.before, report.after
    estimates = [*work_rows(before, after), *memory_rows(before.memory, after.memory)] if report.measured else []
    return [*estimates, *program_rows(before, after)]


def tuning_line(choices: tuple[Choice, ...]) -> str:
    untried = sum(each.outcome == "out of time" for each in choices)
    chosen = sum(each.outcome == "chosen" for each in choices)
    rest = f" No time was left for {untried:,} more; --tune-seconds gives more." if untried else ""
    if any(each.outcome == "slower on short inputs" for each in choices):
        rest += " With --bench-shape, only your own lengths count."
    return f"Tuning tried {counted(len(choices) - untried, 'other form')} and chose {chosen or 'none'}.{rest}"


def tuning_row(choice: Choice) -> Row:
    is_timed = choice.seconds_without and choice.seconds_with
    times = time_row("", choice.seconds_without or 0, choice.seconds_with or 0)[1:3] if is_timed else ("", "")
    return choice.form.rule, choice.form.name, *times, ": ".join(filter(None, (choice.outcome, choice.reason)))
