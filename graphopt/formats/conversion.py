"""Turns a JSON program into a ProgramDesc with the same feeds, fetches and weight records."""

from ..errors import GraphoptError
from ..ir import DTYPE_CODES, Graph, Op, Slots, TensorType, Value, declaration
from ..ops import lookup
from ..ops.build import complete_op, sync_captures
from .pir.origins import Else, Opaque
from .pir.table import BY_TYPE
from .program_desc import PROGRAM_DESC

_RELEASE = 2_006_002  # The last whose own format is ProgramDesc.
_INT32 = 2**31 - 1
_SIZE_SLOTS = ("OutSize", "SizeTensor", "Shape", "expand_shapes_tensor")


def to_program_desc(graph: Graph, name: str) -> bytes:
    """Serialize a graph that was just read from JSON, and is not used again. `name` is the file's, for an error."""
    if unknown := sorted({op.type for op in graph.ops() if isinstance(op.origin, Opaque)}):
        raise GraphoptError(
            f"{name} cannot be written as a .pdmodel: there is no old form for {', '.join(unknown)} as it is used "
            "there. Keep it as JSON with --format json, or export the model without it."
        )
    for op in list(graph.ops()):
        if isinstance(op.origin, Else):
            _select_results(op.origin.then, op)
    for op in list(graph.ops()):
        _make_old(op)
    for block in graph.blocks:
        block.values = dict.fromkeys(block.values)
    graph.origin, graph.paddle_version = None, _RELEASE
    return PROGRAM_DESC.encode(graph)


def _select_results(then: Op, otherwise: Op) -> None:
    """Join the branches of an `if` as Paddle 2 does. OpenVINO misreads a variable that both of them write."""
    outer, graph = then.block, then.block.graph
    after = outer.ops[outer.ops.index(otherwise) + 1 :]
    branches = [branch.blocks[0] for branch in (otherwise, then)]

    def new_like(value: Value, role: str, dtype: str | None = None) -> Value:
        new = graph.declare(Value(graph.unique_name(f"{value.name}.{role}"), outer))
        new.declared = declaration(value)._replace(dtype=dtype or declaration(value).dtype)
        return new

    def emit(type: str, inputs: Slots, output: Value, **attrs: int) -> None:
        graph.add(Op(type, inputs, {"Out": [output]}, attrs, outer), before=next(iter(after), None))

    else_copies, then_copies = (
        {op.output("Out"): op for op in block.ops if op.type == "assign" and op.output("Out").block is outer}
        for block in branches
    )
    results = [value for value in then_copies if value in else_copies and _is_result(value, then, otherwise)]
    if not results:
        return
    condition = then.input("Cond")
    mask = new_like(condition, "mask", "int32")
    emit("cast", {"X": [condition]}, mask, in_dtype=DTYPE_CODES["bool"], out_dtype=DTYPE_CODES["int32"])
    for value in results:
        choices = [new_like(value, "else"), new_like(value, "then")]
        for copy, choice in zip((else_copies[value], then_copies[value]), choices):
            graph.rewire(copy, outputs={"Out": [choice]})
        emit("select_input", {"X": choices, "Mask": [mask]}, value)
    for block in branches:
        sync_captures(block)


def _is_result(value: Value, *branches: Op) -> bool:
    """Whether a variable only carries a tensor out of the branches, and is no weight or array that they update."""
    is_read_inside = any(value in op.reads for branch in branches for op in branch.blocks[0].walk())
    return value.kind == "tensor" and not value.persistable and not is_read_inside


def _make_old(op: Op) -> None:
    graph, info = op.block.graph, lookup(op.type)
    # Paddle ignores any other attribute of a JSON op, but might obey it in a ProgramDesc.
    known = {"op_namescope", "sub_block", *(info.attrs if info else ())}
    known.update(*(form.attrs for form in BY_TYPE.get(op.type, ())))
    op.attrs, op.origin = {name: value for name, value in op.attrs.items() if name in known}, None
    if op.is_a("slice", "strided_slice"):  # Their bounds are 32-bit there, and one beyond that only means "all".
        bounds = {name: op.attrs[name] for name in ("starts", "ends") if name in op.attrs}
        op.attrs = {**op.attrs, **{name: [max(min(n, _INT32), -_INT32) for n in ns] for name, ns in bounds.items()}}
    if op.type.endswith("_interp_v2") or op.type == "expand_v2":
        _narrow_sizes(op)
    if info is None:
        return
    for value in complete_op(op):
        graph.declare(value)
    for value in op.outputs.get("XShape", ()):
        source = declaration(op.input("X"))
        value.declared = TensorType(source.dtype, (0, *source.dims))


def _narrow_sizes(op: Op) -> None:
    """Paddle 2 takes the output size of an interpolation only as int32, and OpenVINO that of an expansion."""
    graph = op.block.graph

    def narrowed(size: Value) -> Value:
        type = declaration(size)
        if type.dtype != "int64":
            return size
        narrow = graph.declare(Value(graph.unique_name(f"{size.name}.int32"), op.block))
        narrow.declared = type._replace(dtype="int32")
        attrs = {"in_dtype": DTYPE_CODES["int64"], "out_dtype": DTYPE_CODES["int32"]}
        graph.add(Op("cast", {"X": [size]}, {"Out": [narrow]}, attrs, op.block), before=op)
        return narrow

    sizes = {slot: list(map(narrowed, values)) for slot, values in op.inputs.items() if slot in _SIZE_SLOTS}
    graph.rewire(op, op.inputs | sizes)
