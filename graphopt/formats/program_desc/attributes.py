"""Converts op attributes between protobuf messages and Python values. A *kind* is a wire type, such as "LONGS"."""

from typing import Any

from .. import program_desc_pb2 as wire

# In the order of Paddle's AttrType enum.
_FIELDS = {
    "INT": "i", "FLOAT": "f", "STRING": "s", "INTS": "ints", "FLOATS": "floats", "STRINGS": "strings",
    "BOOLEAN": "b", "BOOLEANS": "bools", "BLOCK": "block_idx", "LONG": "l", "BLOCKS": "blocks_idx", "LONGS": "longs",
    "FLOAT64S": "float64s", "VAR": "var_name", "VARS": "vars_name", "FLOAT64": "float64", "SCALAR": "scalar",
    "SCALARS": "scalars",
}  # fmt: skip
KINDS = dict(enumerate(_FIELDS))
_CODES = {kind: code for code, kind in KINDS.items()}
_SCALAR_FIELDS = {1: "b", 2: "i", 3: "r"}
_KIND_OF_TYPE = {bool: "BOOLEAN", int: "INT", float: "FLOAT", str: "STRING"}


def decode(attribute: wire.Attribute, kind: str | None) -> Any:
    """The attribute as a Python value. One of an unknown kind stays as bytes, so that no rule can match its value."""
    if kind is None:
        return attribute.SerializeToString()
    value = getattr(attribute, _FIELDS[kind])
    if kind == "SCALAR":
        return _decode_scalar(value)
    if kind == "SCALARS":
        return [_decode_scalar(scalar) for scalar in value]
    return value[:] if kind[-1] == "S" else value


def encode(attribute: wire.Attribute, name: str, value: Any, kind: str | None) -> None:
    """Fill `attribute`. Without a `kind`, the value's Python type chooses one."""
    kind = kind or _kind_of(value)
    attribute.Clear()
    attribute.name, attribute.type = name, _CODES[kind]
    if kind == "SCALAR":
        _encode_scalar(attribute.scalar, value)
    elif kind == "SCALARS":
        for element in value:
            _encode_scalar(attribute.scalars.add(), element)
    elif kind[-1] == "S":
        getattr(attribute, _FIELDS[kind]).extend(value)
    else:
        setattr(attribute, _FIELDS[kind], value)


def _kind_of(value: Any) -> str:
    if isinstance(value, list | tuple):
        return _KIND_OF_TYPE[type(value[0])] + "S" if value else "INTS"
    return _KIND_OF_TYPE[type(value)]


def _decode_scalar(scalar: wire.Scalar) -> Any:
    field = _SCALAR_FIELDS.get(scalar.type)
    return getattr(scalar, field) if field else scalar.SerializeToString()


def _encode_scalar(scalar: wire.Scalar, value: float) -> None:
    scalar.type = {bool: 1, int: 2, float: 3}[type(value)]
    setattr(scalar, _SCALAR_FIELDS[scalar.type], value)
