"""The interface through which rules read and change a graph."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..analysis.constants import constant_of, is_constant
from ..analysis.shapes import infer_op, infer_types, weight_type
from ..errors import BrokenGraphError
from ..formats.weights import derived_weight
from ..ir import Array, Op, Slots, TensorType, UndecidableError, Value, split_state
from ..ops import get, info_of, is_pure, result
from ..ops.build import complete_op
from ..ops.state import mark_unwritten_outputs
from .edit import Edit, Refusal, forget_unused, require, weight_bytes
from .record import Miss, OpRecord, PassRecord, Rewrite
from .rules import Rule, RuleFunction, is_understood
from .run import LEFT_ALONE, WITHDRAWN, Form, Run

_UNDECIDED = "a rank or a size that the rule depends on is known only at run time"
_TUNED_OUT = "--tune found the model faster without it"


class Rewriter:
    def __init__(self, run: Run, record: PassRecord) -> None:
        self.run = run
        self.graph = run.graph
        self.options = run.options
        self.target = run.target
        self.record = record
        self.room = run.weight_limit - weight_bytes(run.graph.values())  # The bytes by which weights may still grow.
        self._rule = record.name
        self._root: Op | None = None
        self._planned: Edit | None = None

    # Running rules

    def apply_rules(self, rules: Sequence[Rule]) -> None:
        """Try the rules on each op in program order, and on each op that they add."""
        by_type: dict[str, list[Rule]] = {}
        pending = list(self.graph.root.walk())[::-1]
        most_rewrites = len(self.record.rewrites) + 50 * len(pending)
        while pending:
            op = pending.pop()
            if op.type not in by_type:
                by_type[op.type] = [each for each in rules if not each.kinds or op.is_a(*each.kinds)]
            if not by_type[op.type] or op not in self.graph or not is_understood(op):
                continue
            for each in by_type[op.type]:
                if (added := self.attempt(each.name, op, each.function)) is not None:
                    pending += reversed(added)
                    break
            if len(self.record.rewrites) > most_rewrites:
                raise BrokenGraphError(f"rule {self.record.rewrites[-1].rule} rewrites without end")

    def attempt(self, name: str, root: Op, plan: RuleFunction, *, is_news: bool = True) -> list[Op] | None:
        """Plan one edit and apply it, or record why not. Returns the ops added, or None if nothing changed.

        An edit that only restores what the input program had is not news. It can be traced, but is not reported.
        """
        self._rule, self._root, self._planned = name, root, None
        try:
            plan(root, self)
            edit: Edit | None = self._planned
            if not edit or self.run.is_spent:
                return None
            require(not self.run.is_withdrawn(self.record.name, name, _label(root)), WITHDRAWN)
            require(Form(self.record.name, name, LEFT_ALONE) not in self.run.forms, _TUNED_OUT)
            edit.check()
            self._require_accepted(edit)
            self.require_room(edit.growth)
        except (Refusal, UndecidableError) as refusal:
            self.decline(name, root, str(refusal) if isinstance(refusal, Refusal) else _UNDECIDED)
            return None
        removed = tuple(map(OpRecord.of, sorted(edit.dying, key=lambda op: op.position)))
        label = _label(root)
        edit.apply()
        added = tuple(map(OpRecord.of, edit.added))
        rewrite = Rewrite(name, label, removed, added, "; ".join(edit.details), root.location)
        self.run.history.append((self.record.name, rewrite))
        if is_news:
            self.record.rewrites.append(rewrite)
        self.room -= edit.growth
        return list(edit.added)

    def refresh_types(self) -> None:
        """Infer types again within a pass, after an edit that may have made more of them known."""
        split_state(self.graph)
        infer_types(self.graph)

    def decline(self, name: str, op: Op, reason: str) -> None:
        """Record a miss from outside a rule."""
        self.record.missed.append(Miss(name, _label(op), reason, op.location))

    # Checking

    require = staticmethod(require)

    def require_room(self, added_bytes: int) -> None:
        """Refuse unless the weights may grow by this much. Ask before computing a large one."""
        require(added_bytes <= max(self.room, 0), "the model would grow past the limit; --max-growth raises it")

    def _require_accepted(self, edit: Edit) -> None:
        soon_read = {*edit.replacements.values(), *(value for op in edit.added for value in op.reads)}
        if objection := next(self.target.objections(edit.added, edit.dying, soon_read), None):
            raise Refusal(objection)

    def constant(self, value: Value) -> Array:
        """A constant's data. Refuses if it is not known."""
        data = constant_of(value)
        if data is None:
            require(is_constant(value), "an operand is not a constant")
            raise Refusal("needs the weights" if not self.graph.has_weights else "a constant cannot be computed")
        return data

    def advise(self, next_step: str) -> None:
        """Tell the user of an option that would allow more."""
        self.record.advice[next_step] = None

    @property
    def is_required(self) -> bool:
        """Whether the user insists on this pass, so that a rewrite is wanted even where it may not be faster."""
        return self.record.name in self.options.required

    def offer(self, form: str) -> bool:
        """Offer another form of this rewrite, as right as the default. True only where `--tune` tries or chose it."""
        offered = Form(self.record.name, self._rule, form)
        self.run.offered[offered] = None
        return offered in self.run.forms

    # Planning

    def weight(self, data: Array, hint: str) -> Value:
        """A new weight, named after `hint`."""
        require(self.graph.has_weights, "needs the weights")
        require(self.graph.has_weight_file, "the model has no weight file to add to")
        name = self.graph.unique_name(re.sub(r"[^A-Za-z0-9_.]|^\.", "_", hint)[:100])  # It may become a file name.
        value = Value(name, self.graph.root, persistable=True)
        value.weight, value.is_derived = derived_weight(data), True
        value.type = weight_type(value)
        self._edit.fresh[value] = None
        return value

    def emit(self, type: str, **operands: Any) -> Value:
        """Plan a new op from input slots and attributes by name, and return its main result."""
        return result(self.emit_op(type, operands))

    def emit_op(self, type: str, operands: Mapping[str, Any], output_counts: Mapping[str, int] | None = None) -> Op:
        """Like `emit`, but returns the op. An output slot holds one value, unless `output_counts` says otherwise."""
        inputs, attrs = _split_operands(type, operands)
        if "op_role" in self._edit.root.attrs and self.graph.is_training:
            attrs["op_role"] = self._edit.root.attrs["op_role"]
        op = Op(type, inputs, {}, attrs, self._edit.anchor.block)
        op.outputs = {slot: self._new_values(op, count) for slot, count in (output_counts or {}).items()}
        complete_op(op)
        return self._plan(op, self._edit.anchor)

    def clone(self, op: Op, **changes: Any) -> Op:
        """Plan a copy of `op` with new results, and some input slots or attributes changed. None empties a slot."""
        inputs, attrs = _split_operands(op.type, changes)
        # A copy that reads only new weights can stand where the op stood, so it reads state at the same moment.
        stays = self._edit.anchor is self._root and all(v.is_weight for vs in inputs.values() for v in vs)
        anchor = op if stays and op.block is self._edit.anchor.block else self._edit.anchor
        inputs = {slot: list(values) for slot, values in {**op.inputs, **inputs}.items()}
        copy = Op(op.type, inputs, {}, {**op.attrs, **attrs}, anchor.block)
        copy.origin = op.origin
        unchanged = {output: source for source, output in get(op.type).unwritten_outputs(op) if output in op.unwritten}
        for slot, values in op.outputs.items():
            copy.outputs[slot] = (
                list(inputs[unchanged[slot]]) if slot in op.unwritten else self._new_values(copy, len(values))
            )
        return self._plan(copy, anchor)

    def update(self, op: Op, **changes: Any) -> None:
        """Replace `op` with a clone."""
        for old, new in zip(op.writes, self.clone(op, **changes).writes):
            self.replace(old, new)
        if not is_pure(op):
            self.remove(op)

    def start_over(self) -> None:
        """Forget all that was planned for this edit."""
        self._planned = None

    def insert_before(self, op: Op) -> None:
        """Put the ops planned from now on before `op`, in its block. By default they go before the matched op."""
        self._edit.anchor = op

    def replace(self, old: Value, new: Value) -> None:
        """Have all that reads `old` get `new`, which must be equal to it. Ops that this leaves unread go."""
        self._edit.replacements[old] = new

    def absorb(self, *ops: Op) -> None:
        """Refuse unless these ops go with this edit, that is, unless nothing else reads their results."""
        self._edit.absorbed += ops

    def remove(self, op: Op) -> None:
        """Remove an op, even an impure one. Refuses if a result that was not replaced is still read."""
        self._edit.removed.append(op)

    def describe(self, detail: str) -> None:
        """Say in the report what the lists of removed and added ops do not show."""
        self._edit.details.append(detail)

    # Planning changes that add and remove no op

    def rename(self, values: Iterable[Value], name: str) -> None:
        """Put values in the variable `name`. Only a pass that `chooses_names` may."""
        self._edit.actions += [partial(setattr, value, "name", name) for value in values]

    def redeclare(self, value: Value, type: TensorType) -> None:
        """Change the type that the file gives a value."""
        self._edit.actions.append(partial(setattr, value, "declared", type))

    def swap_operands(self, op: Op) -> None:
        """Exchange X and Y."""
        inputs = {**op.inputs, "X": op.inputs["Y"], "Y": op.inputs["X"]}
        self._edit.actions.append(partial(setattr, op, "inputs", inputs))

    def drop_attributes(self, op: Op, names: Container[str]) -> None:
        kept = {name: value for name, value in op.attrs.items() if name not in names}
        self._edit.actions.append(partial(setattr, op, "attrs", kept))

    def add_attributes(self, op: Op, attrs: Mapping[str, Any]) -> None:
        self._edit.actions.append(partial(setattr, op, "attrs", {**op.attrs, **attrs}))

    def drop_output(self, op: Op, slot: str) -> None:
        """Remove an optional output that nothing reads."""
        kept = {name: values for name, values in op.outputs.items() if name != slot}
        self._edit.actions.append(partial(self.graph.rewire, op, outputs=kept))
        self.forget(op.outputs[slot])

    def forget(self, values: Sequence[Value]) -> None:
        """Remove the declarations of those values that no op names."""
        self._edit.actions.append(partial(forget_unused, values))

    def declare(self, weight: Value) -> None:
        """Store a new weight even though no op reads it."""
        self._edit.actions.append(partial(self.graph.declare, weight))

    @property
    def _edit(self) -> Edit:
        if self._planned is None:
            assert self._root is not None, "edits are planned in a rule, or in a function given to `attempt`"
            self._planned = Edit(self._root)
        return self._planned

    def _new_values(self, op: Op, count: int) -> list[Value]:
        return [Value(self.graph.unique_name(f"{op.type}.out"), op.block) for _ in range(count)]

    def _plan(self, op: Op, anchor: Op) -> Op:
        op.location = self._edit.root.location
        mark_unwritten_outputs(op)
        infer_op(op)
        self._edit.added[op] = anchor
        self._edit.fresh.update(dict.fromkeys(op.writes, op))
        return op


def _split_operands(type: str, operands: Mapping[str, Any]) -> tuple[Slots, dict[str, Any]]:
    slots = get(type).inputs
    inputs = {name: _as_values(operand) for name, operand in operands.items() if name in slots}
    return inputs, {name: _as_attribute(operand) for name, operand in operands.items() if name not in slots}


def _as_values(operand: Value | Iterable[Value] | None) -> list[Value]:
    return [operand] if isinstance(operand, Value) else list(operand or ())


def _as_attribute(operand: Any) -> Any:
    require(not isinstance(operand, bytes), "an attribute is of an unknown kind")
    if isinstance(operand, list | tuple):
        return [_as_attribute(element) for element in operand]
    if isinstance(operand, np.generic):
        return operand.item()
    return operand


def _label(op: Op) -> str:
    info = info_of(op)
    values = (op.outputs.get(info.outputs[0]) if info else None) or op.writes
    return values[0].name if values else op.type
