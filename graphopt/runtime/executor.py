"""Runs a graph with NumPy as Paddle would run its file: variables are found by name, and persist between calls."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..ir import Block, Graph, Op, Tensor, Value
from ..ir.types import CARRIED_AS
from ..ops import ExecutionContext, UnsupportedError, describe

# Sees each tensor as it is written, and returns the tensor to store.
Observer = Callable[[Op, Value, Tensor], Tensor]


class ExecutionError(Exception):
    """An op rejected its inputs."""


class _Unavailable(UnsupportedError):
    """Stored in place of a value that cannot be computed. Reading it raises `UnsupportedError`."""


class Executor:
    """Skips any op that it cannot run, and still computes everything that does not depend on that op."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.skip_reasons: dict[str, None] = {}  # Why some values could not be computed.
        self._scope: dict[tuple[Block, str], Any] = {}
        self._feeds: Mapping[str, Tensor] = {}
        self._fetched: dict[str, Tensor] = {}
        self._observe: Observer | None = None

    def run(self, feeds: Mapping[str, Tensor], observe: Observer | None = None) -> dict[str, Tensor]:
        """Run one call. Returns the outputs that could be computed, by name."""
        self._feeds, self._fetched, self._observe = feeds, {}, observe
        # Tensor arrays, which are held as dicts, start each call empty.
        self._scope = {key: contents for key, contents in self._scope.items() if not isinstance(contents, dict)}
        if not self.graph.feeds:
            self._scope.update({(self.graph.root, name): tensor for name, tensor in feeds.items()})
        with np.errstate(all="ignore"):
            self._run_block(self.graph.root)
        if not self.graph.fetches:
            for value in self.graph.outputs:
                self._fetch(value)
        return self._fetched

    def peek(self, value: Value) -> Tensor | None:
        """The tensor that a variable holds now, if it holds one."""
        contents = self._scope.get((value.block, value.name))
        return contents if isinstance(contents, Tensor) else None

    def _run_block(self, block: Block) -> None:
        for op in block.ops:
            try:
                self._run_op(op)
            except UnsupportedError as reason:
                self.skip_reasons[str(reason)] = None
                for value in op.writes:
                    self._scope[value.block, value.name] = _Unavailable(str(reason))
            except (ValueError, LookupError, TypeError, ArithmeticError, AttributeError, MemoryError) as error:
                names = ", ".join(value.name for value in op.writes[:1])
                raise ExecutionError(f"{op.type} (making {names}): {error}") from error

    def _run_op(self, op: Op) -> None:
        if op.type == "fetch":
            self._fetch(op.input("X"))
            return
        if op.type == "feed":
            results = {op.output("Out"): self._feeds[op.output("Out").name]}
        elif info := describe(op):
            results = ExecutionContext(op, info, self._read, self._run_block).compute()
        else:
            raise UnsupportedError(f"no kernel for {op.type}")
        for value, tensor in results.items():
            self._scope[value.block, value.name] = self._observe(op, value, tensor) if self._observe else tensor

    def _fetch(self, value: Value) -> None:
        try:
            contents = self._read(value)
            if not isinstance(contents, Tensor):
                raise UnsupportedError(f"output {value.name} is not a tensor")
            self._fetched[value.name] = contents
        except UnsupportedError as reason:
            self.skip_reasons[str(reason)] = None

    def _read(self, value: Value) -> Any:
        contents = self._scope.get((value.block, value.name))
        if contents is None:
            contents = self._scope[value.block, value.name] = self._initial(value)
        if isinstance(contents, _Unavailable):
            raise UnsupportedError(str(contents))
        return contents

    @staticmethod
    def _initial(value: Value) -> Any:
        if value.kind == "array":
            return {}
        if not value.persistable:
            raise ValueError(f"{value.name} is read before it is written")
        if value.weight is None:
            return _Unavailable("the weights are absent")
        if value.type.dtype in CARRIED_AS:
            return _Unavailable(f"no kernels for {value.type.dtype}")
        # A record can start at any byte of its file, and BLAS takes only aligned data.
        return Tensor(np.require(value.weight.data, requirements="A"))
