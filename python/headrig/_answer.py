"""A question that has not been run, and the forms that its answer can take."""

# Looking at a signature must not import pandas or Polars, which may be missing.
from __future__ import annotations

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

lazy import pandas
lazy import polars
lazy import pyarrow

from headrig import _native, _notebook
from headrig._options import Address, arguments
from headrig._progress import Watcher
from headrig._question import Question

_RECORDS_AT_ONCE = 1024


@dataclass(frozen=True)
class Report:
    """Accounts for every line of a run. `notes` have been logged already, as warnings of the logger `headrig`."""

    lines_read: int
    lines_skipped: int
    left_out: dict[str, int]
    """How many rows an analysis could not use, by what they lack."""
    rows: int
    zoom: int | None
    notes: list[str]


def _records(stream: _native.Stream) -> Iterator[dict[str, Any]]:
    for batch in pyarrow.RecordBatchReader.from_stream(stream):
        for start in range(0, len(batch), _RECORDS_AT_ONCE):
            yield from batch.slice(start, _RECORDS_AT_ONCE).to_pylist()


class Answer:
    """Rows that are worked out when they are used, and anew for each use. `headrig.read(answer)` keeps them.

    A use gives the whole answer or raises. In a notebook, an answer draws itself.

    >>> answer = headrig.read("launches.jsonl").count(by="status")
    >>> list(answer)
    [{'status': 'success', 'count': 4}, {'status': 'failure', 'count': 1}]
    >>> answer.report.lines_read
    5
    """

    def __init__(self, question: Question) -> None:
        self._question = question
        self._job = question.job()
        self.report: Report | None = None
        """That of the last run, if there has been one."""

    def __repr__(self) -> str:
        return f"<headrig.{type(self).__name__}: {self._question}>"

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Plain records, in bounded memory: a large answer waits in a temporary file."""
        return _records(self._run()[0])

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._run()[0].__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> pyarrow.Table:
        """The whole answer, in memory.

        >>> headrig.read("launches.jsonl").count().to_arrow().to_pydict()
        {'count': [5]}
        """
        return pyarrow.table(self._run()[0])

    def to_pandas(self) -> pandas.DataFrame:
        """The whole answer, in memory. Integers stay exact: with missing values, their type is a nullable one.

        >>> headrig.read("launches.jsonl").count(by="provider").to_pandas()
          provider  count
        0   GitHub      4
        1   GitLab      1
        """
        # If pandas is missing, that shows before the job runs.
        series, table = pandas.Series, self.to_arrow()
        # By default, integers among missing values become floats, which round ids above 2**53.
        frame: pandas.DataFrame = table.to_pandas(integer_object_nulls=True)
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.null_count and pyarrow.types.is_integer(column.type):
                nullable = str(column.type).replace("int", "Int").replace("u", "U")
                frame[name] = series(frame[name], dtype=nullable)
        return frame

    def to_polars(self) -> polars.DataFrame:
        """The whole answer, in memory.

        >>> headrig.read("launches.jsonl").count(by="provider").to_polars().rows()
        [('GitHub', 4), ('GitLab', 1)]
        """
        return polars.DataFrame(self._run()[0])

    def write(self, path: Address, *, to: Literal["csv", "tsv", "jsonl", "table", "parquet"] | None = None) -> Report:
        """Writes a file or address, whole or not at all, in the form that its extension names, as the command's `-o`.

        >>> headrig.read("launches.jsonl").trend(by="provider").write("trend.html").rows
        3
        """
        with Watcher() as watcher:
            output = arguments({"output": path, "to": to})
            return self._close(self._job.write(output, self._question.made_with(), watcher), watcher)

    def show(self) -> None:
        """Prints every row, as a table.

        >>> headrig.read("launches.jsonl").count(by="provider").show()
        provider  count
        GitHub        4
        GitLab        1
        """
        print(self._as_text("table"), end="")

    def _repr_html_(self) -> str:
        if self._question.has_picture():
            return _notebook.frame(self._as_text("html"))

        first_rows = self._question.limited(_notebook.SHOWN_ROWS + 1)
        stream, report = (Answer(first_rows) if first_rows else self)._run()
        names = pyarrow.RecordBatchReader.from_stream(stream).schema.names
        return _notebook.table(names, _records(stream), None if first_rows else report.rows)

    def _as_text(self, extension: str) -> str:
        with tempfile.TemporaryDirectory(prefix="headrig-") as folder:
            path = Path(folder, f"answer.{extension}")
            self.write(path)
            return path.read_text(encoding="utf-8")

    def _run(self) -> tuple[_native.Stream, Report]:
        with Watcher() as watcher:
            stream, report = self._job.spool(watcher)
            return stream, self._close(report, watcher)

    def _close(self, fields: dict[str, Any], watcher: Watcher) -> Report:
        self.report = report = Report(**fields)
        for note in report.notes:
            watcher.note(note)
        return report
