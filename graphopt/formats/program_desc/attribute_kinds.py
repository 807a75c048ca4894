"""The wire types that Paddle requires of attributes, where the Python value does not show them.

A list of ints is written as INTS by default, for example, but `fill_constant` needs its shape as LONGS. This matters
only for new attributes: one that was read from a file keeps its wire type.
"""

_LITERALS = {
    "bool_values": "INTS", "fp32_values": "FLOATS", "fp64_values": "FLOAT64S", "int32_values": "INTS",
    "int64_values": "LONGS", "values": "SCALARS",
}  # fmt: skip
_INTERPOLATIONS = ("nearest", "linear", "bilinear", "trilinear", "bicubic")
_SET_VALUE_INDICES = ("axes", "starts", "ends", "steps", "decrease_axes", "none_axes", "shape")

# By op type, then by attribute name.
ATTRIBUTE_KINDS: dict[str, dict[str, str]] = {
    "arg_max": {"axis": "LONG"},
    "arg_min": {"axis": "LONG"},
    "assign_value": _LITERALS,
    "bilinear_interp": {"scale": "FLOAT"},
    "box_coder": {"variance": "FLOATS"},
    "fill_constant": {"shape": "LONGS", "value": "FLOAT"},
    "fill_constant_batch_size_like": {"value": "FLOAT"},
    "gaussian_random": {"shape": "LONGS"},
    "lookup_table": {"padding_idx": "LONG"},
    "lookup_table_v2": {"padding_idx": "LONG"},
    "nearest_interp": {"scale": "FLOAT"},
    "prior_box": dict.fromkeys(("min_sizes", "max_sizes", "aspect_ratios", "variances"), "FLOATS"),
    "roll": {"shifts": "LONGS", "axis": "LONGS"},
    "set_value": dict.fromkeys(_SET_VALUE_INDICES, "LONGS") | _LITERALS,
    "uniform_random": {"shape": "LONGS"},
    **{f"{method}_interp_v2": {"scale": "FLOATS"} for method in _INTERPOLATIONS},
}


def required_kind(op_type: str, name: str) -> str | None:
    """The wire type of a new attribute, or None if its Python type decides."""
    return "BLOCK" if name == "sub_block" else ATTRIBUTE_KINDS.get(op_type, {}).get(name)
