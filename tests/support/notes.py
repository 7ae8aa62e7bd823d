"""Reads the figures in what headrig prints on standard error."""

import re
from subprocess import CompletedProcess


def _figures(pattern: str, done: CompletedProcess) -> tuple[int, ...]:
    found = re.search(pattern.replace("#", r"([\d,]*\d)"), done.stderr.decode())
    assert found, f"no `{pattern}` in: {done.stderr.decode()}"
    return tuple(int(figure.replace(",", "")) for figure in found.groups())


def accounts(done: CompletedProcess) -> tuple[int, ...]:
    """Lines read, used and skipped."""
    return _figures("# lines? read, # used, # skipped", done)


def left_out(done: CompletedProcess, lacking: str) -> int:
    return _figures(f"left out # rows? with no {lacking}", done)[0]


def stat(done: CompletedProcess, name: str) -> int:
    """One of the counts of `--stats`: files, lines, rows or passes."""
    return _figures(rf"\b{name} #", done)[0]


def has_spilled(done: CompletedProcess) -> bool:
    return re.search(r"^spill\b", done.stderr.decode(), re.MULTILINE) is not None
