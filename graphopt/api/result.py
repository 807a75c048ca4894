"""What `optimize` returns."""

from __future__ import annotations

import io
from dataclasses import dataclass
from pathlib import Path

from ..formats.format import Model
from ..formats.output import Destination, check_report_path, write_report
from ..formats.source import PathLike, Source
from ..formats.weights import write_records
from ..ir import Graph
from ..report import format_of, render
from ..report.model import Report


@dataclass(frozen=True)
class Result:
    """An optimized model in memory. Do not use it unless `ok`."""

    source: Source
    graph: Graph
    program: bytes
    report: Report

    def __repr__(self) -> str:
        return f"<Result: {self.report.gist}>"

    @property
    def ok(self) -> bool:
        """Whether neither verification nor a gate failed."""
        return self.report.ok

    @property
    def params(self) -> bytes | None:
        """The weights as one combined file, or None if they were absent."""
        if not self.graph.has_weights:
            return None
        file = io.BytesIO()
        write_records(file, self.source.output_format.stored_values(self.graph))
        return file.getvalue()

    def render(self, format: str) -> str:
        """The report as "md", "json" or "html"."""
        return render(self.report, format)

    def save(self, out: PathLike | None = None) -> Destination:
        """Write the model in the input's layout, with its Markdown report. Unless `ok`, write only the report."""
        destination = Destination(self.source, out)
        if self.ok:
            destination.write(Model(self.graph, self.source.output_format), self.program, self.render("md"))
        else:
            destination.write_report_alone(self.render("md"))
        return destination

    def save_report(self, path: PathLike) -> None:
        """Write the report in the format that the file's extension names."""
        check_report_path(self.source, Path(path))
        write_report(Path(path), self.render(format_of(path)))
