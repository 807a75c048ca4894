"""The differences between JSON ops and the graph's that are more than names."""

from typing import Any

from ...ir import DTYPE_CODES, DTYPES, Op, TensorType, Value, declaration
from ...ops import attr, fill_value
from ...ops.creation import LITERAL_ATTRS, literal_values
from .forms import Adjustment

_LITERAL_LISTS = {
    "bool": "bool_values", "float32": "fp32_values", "float64": "fp64_values", "int32": "int32_values",
    "int64": "int64_values",
}  # fmt: skip


def _dtype_code(value: Value) -> int:
    return DTYPE_CODES[declaration(value).dtype or "float32"]


def _result_dtype(op: Op) -> dict[str, Any]:
    return {"dtype": _dtype_code(op.output("Out"))}


def _fill_text(op: Op, result: TensorType) -> dict[str, Any]:
    """`value` is only a float32 in a ProgramDesc, so the number is given as text too."""
    if op.inputs.get("ValueTensor"):
        return {}
    number = op.attrs["value"]
    is_integer = "int" in DTYPES.get(op.attrs["dtype"], "") and float(number).is_integer()
    return {"value": float(number), "str_value": repr(int(number) if is_integer else float(number))}


def _fill_number(op: Op) -> dict[str, Any]:
    text = op.attrs.get("str_value", "")
    return {"value": int(text) if text.lstrip("-").isdigit() else fill_value(op)}


def _literal_lists(op: Op, result: TensorType) -> dict[str, Any] | None:
    """JSON lists doubles, whatever the dtype. The graph has elements of the dtype, under two names."""
    dtype = result.dtype or ""
    if dtype not in _LITERAL_LISTS:
        return None
    convert = int if "int" in dtype else float if "float" in dtype else lambda number: int(bool(number))
    values = [convert(number) for number in op.attrs["values"]]
    return {"dtype": DTYPE_CODES[dtype], "values": values, _LITERAL_LISTS[dtype]: values}


def _int_array(op: Op, result: TensorType) -> dict[str, Any] | None:
    lists = _literal_lists(op, result)
    return lists and lists | {"shape": [len(op.attrs["values"])]}


def _reduction(op: Op, result: TensorType) -> dict[str, Any]:
    converts = op.attrs.get("out_dtype", -1) >= 0
    source = {"in_dtype": _dtype_code(op.input("X"))} if converts else {}
    return {"reduce_all": op.attrs.get("reduce_all", False) or not op.attrs["dim"], **source}


def _range(op: Op, result: TensorType) -> dict[str, Any] | None:
    """`arange` converts its operands to the result's dtype, and `range` does not."""
    return {} if all(declaration(value).dtype == result.dtype for value in op.reads) else None


def _infer_flags(op: Op, result: TensorType) -> dict[str, Any]:
    return {"infer_flags": [1 if len(op.reads) == 1 else -1] * len(op.attrs["axes"])}


def _axis_from_the_front(op: Op, result: TensorType) -> dict[str, Any]:
    """Paddle's `split` gives wrong numbers, or crashes, on a negative axis. So no written program gets one."""
    axis = op.attrs.get("axis", 0)
    return {"axis": axis + declaration(op.input("X")).rank} if axis < 0 else {}


def _listed_values(op: Op) -> dict[str, Any]:
    return {"values": literal_values(op)}


FILL = Adjustment(("str_value", "place_type"), _fill_text, _fill_number)
FILL_LIKE = Adjustment(on_write=_result_dtype)
LITERAL = Adjustment((*LITERAL_ATTRS, "dtype"), _literal_lists, _listed_values)
INT_ARRAY = Adjustment((*LITERAL_ATTRS, "shape"), _int_array, _listed_values)
SET_TENSOR = Adjustment(
    (*LITERAL_ATTRS, "dtype", "shape"), lambda op, result: {"dtype": _dtype_code(op.input("Input"))}
)
CAST = Adjustment(("in_dtype",), lambda op, result: {"in_dtype": _dtype_code(op.input("X"))})
REDUCTION = Adjustment(("reduce_all", "in_dtype"), _reduction, lambda op: {"dim": []} if attr(op, "reduce_all") else {})
RANGE = Adjustment((), _range, _result_dtype)
STRIDED_SLICE = Adjustment(("infer_flags",), _infer_flags)
SPLIT = Adjustment(on_read=_axis_from_the_front)
BROADCAST = Adjustment(("axis",))  # The reader and the writer turn it into a reshape of one operand, and back.
