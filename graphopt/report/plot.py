"""The charts of the HTML reports."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from ..targets.predictor.memory import MemoryEstimate
from .markup import tag
from .wording import size

_LEFT, _TOP, _WIDTH, _HEIGHT = 80, 36, 780, 240
_GRID_LINES = 4


def bar_chart(bars: Sequence[tuple[str, float, str]]) -> str:
    """Each bar is a label, a length and the text at its end."""
    longest = max((length for _, length, _ in bars), default=0) or 1
    rows = (
        f'{tag("span", label)}<div class="bar" style="width:{length / longest:.1%}"></div>{tag("span", text, "number")}'
        for label, length, text in bars
    )
    return f'<div class="bars">{"".join(rows)}</div>'


def paired_bars(pairs: Mapping[str, Sequence[float]], show: Callable[[float], str]) -> str:
    """For each label, a bar for before and one for after."""
    longest = max((length for pair in pairs.values() for length in pair), default=0) or 1
    rows = (
        f'{tag("span", label if side == "before" else "")}<div class="bar {side}" style="width:{length / longest:.1%}">'
        f"</div>{tag('span', f'{show(length)} {side}', f'number {side}')}"
        for label, pair in pairs.items()
        for side, length in zip(("before", "after"), pair)
    )
    return f'<div class="bars paired">{"".join(rows)}</div>'


def memory_plot(before: MemoryEstimate, after: MemoryEstimate) -> str:
    curves = {
        "before": (f"Before: {size(before.peak_bytes)}", before.held),
        "after": (f"After: {size(after.peak_bytes)}", after.held),
        "live": (f"After, tensors still in use: {size(after.floor_bytes)}", after.live),
    }
    top = max(before.peak_bytes, after.peak_bytes, after.floor_bytes, _GRID_LINES)
    parts = list(_axes(top))
    for index, (name, (label, levels)) in enumerate(curves.items()):
        x = _LEFT + 200 * index
        parts.append(f'<path class="curve {name}" d="M{x} 12h22{_steps(levels, top)}"/>')
        parts.append(f'<text x="{x + 28}" y="16">{label}</text>')
    box = f"0 0 {_LEFT + _WIDTH + 10} {_TOP + _HEIGHT + 26}"
    return f'<svg class="plot" viewBox="{box}" role="img" aria-label="Memory by op">{"".join(parts)}</svg>'


def _axes(top: int) -> Iterator[str]:
    for step in range(_GRID_LINES + 1):
        y = _TOP + _HEIGHT - _HEIGHT * step // _GRID_LINES
        yield f'<path class="grid" d="M{_LEFT} {y}h{_WIDTH}"/>'
        yield f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{size(top * step // _GRID_LINES)}</text>'
    y = _TOP + _HEIGHT + 20
    yield f'<text x="{_LEFT}" y="{y}">first op</text>'
    yield f'<text x="{_LEFT + _WIDTH}" y="{y}" text-anchor="end">last op</text>'


def _steps(levels: Sequence[int], top: int) -> str:
    """An SVG path with a step for each op. If there are more ops than pixels, each pixel shows its highest level."""
    count = min(len(levels), _WIDTH)
    path = f"M{_LEFT} {_TOP + _HEIGHT}"
    for index in range(count):
        level = max(levels[index * len(levels) // count : (index + 1) * len(levels) // count])
        path += f"V{_TOP + _HEIGHT * (1 - level / top):.1f}H{_LEFT + _WIDTH * (index + 1) / count:.1f}"
    return path
