"""The types of values."""

from ...ir import TensorType
from .. import limits
from ..format import MalformedError
from .document import Json

TENSOR, ARRAY, LIST = "0.t_dtensor", "1.t_dense_tensor_array", "0.t_vec"
NO_TYPE: Json = {"#": "NULL"}  # Of an optional result that is left out.
KINDS = {TENSOR: "tensor", ARRAY: "array"}
_DTYPES = {
    "0.t_bool": "bool", "0.t_i8": "int8", "0.t_ui8": "uint8", "0.t_i16": "int16", "0.t_i32": "int32",
    "0.t_i64": "int64", "0.t_f16": "float16", "0.t_bf16": "bfloat16", "0.t_f32": "float32", "0.t_f64": "float64",
    "0.t_c64": "complex64", "0.t_c128": "complex128", "0.t_f8e4m3fn": "float8_e4m3fn", "0.t_f8e5m2": "float8_e5m2",
}  # fmt: skip
_ELEMENTS = {dtype: element for element, dtype in _DTYPES.items()}


def read_type(type: Json) -> TensorType | None:
    """The type of a tensor, or of an array's elements. None for anything else."""
    if type["#"] not in KINDS:
        return None
    tensor = TensorType(_DTYPES.get(type["D"][0]["#"]), tuple(type["D"][1]))
    if not all(isinstance(size, int) for size in tensor.dims):
        raise MalformedError("a value has a dim that is no integer")
    limits.check_size(tensor, "a value")
    return tensor


def write_type(type: TensorType, original: Json | None = None) -> Json:
    """`original` supplies what a `TensorType` does not hold, such as the layout."""
    original = original or {"#": TENSOR, "D": [None, None, "NCHW", [], 0]}
    element = {"#": _ELEMENTS[type.dtype]} if type.dtype else original["D"][0]
    return {**original, "D": [element, list(type.dims), *original["D"][2:]]}


def list_type(elements: list[Json]) -> Json:
    return {"#": LIST, "D": elements}
