"""Writes out the attributes that an exporter left to their defaults, which a converter does not know."""

from typing import Any

from ...ir import Op
from ...ops import get
from ...rewrite import Rewriter, Rule


def spell_defaults(*types: str, **others: Any) -> Rule:
    """A rule for ops of these types. `others` are attributes that Paddle has dropped, and the consumer still reads."""

    def add(op: Op, rewrite: Rewriter) -> None:
        if missing := {name: value for name, value in {**get(op.type).attrs, **others}.items() if name not in op.attrs}:
            rewrite.add_attributes(op, missing)
            rewrite.describe(f"added {', '.join(missing)}")

    return Rule("spell-defaults", types, add)
