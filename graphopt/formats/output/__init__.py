"""Writes models and reports to disk."""

from .destination import Destination
from .reports import check_report_path, write_report
from .scratch import write_combined, write_for_jit_load, write_for_predictor

__all__ = [
    "Destination",
    "check_report_path",
    "write_combined",
    "write_for_jit_load",
    "write_for_predictor",
    "write_report",
]
