"""Keyword arguments, written as the command's options. The command's own parser then checks them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypedDict

type Names = str | Sequence[str]
type Length = str | timedelta
type Address = str | os.PathLike[str]


class Options(TypedDict, total=False):
    """How input is read, and what a job may use. Each means what it does in `headrig count --help`.

    >>> list(headrig.read("buys.csv", type={"price": "text"}, where="user = 'ann'").convert("price"))
    [{'price': '12'}]
    """

    where: Names | None
    index: str | None
    format: Literal["json", "csv", "tsv", "text", "pagecounts", "access-log", "parquet"] | None
    pattern: str | None
    delimiter: str | None
    columns: Names | Mapping[str, Names] | None
    type: Mapping[str, Literal["text", "int", "float", "bool", "time", "json"]] | None
    encoding: str | None
    zone: str | None
    date_order: Literal["dmy", "mdy"] | None
    skip_bad: bool
    bad_lines: Address | None
    threads: int | None
    memory: str | None
    temp_dir: Address | None
    cluster: str | None
    key: Address | None


RUNNING = ("threads", "memory", "temp_dir", "cluster", "key")
# One job has one value of each.
JOB_WIDE = ("zone", "bad_lines", *RUNNING)
_PATHS = ("bad_lines", "temp_dir", "key", "output")


def address(path: Address) -> str:
    """No shell has expanded `~` here."""
    return os.path.expanduser(os.fsdecode(path))


def listed(names: Names | None) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else list(names)


def merge(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """Conditions and types add up. Of any other option, the later value counts."""
    if unknown := later.keys() - Options.__annotations__.keys():
        raise TypeError(f"there is no option `{min(unknown)}`; there are {', '.join(Options.__annotations__)}")
    merged = {**earlier, **{name: value for name, value in later.items() if value is not None}}
    if "where" in merged:
        merged["where"] = listed(earlier.get("where")) + listed(later.get("where"))
    if "type" in merged:
        merged["type"] = {**earlier.get("type", {}), **(later.get("type") or {})}
    return merged


def _values(name: str, value: object) -> Iterator[str]:
    if isinstance(value, timedelta):
        yield f"{value.total_seconds():f}s"
    elif isinstance(value, os.PathLike) or (isinstance(value, str) and name in _PATHS):
        yield address(value)
    elif isinstance(value, Mapping):
        yield from (f"{key}={text}" for key, each in value.items() for text in _values(name, each))
    elif isinstance(value, str) or not isinstance(value, Iterable):
        yield str(value)
    elif name == "columns":
        names = list(value)
        if commas := [column for column in names if "," in column or "=" in column]:
            raise ValueError(f"a name in columns= cannot hold `,` or `=`, as {commas[0]!r} does")
        yield ",".join(names)
    else:
        yield from map(str, value)


def arguments(options: Mapping[str, object]) -> list[str]:
    """
    >>> arguments({"by": ["a", "b"], "min_total": -1, "top": None, "skip_bad": True})
    ['--by=a', '--by=b', '--min-total=-1', '--skip-bad']
    """
    written = []
    for name, value in options.items():
        option = "--" + name.replace("_", "-")
        if value is True:
            written.append(option)
        elif value is not None and value is not False:
            written.extend(f"{option}={text}" for text in _values(name, value))
    return written
