"""The program formats that graphopt reads and writes."""

from .format import Format
from .program_desc import PROGRAM_DESC

FORMATS: tuple[Format, ...] = (PROGRAM_DESC,)
# For a graph that came from no file. It also gets the files that no format recognizes, since a valid ProgramDesc has
# no fixed first bytes.
DEFAULT_FORMAT: Format = PROGRAM_DESC
# For messages that tell the user which file to give.
PROGRAM_FILE_NAMES = " or ".join(name for format in FORMATS for name in (format.suffix, format.folder_program))


def recognize(head: bytes) -> Format | None:
    """The format of the program that starts with these bytes, if they look like a program."""
    return next((format for format in FORMATS if format.recognizes(head)), None)
