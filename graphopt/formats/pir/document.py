"""The JSON document: its envelope, and how its ops, regions and values refer to each other."""

import json
from collections.abc import Iterator
from typing import Any, NoReturn, TypeAlias

from .. import limits
from ..format import MalformedError, TooNewError

Json: TypeAlias = dict[str, Any]

ABSENT = 0  # The id of an operand that is left out.
# The first release that writes each version of the format, as Paddle encodes it.
RELEASES = {1: 3_000_000, 2: 3_001_000, 3: 3_002_000, 4: 3_003_000}
_DIALECTS = {"0": "builtin", "1": "pd_op", "2": "cf", "3": "custom_op", "4": "pd_dist"}


def parse(data: bytes) -> Json:
    try:
        document = json.loads(data.decode("utf-8-sig"), parse_constant=_refuse_constant)
    except RecursionError:
        raise MalformedError("its JSON is nested too deeply") from None
    except ValueError as error:
        raise MalformedError(f"it is cut short, or is not JSON ({error})") from None
    envelope = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(envelope, dict) or envelope.get("magic") != "pir":
        raise MalformedError("it is JSON, but lacks the base_code that Paddle writes")
    version = envelope.get("version")
    if type(version) is not int or version < 1:
        raise MalformedError("it has no format version")
    if version not in RELEASES:
        raise TooNewError(f"has version {version} of the JSON format, and graphopt reads 1 to {max(RELEASES)}")
    return dict(document)


def serialize(document: Json) -> bytes:
    return json.dumps(document, separators=(",", ":"), allow_nan=False, check_circular=False).encode()


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is no JSON number")


def version_of(document: Json) -> int:
    return int(document["base_code"]["version"])


def block_of(region: Json) -> Json:
    (block,) = region["blocks"]
    return dict(block)


def operand_ids(op: Json) -> list[int]:
    return [] if op["#"] == "p" else [operand["%"] for operand in op["I"]]


def results_of(op: Json) -> list[Json]:
    return [op["O"]] if op["#"] == "p" else list(op["O"])


def full_name(op: Json) -> str:
    """The op's name with its dialect spelt out, such as "pd_op.relu"."""
    dialect, _, name = op["#"].partition(".")
    return "builtin.parameter" if dialect == "p" else f"{_DIALECTS.get(dialect, dialect)}.{name}"


def overwritten_operand(name: str) -> int | None:
    """The position of the operand that an op overwrites, and gives as its first result."""
    if not name.endswith("_") or name == "1.batch_norm_":  # That one updates only its statistics.
        return None
    return 1 if name == "1.assign_out_" else 0


def ops_inside(owner: Json, depth: int = 0) -> Iterator[Json]:
    """The ops in the regions of an op or of the program, at any depth."""
    if depth > limits.BLOCK_DEPTH:
        raise MalformedError(f"its blocks are nested over {limits.BLOCK_DEPTH} deep")
    for region in owner["regions"]:
        for block in region["blocks"]:
            for op in block["ops"]:
                yield op
                if "regions" in op:
                    yield from ops_inside(op, depth + 1)


def overwritten_ids(owner: Json) -> list[int]:
    """The values that ops inside `owner` overwrite."""
    return [op["I"][index]["%"] for op in ops_inside(owner) if (index := overwritten_operand(op["#"])) is not None]
