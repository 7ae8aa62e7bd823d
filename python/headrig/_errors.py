"""The exceptions, and the engine's messages in Python's spelling."""

import re

# The engine's advice names options as a command line writes them.
_OPTION = re.compile(r"(?<![\w`-])--([a-z]+(?:-[a-z]+)*)(?: <[^>]*>)?")
_SWITCHES = ("skip_bad", "time_of_day")


class Error(Exception):
    """A job failed. `file` and `line` say where, or are None.

    >>> try:
    ...     headrig.read("damaged.jsonl").count().to_arrow()
    ... except headrig.Error as error:
    ...     print(type(error).__name__, error.file, error.line)
    BadLineError damaged.jsonl 2
    """

    __module__ = "headrig"

    def __init__(self, message: str, file: str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.file = file
        self.line = line


class UsageError(Error, ValueError):
    """The options or the query make no sense."""

    __module__ = "headrig"


class UnknownColumnError(UsageError):
    """A column is named that the input lacks."""

    __module__ = "headrig"


class BadLineError(Error):
    """A line is damaged, or has a word where a number or a time is needed."""

    __module__ = "headrig"


_KINDS = {"Usage": UsageError, "UnknownColumn": UnknownColumnError, "BadLine": BadLineError}


def _keyword(option: re.Match[str]) -> str:
    name = option[1].replace("-", "_")
    return f"{name}=True" if name in _SWITCHES else f"{name}="


def of_kind(kind: str, message: str, file: str | None, line: int | None) -> Error:
    """The exception for one of the engine's errors. Lines that may quote the input stay as they are."""
    lines = message.split("\n")
    for number, text in enumerate(lines):
        if text.startswith("hint: ") or (kind == "Usage" and file is None):
            lines[number] = _OPTION.sub(_keyword, text).replace("= FILE", "=FILE")
    return _KINDS.get(kind, Error)("\n".join(lines), file, line)
