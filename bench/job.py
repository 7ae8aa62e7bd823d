"""What a benchmark job is, and how each peer is run.

Everything runs in the data folder and writes one file, which a digest reads as the table `answer`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import inf
from typing import Any

OUT = "out.parquet"


@dataclass(frozen=True)
class Job:
    headrig: list[str]
    peers: dict[str, Callable[[], None]]
    digest: str
    inputs: str  # a glob, read into the page cache before each run
    target: float  # the least speed-up over the fastest peer
    most_mib: float = inf  # a limit on headrig's peak memory, besides the fastest peer's
    out: str = OUT


def run_duckdb(query: str, out: str = OUT) -> None:
    import duckdb

    config: dict[str, Any] = {"autoinstall_known_extensions": False, "preserve_insertion_order": False}
    options = {OUT: "COMPRESSION snappy", "out.csv": "FORMAT csv", "out.jsonl": "FORMAT json"}[out]
    duckdb.connect(config=config).execute(f"COPY ({query}) TO '{out}' ({options})")


def run_clickhouse(query: str, out: str = OUT) -> None:
    import chdb

    settings = "engine_file_truncate_on_insert=1, output_format_parquet_compression_method='snappy'"
    form = {OUT: "Parquet", "out.csv": "CSVWithNames", "out.jsonl": "JSONEachRow"}[out]
    chdb.query(f"INSERT INTO FUNCTION file('{out}', {form}) SETTINGS {settings} {query}")


def run_polars(build: Callable[[Any], Any], engine: str, out: str) -> None:
    import polars as pl

    rows = build(pl)
    sinks = {
        OUT: partial(rows.sink_parquet, compression="snappy"),
        "out.csv": rows.sink_csv,
        "out.jsonl": rows.sink_ndjson,
    }
    sinks[out](out, engine=engine)


def peers(duckdb: str, clickhouse: str, polars: Callable[[Any], Any], out: str = OUT) -> dict[str, Callable[[], None]]:
    ways: dict[str, Callable[[], None]] = {}
    for engine in ("streaming", "in-memory"):
        ways[f"polars-{engine}"] = partial(run_polars, polars, engine, out)
    if duckdb:
        ways["duckdb"] = partial(run_duckdb, duckdb, out)
    if clickhouse:
        ways["clickhouse"] = partial(run_clickhouse, clickhouse, out)
    return ways
