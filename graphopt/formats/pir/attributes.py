"""Converts attributes between tagged JSON and Python values.

A *tag* is written here without its dialect: "i32", "dtype", or "f32[]" for an array.
"""

import json
import math
from typing import Any

from ...ir import DTYPE_CODES, DTYPES
from ...ops.common import float32
from ..format import MalformedError
from .document import Json

LAYER_PATH = "struct_name"  # Says which layer made an op. A ProgramDesc calls it `op_namescope`.
# As a layer path, it marks a copy that only the spelling of a loop needs, and that the graph does not have.
SPELLING_ONLY = "graphopt.copy"
ANY_PLACE, CPU_PLACE = [0, 0, ""], [1, 0, ""]
_NO_DTYPE = "Undefined(ALL_DTYPE)"
_SPECIAL_FLOATS = {"INF": math.inf, "-INF": -math.inf, "NAN": math.nan}
_PYTHON_TYPES = {"bool": bool, "i32": int, "i64": int, "f32": float, "f64": float, "str": str, "dtype": int}


def read_attribute(tagged: Json) -> Any:
    """A dtype becomes Paddle's code for it, or -1. A value of an unknown kind becomes bytes, which no rule matches."""
    match tagged["#"]:
        case "0.a_bool" | "0.a_i32" | "0.a_i64" | "0.a_str" | "1.a_intarray" as tag:
            if not suits(tagged["D"], tag[4:]):
                raise MalformedError(f"an attribute of type {tag[4:]} holds {json.dumps(tagged['D'])[:40]}")
            return tagged["D"]
        case "1.a_place":
            return tagged["D"]
        case "0.a_f32" | "0.a_f64":
            return _SPECIAL_FLOATS[tagged["VD"].upper()] if "VD" in tagged else float(tagged["D"])
        case "0.a_array":
            return [read_attribute(element) for element in tagged["D"]]
        case "1.a_dtype" if tagged["D"] in DTYPE_CODES or tagged["D"] == _NO_DTYPE:
            return DTYPE_CODES.get(tagged["D"], -1)
        case "1.a_scalar" if len(tagged["D"]) == 2 and isinstance(tagged["D"][1], int | float):
            return tagged["D"][1]
    return json.dumps(tagged).encode()


def suits(value: Any, tag: str) -> bool:
    """Whether a value is of the sort that `tag` holds."""
    if tag == "intarray" or tag.endswith("[]"):
        element_tag = "i64" if tag == "intarray" else tag[:-2]
        return isinstance(value, list) and all(suits(element, element_tag) for element in value)
    wanted = _PYTHON_TYPES[tag]
    return isinstance(value, (int, float) if wanted is float else wanted)


def write_attribute(value: Any, tag: str) -> Json:
    if tag.endswith("[]"):
        return {"#": "0.a_array", "D": [write_attribute(element, tag[:-2]) for element in value]}
    if tag in ("intarray", "place"):
        return {"#": f"1.a_{tag}", "D": list(value)}
    if tag == "dtype":
        return {"#": "1.a_dtype", "D": DTYPES.get(value, _NO_DTYPE)}
    if tag == "f64" and isinstance(value, int) and float(value) != value:
        tag = "i64"  # Paddle takes either for a scalar, and a double would round this one.
    value = float32(value) if tag == "f32" else _PYTHON_TYPES[tag](value)
    if isinstance(value, float) and not math.isfinite(value):
        return {"#": f"0.a_{tag}", "VD": repr(value).upper()}  # Paddle writes "NaN", but reads only "NAN".
    return {"#": f"0.a_{tag}", "D": value}


def named(name: str, value: Any, tag: str) -> Json:
    """An entry of an op's attribute list."""
    return {"AT": write_attribute(value, tag), "N": name}
