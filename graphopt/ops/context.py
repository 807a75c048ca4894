"""How shape inference and kernels see an op. Code that needs only shapes and integers can serve both."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ..ir import EMPTY, Array, Block, Dim, Lod, Op, Shape, Tensor, TensorType, UndecidableError, Value
from ..ir.dims import unknown_int
from .registry import OpInfo


class UnsupportedError(Exception):
    """The op may be valid, but there is no kernel for it, or none for this use of it."""


class OpContext(ABC):
    def __init__(self, op: Op, info: OpInfo) -> None:
        self.op = op
        self.info = info
        self.equal_sizes: list[tuple[Dim, Dim]] = []  # The op fails unless each pair is equal.

    def attr(self, name: str) -> Any:
        """An attribute, or Paddle's default for it."""
        attrs = self.op.attrs
        return attrs[name] if name in attrs else self.info.attrs[name]

    def has_input(self, slot: str) -> bool:
        return self.op.optional_input(slot) is not None

    def has_output(self, slot: str) -> bool:
        return any(name != EMPTY for name in self.output_names(slot))

    def input_names(self, slot: str) -> list[str]:
        return [value.name for value in self.op.inputs.get(slot, ())]

    def output_names(self, slot: str) -> list[str]:
        return [value.name for value in self.op.outputs.get(slot, ())]

    def input_count(self, slot: str) -> int:
        return len(self.op.inputs.get(slot, ()))

    def output_count(self, slot: str) -> int:
        return len(self.op.outputs.get(slot, ()))

    def int_list(self, name: str) -> Shape:
        """The integers in an attribute, or in the tensors that override it."""
        slot = self.info.overriding_slot(self.op, name)
        return self.ints(slot) if slot else tuple(self.attr(name))

    def single_int(self, name: str) -> Dim:
        """The integer in an attribute, or in the tensor that overrides it."""
        slot = self.info.overriding_slot(self.op, name)
        return self.ints(slot)[0] if slot else int(self.attr(name))

    def agree(self, dims: Iterable[Dim]) -> Dim:
        """The size of axes that must be equal, or Paddle raises: a number if one of them is."""
        candidates = dict.fromkeys(dims)
        numbers = [dim for dim in candidates if isinstance(dim, int)]
        if len(numbers) > 1:
            raise ValueError(f"sizes {sorted(numbers)} differ")
        size = numbers[0] if numbers else next(iter(candidates))
        self.equal_sizes += [(dim, size) for dim in candidates if dim != size]
        return size

    @abstractmethod
    def shape(self, slot: str) -> Shape: ...

    @abstractmethod
    def ints(self, slot: str) -> Shape:
        """The elements of all of a slot's integer tensors, one after the other."""

    @abstractmethod
    def sequence_counts(self, slot: str) -> Shape:
        """The number of sequences at each LoD level."""

    def _value(self, slot: str) -> Value:
        value = self.op.optional_input(slot)
        if value is None:
            raise ValueError(f"{self.op.type} has no input {slot}")
        return value

    def _by_value(self, results: Any) -> dict[Value, Any]:
        """Pair what an inference or a kernel returned with the op's outputs."""
        if not isinstance(results, Mapping):
            results = {self.info.outputs[0]: results}
        paired: dict[Value, Any] = {}
        for slot, result in results.items():
            values = self.op.outputs.get(slot)
            if values and slot not in self.op.unwritten:
                paired.update(zip(values, result) if isinstance(result, list) else [(values[0], result)])
        return paired

    def _inherits_lod(self) -> list[Value]:
        info = self.info
        return self.op.outputs.get(info.outputs[0], []) if info.lod_from and self.has_input(info.lod_from) else []

    def _fits_lod(self, source: Shape | None, result: Shape | None) -> bool:
        return not self.info.lod_needs_same_rows or source is None or result is None or source[:1] == result[:1]


class ShapeContext(OpContext):
    """An op's input types. Whatever is not known raises `UndecidableError`, which leaves the outputs unknown."""

    def __init__(self, op: Op, info: OpInfo, type_of: Callable[[Value], TensorType]) -> None:
        super().__init__(op, info)
        self._type_of = type_of

    def input(self, slot: str) -> TensorType:
        return self._tensor_type(self._value(slot))

    def inputs(self, slot: str) -> list[TensorType]:
        return [self._tensor_type(value) for value in self.op.inputs.get(slot, ()) if value.name != EMPTY]

    def element_type(self, slot: str) -> TensorType:
        """The type of the tensors in a tensor array."""
        return self._type_of(self._value(slot))

    def shape(self, slot: str) -> Shape:
        return self.input(slot).dims

    def ints(self, slot: str) -> Shape:
        elements: Shape = ()
        for tensor in self.inputs(slot):
            if tensor.content is None and int(tensor.size) > 64:
                raise UndecidableError(slot)
            elements += tensor.content or tuple(unknown_int() for _ in range(tensor.size))
        return elements

    def sequence_counts(self, slot: str) -> Shape:
        return self.input(slot).lod

    def infer(self) -> dict[Value, TensorType]:
        """The type of each output that the op's inference describes."""
        types: dict[Value, TensorType] = self._by_value(self.info.infer(self)) if self.info.infer else {}
        for value in self._inherits_lod():
            source = self.input(self.info.lod_from or "")
            if source.lod and (type := types.get(value)) and not type.lod and self._fits_lod(source.shape, type.shape):
                types[value] = type._replace(lod=source.lod)
        return types

    def _tensor_type(self, value: Value) -> TensorType:
        if value.kind != "tensor":
            raise UndecidableError(value.name)
        return self._type_of(value)


class ExecutionContext(OpContext):
    """An op's input data. A kernel never changes its inputs. A tensor array is a dict from index to `Tensor`."""

    def __init__(
        self, op: Op, info: OpInfo, read: Callable[[Value], Any], run_block: Callable[[Block], None] | None = None
    ) -> None:
        super().__init__(op, info)
        self._read = read
        self._run_block = run_block

    def tensor(self, slot: str) -> Tensor:
        return self._tensor(self._value(slot))

    def tensors(self, slot: str) -> list[Tensor]:
        return [self._tensor(value) for value in self.op.inputs.get(slot, ()) if value.name != EMPTY]

    def input(self, slot: str) -> Array:
        return self.tensor(slot).data

    def optional_input(self, slot: str) -> Array | None:
        return self.input(slot) if self.has_input(slot) else None

    def inputs(self, slot: str) -> list[Array]:
        return [tensor.data for tensor in self.tensors(slot)]

    def variable(self, value: Value) -> Any:
        """What one of the op's inputs or outputs holds now: a `Tensor`, or a tensor array to read or update."""
        return self._read(value)

    def lod(self, slot: str) -> Lod:
        return self.tensor(slot).lod

    def shape(self, slot: str) -> tuple[int, ...]:
        return tuple(self.input(slot).shape)

    def ints(self, slot: str) -> tuple[int, ...]:
        return tuple(int(element) for data in self.inputs(slot) for element in data.flat)

    def sequence_counts(self, slot: str) -> tuple[int, ...]:
        return tuple(len(offsets) - 1 for offsets in self.lod(slot))

    def run_block(self) -> None:
        """Run the op's block once. Later reads see what it wrote."""
        if self._run_block is None:
            raise UnsupportedError(f"{self.op.type} needs an executor")
        self._run_block(self.op.blocks[0])

    def compute(self) -> dict[Value, Tensor]:
        """Run the op's kernel."""
        if self.info.kernel is None:
            raise UnsupportedError(f"no kernel for {self.op.type}")
        results = self._by_value(self.info.kernel(self))
        for slot in self.info.side_outputs:
            if slot not in self.op.unwritten and any(
                v not in results and v.readers for v in self.op.outputs.get(slot, ())
            ):
                raise UnsupportedError(f"no kernel for the {slot} of {self.op.type}")
        for value in self._inherits_lod():
            if value in results and not isinstance(results[value], Tensor):
                data, source = np.asarray(results[value]), self.tensor(self.info.lod_from or "")
                results[value] = Tensor(data, source.lod if self._fits_lod(source.data.shape, data.shape) else ())
        return {
            value: data if isinstance(data, Tensor) else Tensor(np.asarray(data)) for value, data in results.items()
        }

    def _tensor(self, value: Value) -> Tensor:
        held = self._read(value)
        if not isinstance(held, Tensor):
            raise UnsupportedError(f"no kernel for {self.op.type} of a tensor array")
        return held
