"""What `graphopt profile` measures, and its views."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..runtime.attribution import Shape
from ..runtime.bench import Latency
from ..runtime.profile import OpTime
from .figures import where_measured
from .json import SCHEMA, Data
from .markup import page, table, tag
from .plot import bar_chart
from .screen import Screen
from .wording import counted, milliseconds, printable, shapes, short_list, size, tally

_TYPE_HEADER = ("Time", "Share", "Op type", "Ops", "Kernels")
_OP_HEADER = ("Time", "Share", "Op", "Kernel", "Shapes and source")
_NOTE = "Times are the best seen. Ops are those that Paddle ran, after its fusions."
_LOOP_NOTE = "This executor reports a loop as one op. On Paddle 3, --setting new-executor times the ops inside."
_MOST_BARS = 15


class TypeTime(NamedTuple):
    type: str
    seconds: float
    ops: int
    kernels: tuple[str, ...]  # The one with the most time comes first.


@dataclass(frozen=True, repr=False)
class Profile:
    model: str
    runtime: str
    setting: str
    threads: int
    input_shapes: dict[str, Shape]  # The first set.
    latency_seconds: float  # Of a whole call, without the cost of tracing it. The mean over `sizes`.
    peak_memory_bytes: int
    rss_bytes: int
    sizes: tuple[Latency, ...]  # The sets of sizes that were used in turn.
    short: Latency | None  # For a sequence model, a call at a short length.
    ops: tuple[OpTime, ...]  # In the order in which they ran.

    @cached_property
    def op_seconds(self) -> float:
        return sum(op.seconds for op in self.ops)

    @property
    def slowest(self) -> list[OpTime]:
        return sorted(self.ops, key=lambda op: -op.seconds)

    @property
    def types(self) -> list[TypeTime]:
        """The slowest type comes first."""
        counts = Counter(op.type for op in self.ops)
        times: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for op in self.ops:
            times[op.type][op.kernel] += op.seconds
        totals = (
            TypeTime(type, sum(kernels.values()), counts[type], tuple(sorted(kernels, key=lambda k: -kernels[k])))
            for type, kernels in times.items()
        )
        return sorted(totals, key=lambda total: -total.seconds)

    def __repr__(self) -> str:
        shares = short_list([f"{each.type} {self._share(each.seconds)}" for each in self.types])
        return printable(f"<Profile of {self.model} on {self.runtime}: {milliseconds(self.latency_seconds)}; {shares}>")

    def data(self) -> Data:
        lists = {name: [each._asdict() for each in getattr(self, name)] for name in ("sizes", "types", "ops")}
        short = self.short._asdict() if self.short else None
        return {"schema": SCHEMA, **vars(self), "op_seconds": self.op_seconds, "short": short, **lists}

    def show(self, screen: Screen | None = None, top: int = 15) -> None:
        """Print the `top` slowest op types and ops."""
        screen = screen or Screen()
        screen.paragraph(self._conditions(), "bold")
        screen.paragraph(self._totals())
        screen.line()
        screen.table(_TYPE_HEADER, self._type_rows()[:top], (0, 1, 3))
        _show_rest(screen, len(self.types) - top, "more type")
        screen.line()
        rows = self._op_rows()[:top]
        screen.table(_OP_HEADER[:-1], [row[:-1] for row in rows], (0, 1), notes=[row[-1] for row in rows])
        _show_rest(screen, len(self.ops) - top, "more op")
        screen.line()
        screen.paragraph(self._note(), "dim")

    def html(self) -> str:
        return page(self.model, self._sections())

    def _sections(self) -> Iterator[str]:
        yield tag("h1", f"Profile of {self.model}")
        yield tag("p", f"{self._conditions()}. {self._totals()}")
        yield tag("p", self._note(), "note")
        yield tag("h2", "By op type")
        bars = [(each.type, each.seconds) for each in self.types]
        if rest := bars[_MOST_BARS:]:
            bars[_MOST_BARS:] = [(counted(len(rest), "other type"), sum(seconds for _, seconds in rest))]
        yield bar_chart([(label, seconds, self._share(seconds)) for label, seconds in bars])
        yield tag("h2", "Kernels")
        yield table(_TYPE_HEADER, self._type_rows(), (0, 1, 3))
        yield tag("h2", "By op")
        yield f'<div class="wide">{table(_OP_HEADER, self._op_rows(), (0, 1))}</div>'

    def _conditions(self) -> str:
        return f"For {where_measured(self.sizes, self.runtime, self.setting, self.threads)}"

    def _totals(self) -> str:
        traced = f"{milliseconds(self.op_seconds)} in {counted(len(self.ops), 'op')}"
        others = [*(self.sizes if len(self.sizes) > 1 else ()), *filter(None, [self.short])]
        by_size = "; ".join(f"{milliseconds(seconds)} at {shapes(sizes)}" for sizes, seconds in others)
        return (
            f"A call takes {milliseconds(self.latency_seconds)}{by_size and f' ({by_size})'}. "
            f"Timed op by op, it takes {traced}. Peak memory is {size(self.peak_memory_bytes)} without the weights, "
            f"and the process holds {size(self.rss_bytes)} (RSS)."
        )

    def _note(self) -> str:
        hides_loop = any(op.type == "while" and len(op.model_ops) > 1 for op in self.ops)
        return f"{_NOTE} {_LOOP_NOTE}" if hides_loop else _NOTE

    def _type_rows(self) -> list[tuple[str, ...]]:
        return [(*self._cost(t.seconds), t.type, f"{t.ops:,}", short_list(t.kernels)) for t in self.types]

    def _op_rows(self) -> list[tuple[str, ...]]:
        return [(*self._cost(op.seconds), op.type, op.kernel, _details(op)) for op in self.slowest]

    def _cost(self, seconds: float) -> tuple[str, str]:
        return milliseconds(seconds, 3), self._share(seconds)

    def _share(self, seconds: float) -> str:
        return f"{seconds / (self.op_seconds or 1):.1%}"


def _show_rest(screen: Screen, count: int, noun: str) -> None:
    if count > 0:
        screen.paragraph(f"and {counted(count, noun)}; --top N shows them", "dim")


def _details(op: OpTime) -> str:
    inputs = short_list(list(map(_dims, op.input_shapes)), 2)
    parts = [f"{inputs} -> {_dims(op.output_shape)}" if inputs else _dims(op.output_shape)]
    if op.runs > 1:
        parts.append(counted(op.runs, "run"))
    if len(op.model_ops) > 1:
        parts.append(f"for {tally(op.model_ops)}")
    parts.append(f"at {op.source or op.output}" if op.source or op.output else "no match in the model")
    return "; ".join(parts)


def _dims(shape: Shape | None) -> str:
    return "?" if shape is None else f"[{','.join(map(str, shape))}]"
