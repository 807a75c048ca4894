"""The report as JSON. schema.json, beside this file, describes it."""

import json
import math
from dataclasses import asdict
from typing import Any

from ..rewrite import OpRecord, PassRecord
from ..runtime.bench import Benchmark, Timing
from ..runtime.verdict import Verification
from .model import Choice, Report, Snapshot

SCHEMA = 1
Data = dict[str, Any]


def render(report: Report) -> str:
    return json.dumps(report_data(report)) + "\n"


def report_data(report: Report) -> Data:
    return {
        "schema": SCHEMA,
        "model": report.model,
        "ok": report.ok,
        "measured": measured_data(report.measured, "before", "after") if report.measured else None,
        "not_measured": report.not_measured,
        "target": report.options.target,
        "audience": {name: getattr(report.audience, name) for name in ("runs_on", "lacks", "other_targets")},
        "paddle_version": report.options.paddle_version,
        "batch_size": report.options.batch_size,
        "has_weights": report.weights_sought is None,
        "before": snapshot_data(report.before),
        "after": snapshot_data(report.after),
        "verification": _verification(report.verification),
        "withdrawn": [dict(zip(("pass", "rule", "at", "location", "reason"), each)) for each in report.withdrawn],
        "gates": [gate._asdict() for gate in report.gates],
        "tuning": None if report.tuning is None else list(map(_choice, report.tuning)),
        "advice": report.advice,
        "passes": list(map(_pass, report.passes)),
        "fitting": _pass(report.fitting),
        "repairs": [
            {"fault": fault, "places": count, "since": f"{major}.{minor}" if major else None}
            for (fault, (major, minor)), count in report.fitting.repairs.items()
        ],
    }


def snapshot_data(snapshot: Snapshot) -> Data:
    return {
        "ops": snapshot.ops,
        "program_bytes": snapshot.program_bytes,
        "weight_bytes": snapshot.weight_bytes,
        "peak_memory_bytes": snapshot.memory.peak_bytes,
        "memory_setting": "new-ir" if snapshot.memory.on_new_ir else "default",
        "memory_optim_bytes": snapshot.memory.memory_optim_bytes,
        "new_executor_bytes": snapshot.memory.new_executor_bytes,
        "floor_memory_bytes": snapshot.memory.floor_bytes,
        "memory_input_shapes": snapshot.memory.input_shapes,
        "memory_omissions": snapshot.memory.omissions,
        **dict(zip(("multiply_adds", "bytes_moved", "work_is_complete"), snapshot.work)),
        "op_counts": snapshot.op_counts,
    }


def measured_data(benchmark: Benchmark, first: str, second: str) -> Data:
    """`first` and `second` are the keys for the two models."""

    def timing(each: Timing) -> Data:
        seconds = {f"{first}_seconds": each.first_seconds, f"{second}_seconds": each.second_seconds}
        return {"input_shapes": each.input_shapes, **seconds, "speedup": each.speedup, "noise": each.noise}

    return {
        "speedup": benchmark.speedup,
        "noise": benchmark.noise,
        "runtime": benchmark.runtime,
        "setting": benchmark.setting,
        "threads": benchmark.threads,
        "input_shapes": benchmark.input_shapes,
        first: benchmark.first._asdict(),
        second: benchmark.second._asdict(),
        "asked_setting": benchmark.asked_setting,
        f"{first}_setting": benchmark.first_setting,
        f"{first}_fault": benchmark.first_fault,
        "sizes": list(map(timing, benchmark.sizes)),
        "short": timing(benchmark.short) if benchmark.short else None,
        "round_speedups": benchmark.round_speedups,
        "op_seconds": dict(zip((first, second), benchmark.op_seconds)),
    }


def _choice(choice: Choice) -> Data:
    rest = choice._asdict()
    return dict(zip(("pass", "rule", "form"), rest.pop("form"))) | rest


def _verification(verification: Verification) -> Data:
    error = float(verification.max_error)
    return asdict(verification) | {"max_error": error if math.isfinite(error) else None}  # JSON has no NaN.


def _pass(record: PassRecord) -> Data:
    rewrites = [each._asdict() | {"removed": _ops(each.removed), "added": _ops(each.added)} for each in record.rewrites]
    return {"name": record.name, "rewrites": rewrites, "missed": [miss._asdict() for miss in record.missed]}


def _ops(ops: tuple[OpRecord, ...]) -> list[Data]:
    return [op._asdict() for op in ops]
