"""What runs on a worker. Each task tries its partition in Rust, and else does just what Dask would have done."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import chain
from typing import Any

import tlz
from dask.bag.core import chunk_distinct, merge_frequencies
from dask.bag.text import decode, file_to_blocks
from fsspec.core import OpenFile
from fsspec.implementations.local import LocalFileSystem

from headrig import _native

Sources = list[tuple[str | bytes, bool]]


@dataclass(frozen=True)
class Files:
    """A partition of whole files of UTF-8."""

    files: Sequence[OpenFile]

    def lines(self) -> list[str]:
        # An `OpenFile` holds what it has opened, and two tasks may be reading this one.
        return [line for file in self.files for line in file_to_blocks(False, copy(file))]

    def sources(self) -> Sources:
        return [_source(file) for file in self.files]


def _source(file: OpenFile) -> tuple[str | bytes, bool]:
    """Rust reads local files and unpacks gzip. Other stores and codecs stay fsspec's, with all their settings."""
    is_gzip = file.compression == "gzip"
    if type(file.fs) is LocalFileSystem and (is_gzip or file.compression is None):
        return file.path, is_gzip
    with OpenFile(file.fs, file.path, "rb", compression=None if is_gzip else file.compression) as stream:
        return stream.read(), is_gzip


@dataclass(frozen=True)
class Block:
    """A partition that Dask has cut from a file of UTF-8."""

    data: bytes
    errors: str

    def lines(self) -> list[str]:
        return list(decode(self.data, "utf-8", self.errors, None))

    def sources(self) -> Sources:
        return [(self.data, False)]

    def __sizeof__(self) -> int:
        return len(self.data)


Text = Files | Block


@dataclass(frozen=True)
class Plucks:
    """The `pluck`s that follow `map(json.loads)`. Only the last may have a default, which is held as JSON."""

    keys: tuple[str, ...] = ()
    default: str | None = None

    def apply(self, values: Iterator[Any]) -> Iterator[Any]:
        for number, key in enumerate(self.keys, 1):
            has_default = self.default is not None and number == len(self.keys)
            values = tlz.pluck(key, values, *([json.loads(self.default or "")] if has_default else []))
        return values


def natively[T](work: Callable[..., T | None], text: Text, *arguments: object) -> T | None:
    """None means that Dask's way must be taken. That reads the text again, and so raises what fetching it did."""
    try:
        sources = text.sources()
    except Exception:
        return None
    return work(sources, *arguments)


def lines(text: Text) -> list[str]:
    return text.lines()


def records(text: Text) -> Iterator[Any]:
    found = natively(_native.records, text, ((), None))
    return map(json.loads, text.lines()) if found is None else chain.from_iterable(found)


def values(text: Text, plucks: Plucks) -> Iterator[Any]:
    found = natively(_native.records, text, (plucks.keys, plucks.default)) if plucks.keys else None
    return plucks.apply(records(text)) if found is None else chain.from_iterable(found)


def count(text: Text, plucks: Plucks) -> list[int]:
    found = natively(_native.count, text, (plucks.keys, plucks.default))
    return [tlz.count(plucks.apply(records(text))) if found is None else found]


Counts = _native.Tally | dict[Any, int]


def frequencies(text: Text, plucks: Plucks) -> list[Counts]:
    found = natively(_native.Tally.of, text, (plucks.keys, plucks.default))
    return [found or tlz.frequencies(plucks.apply(records(text)))]


def distinct(text: Text, plucks: Plucks) -> list[Counts]:
    found = natively(_native.Tally.of, text, (plucks.keys, plucks.default))
    return [found or dict.fromkeys(chunk_distinct(plucks.apply(records(text))), 1)]


def _as_dict(counts: Counts) -> dict[Any, int]:
    return counts if isinstance(counts, dict) else counts.to_dict()


def merge(parts: Iterable[Counts]) -> Counts:
    parts = list(parts)
    if len(parts) == 1:
        return parts[0]
    tallies = [part for part in parts if isinstance(part, _native.Tally)]
    return _native.Tally.merge(tallies) if len(tallies) == len(parts) else merge_frequencies(map(_as_dict, parts))


def items(counts: Counts) -> list[tuple[Any, int]]:
    return list(_as_dict(counts).items())


def keys(counts: Counts) -> list[Any]:
    return list(_as_dict(counts))
