"""The report as JSON. schema.json, beside this file, describes it."""

import json
import math
from dataclasses import asdict
from typing import Any

from ..rewrite import OpRecord, PassRecord
from ..runtime.verdict import Verification
from .model import Report, Snapshot

SCHEMA = 1
Data = dict[str, Any]


def render(report: Report) -> str:
    return json.dumps(report_data(report)) + "\n"


def report_data(report: Report) -> Data:
    return {
        "schema": SCHEMA,
        "model": report.model,
        "ok": report.ok,
        "target": report.options.target,
        "paddle_version": report.options.paddle_version,
        "batch_size": report.options.batch_size,
        "has_weights": report.weights_sought is None,
        "before": snapshot_data(report.before),
        "after": snapshot_data(report.after),
        "verification": _verification(report.verification),
        "withdrawn": [dict(zip(("pass", "rule", "at", "location", "reason"), each)) for each in report.withdrawn],
        "gates": [gate._asdict() for gate in report.gates],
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
        "floor_memory_bytes": snapshot.memory.floor_bytes,
        "memory_input_shapes": snapshot.memory.input_shapes,
        "memory_omissions": snapshot.memory.omissions,
        "op_counts": snapshot.op_counts,
    }


def _verification(verification: Verification) -> Data:
    error = float(verification.max_error)
    return asdict(verification) | {"max_error": error if math.isfinite(error) else None}  # JSON has no NaN.


def _pass(record: PassRecord) -> Data:
    rewrites = [each._asdict() | {"removed": _ops(each.removed), "added": _ops(each.added)} for each in record.rewrites]
    return {"name": record.name, "rewrites": rewrites, "missed": [miss._asdict() for miss in record.missed]}


def _ops(ops: tuple[OpRecord, ...]) -> list[Data]:
    return [op._asdict() for op in ops]
