"""Inputs, and the verbs that ask questions of them."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Unpack

lazy import pyarrow

from headrig import _native
from headrig._answer import Answer
from headrig._errors import UsageError
from headrig._options import Address, Length, Names, Options, address, arguments, merge
from headrig._progress import Watcher
from headrig._question import Files, Input, Question


class Table(Protocol):
    """What pyarrow, pandas, Polars and DuckDB tables, and answers, have in common."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


type Source = Address | Sequence[Address] | Table
"""Whatever `read` takes."""


class Events(Answer):
    """The rows of some input, from `read`. Taken as an answer, they are all its rows and columns, in input order.

    >>> next(iter(headrig.read("buys.csv")))["price"]
    12
    """

    def __init__(self, source: Input) -> None:
        self._input = source
        super().__init__(Question("convert", {}, {None: source}))

    def _ask(self, verb: str, **own: object) -> Answer:
        return Answer(Question(verb, own, {None: self._input}))

    def where(self, condition: str) -> Events:
        """Keeps the rows for which an SQL condition holds.

        >>> list(headrig.read("launches.jsonl").where("provider = 'GitHub'").where("status <> 'success'").count())
        [{'count': 1}]
        """
        return Events(self._input.with_options({"where": condition}))

    def persist(self) -> Events:
        """Fetches the files now, once, into `temp_dir`. The copies last as long as anything that uses them.

        They are kept as stored, so answers are just those of the originals, and take as long as for local files.

        >>> import os
        >>> events = headrig.read("launches.jsonl").persist()
        >>> os.remove("launches.jsonl")
        >>> list(events.count(by="_file"))
        [{'_file': 'launches.jsonl', 'count': 5}]
        """
        with Watcher() as watcher:
            kept = self._input.files.native.keep(arguments(self._input.options), watcher)
        return Events(Input(Files(kept), self._input.options))

    def head(self, n: int = 10, *, select: Names | None = None) -> Answer:
        """The first rows. Reads only as far as it needs.

        >>> list(headrig.read("launches.jsonl").head(1, select=["spec", "_line"]))
        [{'spec': 'oak/saws/main', '_line': 1}]
        """
        return self._ask("head", rows=n, select=select)

    def schema(self) -> Answer:
        """The format, columns and types that a sample shows.

        >>> [(row["column"], row["type"]) for row in headrig.read("buys.csv").schema()]
        [('user', 'text'), ('time', 'time'), ('price', 'int')]
        """
        return self._ask("schema")

    def convert(self, select: Names | None = None) -> Answer:
        """The rows themselves, with just these columns or SQL expressions.

        >>> list(headrig.read("buys.csv").convert("user, price * 2 AS twice"))
        [{'user': 'ann', 'twice': 24}, {'user': 'bo', 'twice': 60}]
        """
        return self._ask("convert", select=select)

    def count(
        self,
        by: Names | None = None,
        *,
        sum: Names | None = None,
        distinct: Names | None = None,
        top: int | None = None,
    ) -> Answer:
        """Counts rows, in all or by key. Gives the keys, `count` and any further measures, largest first.

        >>> list(headrig.read("launches.jsonl").count(by="spec", top=1))
        [{'spec': 'oak/saws/main', 'count': 3}]
        """
        return self._ask("count", by=by, sum=sum, distinct=distinct, top=top)

    def trend(
        self,
        by: Names | None = None,
        *,
        time: str | None = None,
        every: Length | None = None,
        sum: str | None = None,
        min_total: float | None = None,
        top: int | None = None,
    ) -> Answer:
        """A series for each key, by day unless `every` is given. Gives the keys, `period`, the measure and `total`.

        >>> [(row["period"].day, row["count"]) for row in headrig.read("launches.jsonl").trend(every="1d")]
        [(1, 3), (2, 2)]
        """
        return self._ask("trend", by=by, time=time, every=every, sum=sum, min_total=min_total, top=top)

    def sessions(
        self, by: Names, *, time: Names | None = None, gap: Length | None = None, max_length: Length | None = None
    ) -> Answer:
        """One record for each visit: the keys, `start`, `end` and a time-ordered list of `events`.

        >>> sorted((row["user"], len(row["events"])) for row in headrig.read("clicks.csv").sessions("user", gap="30m"))
        [('ann', 1), ('ann', 2), ('bo', 1)]
        """
        return sessions(self, by, time=time, gap=gap, max_length=max_length)

    def heatmap(
        self,
        location: str | None = None,
        *,
        lat: str | None = None,
        lon: str | None = None,
        zoom: int | None = None,
        time: str | None = None,
        every: Length | None = None,
        time_of_day: bool = False,
    ) -> Answer:
        """Counts events in the cells of a map. Gives an optional `period`, then `x`, `y`, `lat`, `lon` and `count`.

        >>> sorted((row["x"], row["y"], row["count"]) for row in headrig.read("clicks.csv").heatmap("place", zoom=1))
        [(0, 0, 1), (1, 0, 3)]
        """
        return self._ask(
            "heatmap", location=location, lat=lat, lon=lon, zoom=zoom, time=time, every=every, time_of_day=time_of_day
        )


def _copy_of_table(table: object, temp_dir: Address | None) -> Files:
    # pyarrow accepts the columns of nulls that Polars exports, which Rust's Arrow does not.
    batches = pyarrow.RecordBatchReader.from_stream(table)
    if repeated := [name for name, count in Counter(batches.schema.names).items() if count > 1]:
        raise UsageError(f"the table has several columns named `{repeated[0]}`\nhint: rename all but one")
    with Watcher() as watcher:
        return Files(_native.Input.of_table(batches, arguments({"temp_dir": temp_dir}), watcher))


def _input(source: Source, options: Mapping[str, Any]) -> Input:
    """`options` only say where a table is kept."""
    if isinstance(source, Events):
        return source._input
    if hasattr(source, "__arrow_c_stream__"):
        return Input(_copy_of_table(source, options.get("temp_dir")), {})
    paths = [source] if isinstance(source, str | os.PathLike) else source
    if not isinstance(paths, Sequence) or not all(isinstance(path, str | os.PathLike) for path in paths):
        raise TypeError(f"an input is a path, a list of paths or one table, not this {type(source).__name__}")
    if not paths:
        raise UsageError("there is no input\nhint: name a file, folder, glob or address")
    return Input(Files(_native.Input([address(path) for path in paths])), {})


def read(source: Source, /, *more: Address, **options: Unpack[Options]) -> Events:
    """Names some input, without reading it: files, folders, globs, addresses or `ARCHIVE::GLOB`s, as the command takes.

    An Arrow, pandas or Polars table, or an answer, is copied at once to a temporary Parquet file.

    >>> list(headrig.read("damaged.jsonl", skip_bad=True).count())
    [{'count': 2}]
    >>> import pandas
    >>> list(headrig.read(pandas.DataFrame({"wood": ["oak", "elm", "oak"]})).count("wood", top=1))
    [{'wood': 'oak', 'count': 2}]
    """
    checked = merge({}, options)
    sources: Any = [source, *more] if more else source
    return Events(_input(sources, checked).with_options(checked))


def sessions(
    inputs: Source | Mapping[str, Source],
    by: Names,
    *,
    time: Names | None = None,
    gap: Length | None = None,
    max_length: Length | None = None,
    **options: Unpack[Options],
) -> Answer:
    """One record for each visit: the keys, `start`, `end`, and a time-ordered list of events from each named input.

    >>> visits = headrig.sessions({"clicks": "clicks.csv", "buys": "buys.csv"}, by="user", time="time")
    >>> sorted((row["user"], len(row["clicks"]), len(row["buys"])) for row in visits)
    [('ann', 3, 1), ('bo', 1, 1)]
    """
    named = inputs.items() if isinstance(inputs, Mapping) else [(None, inputs)]
    own = {"by": by, "time": time, "gap": gap, "max_length": max_length}
    return Answer(Question("sessions", own, {name: _input(each, options) for name, each in named}, options))


def sql(query: str, tables: Mapping[str, Source] | None = None, /, **named: Any) -> Answer:
    """Runs a query in DataFusion's SQL. Its tables are the named inputs, and 'quoted paths'.

    A keyword is one of the `Options` or else a table. A table with an option's name goes in `tables`.

    >>> events = headrig.read("launches.jsonl")
    >>> list(headrig.sql("SELECT url_decode(spec) AS repo FROM e WHERE provider = 'GitLab'", e=events))
    [{'repo': 'elm/kilns/main'}]
    """
    options = {name: named.pop(name) for name in Options.__annotations__ if name in named}
    sources = {**(tables or {}), **named}
    return Answer(
        Question("sql", {"query": query}, {name: _input(each, options) for name, each in sources.items()}, options)
    )
