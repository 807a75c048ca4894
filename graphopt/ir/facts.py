"""Remembers what is derived from a graph, for as long as a caller promises not to change it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

_Subject = TypeVar("_Subject", bound=Hashable)
_Fact = TypeVar("_Fact")
_facts: ContextVar[dict[Hashable, Any] | None] = ContextVar("facts", default=None)


@contextmanager
def graphs_unchanged() -> Iterator[None]:
    """Within this, a `remembered` function runs once for each argument. It serves as a decorator too."""
    outer = _facts.get()
    token = _facts.set({} if outer is None else outer)
    try:
        yield
    finally:
        _facts.reset(token)


def remembered(derive: Callable[[_Subject], _Fact]) -> Callable[[_Subject], _Fact]:
    @wraps(derive)
    def recall(subject: _Subject) -> _Fact:
        facts = _facts.get()
        if facts is None:
            return derive(subject)
        if (derive, subject) not in facts:
            facts[derive, subject] = derive(subject)
        fact: _Fact = facts[derive, subject]
        return fact

    return recall
