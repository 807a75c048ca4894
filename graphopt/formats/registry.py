"""The program formats that graphopt reads and writes."""

import re

from ..errors import GraphoptError
from .format import Format
from .pir import PIR
from .program_desc import PROGRAM_DESC

FORMATS: tuple[Format, ...] = (PROGRAM_DESC, PIR)  # Of a model that is there in both, the first is read.
DEFAULT_FORMAT: Format = PROGRAM_DESC  # For a graph that came from no file.
PROGRAM_FILE_NAMES = ".pdmodel, .json or __model__"  # For messages that tell the user which file to give.


def recognize(head: bytes) -> Format | None:
    """The format of the program that starts with these bytes, if they look like a program."""
    return next((format for format in FORMATS if format.recognizes(head)), None)


def likeliest_format(head: bytes, file_name: str) -> Format:
    """The format to try on a file that the user gave. A valid ProgramDesc has no fixed first bytes."""
    is_json = file_name.endswith(PIR.suffix) or re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', head)
    return recognize(head) or (PIR if is_json else PROGRAM_DESC)


def format_named(name: str) -> Format:
    for format in FORMATS:
        if format.name == name:
            return format
    raise GraphoptError(f"there is no format {name}. Choose {' or '.join(format.name for format in FORMATS)}.")
