"""Formats numbers, lists and untrusted text. It imports nothing slow, since the command line loads it at startup."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

_UNITS = ("B", "KiB", "MiB", "GiB", "TiB")
_MAGNITUDES = ("", "thousand", "million", "billion", "trillion")


def printable(text: str) -> str:
    """Spell out control characters, so that a name from a model cannot move the cursor or start a line."""
    if text.isprintable():
        return text
    text = text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")  # A path in an ASCII locale.
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{count / 1024**power:.1f} {_UNITS[power]}" if power else f"{count} B"


def magnitude(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, len(_MAGNITUDES) - 1)
    return f"{count / 1000**power:.1f} {_MAGNITUDES[power]}" if power else str(count)


def milliseconds(seconds: float, digits: int = 2) -> str:
    return f"{seconds * 1000:,.{digits}f} ms"


def change(before: float, after: float) -> str:
    """The change as a percentage, or nothing if that rounds to 0. Only a drop to zero shows as -100%."""
    percent = round(100 * (after - before) / before) if before else 0
    return f"{max(percent, -99) if after else percent:+,}%" if percent else ""


def counted(count: int, noun: str) -> str:
    ending = "" if count == 1 else "es" if noun.endswith("s") else "s"
    return f"{count:,} {noun}{ending}"


def short_list(items: Sequence[str], most: int = 3, noun: str | None = None) -> str:
    count = len(items) - most
    rest = "" if count <= 0 else f" and {counted(count, 'more ' + noun)}" if noun else f" and {count:,} more"
    return ", ".join(items[:most]) + rest


def tally(types: Iterable[str]) -> str:
    """Counts op types, as in "2 mul, lstm"."""
    return short_list([f"{count} {type}" if count > 1 else type for type, count in Counter(types).items()], 6, "type")


def shapes(by_name: Mapping[str, Sequence[int]], most: int = 3) -> str:
    return short_list([f"{name} [{','.join(map(str, shape))}]" for name, shape in by_name.items()], most, "input")
