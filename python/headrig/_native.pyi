from collections.abc import Sequence
from typing import Any, Self, final

from headrig._progress import Watcher

__all__ = [
    "VERSION",
    "Input",
    "Job",
    "Records",
    "Stream",
    "Tally",
    "columns",
    "command",
    "count",
    "records",
]

# A local path or a file's bytes, and whether that is gzip.
type _Source = tuple[str | bytes, bool]
# Keys, and the last one's default as JSON.
type _Path = tuple[Sequence[str], str | None]

VERSION: str

def command(arguments: Sequence[str]) -> int: ...

@final
class Stream:
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

@final
class Input:
    def __new__(cls, addresses: Sequence[str]) -> Self: ...
    @staticmethod
    def of_table(table: object, options: Sequence[str], watcher: Watcher) -> Input: ...
    def keep(self, options: Sequence[str], watcher: Watcher) -> Input: ...
    def close(self) -> None: ...

@final
class Job:
    def __new__(
        cls,
        verb: str,
        own: Sequence[str],
        shared: Sequence[str],
        inputs: Sequence[tuple[str | None, Input, Sequence[str]]],
    ) -> Self: ...
    def spool(self, watcher: Watcher) -> tuple[Stream, dict[str, Any]]: ...
    def write(self, output: Sequence[str], made_with: Sequence[str], watcher: Watcher) -> dict[str, Any]: ...

@final
class Records:
    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...

@final
class Tally:
    @staticmethod
    def of(sources: Sequence[_Source], path: _Path) -> Tally | None: ...
    @staticmethod
    def merge(parts: Sequence[Tally]) -> Tally: ...
    def to_dict(self) -> dict[Any, int]: ...

def records(sources: Sequence[_Source], path: _Path) -> list[Records] | None: ...
def count(sources: Sequence[_Source], path: _Path) -> int | None: ...
def columns(
    sources: Sequence[_Source], kinds: Sequence[tuple[str, str]], may_drop: bool
) -> tuple[Stream, list[Records]] | None: ...
