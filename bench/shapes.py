"""Jobs of other shapes than the main ones. Their target is to be no slower than the fastest peer."""

from collections.abc import Callable
from typing import Any

from job import Job, peers
from jobs import CONVERT, EVENTS, VISITS

KEYS = "SELECT count(*), sum(hash(key::VARCHAR, count::BIGINT)) FROM answer"


def top_keys(path: str, key: str, duckdb: str, clickhouse: str, polars: Callable[[Any], Any]) -> Job:
    """Each peer's argument gives a table with the one column `key`."""
    query = "SELECT key, count(*) AS count FROM ({}) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20"

    def in_polars(pl: Any) -> Any:
        return polars(pl).group_by("key").len("count").top_k(20, by=["count", "key"], reverse=[False, True])

    ways = peers(query.format(duckdb), query.format(clickhouse), in_polars)
    return Job(["count", path, "--by", f"{key} AS key", "--top", "20"], ways, KEYS, path, target=1)


def top_of_json(path: str, field: str, types: tuple[str, str, str] = ("VARCHAR", "String", "String")) -> Job:
    job = top_keys(
        path,
        field,
        f"SELECT {field} AS key FROM read_ndjson('{path}', columns={{{field}: '{types[0]}'}})",
        f"SELECT {field} AS key FROM file('{path}', JSONEachRow, '{field} {types[1]}')",
        lambda pl: pl.scan_ndjson(path, schema={field: getattr(pl, types[2])}).select(key=field),
    )
    for peer in ["duckdb", "polars-streaming", "polars-in-memory"] if path.endswith(".xz") else []:
        del job.peers[peer]  # they do not read xz
    return job


WIDE = "shapes/wide.jsonl"
NESTED = top_keys(
    WIDE,
    "a.b.c.d.kind",
    f"SELECT a.b.c.d.kind AS key FROM read_ndjson('{WIDE}', "
    f"columns={{a: 'STRUCT(b STRUCT(c STRUCT(d STRUCT(kind TEXT))))'}})",
    f"SELECT a.b.c.d.kind AS key FROM file('{WIDE}', JSONEachRow, 'a Tuple(b Tuple(c Tuple(d Tuple(kind String))))')",
    lambda pl: pl.scan_ndjson(
        WIDE,
        schema=pl.Schema({"a": pl.Struct({"b": pl.Struct({"c": pl.Struct({"d": pl.Struct({"kind": pl.String})})})})}),
    ).select(key=pl.col("a").struct["b"].struct["c"].struct["d"].struct["kind"]),
)


def top_of_csv(path: str, field: str) -> Job:
    return top_keys(
        path,
        field,
        f"SELECT {field} AS key FROM read_csv('{path}', header=true, all_varchar=true)",
        f"SELECT {field} AS key FROM file('{path}', CSVWithNames, '{field} String')",
        lambda pl: pl.scan_csv(path, infer_schema=False).select(key=field),
    )


ACCESS = "shapes/access.log"
REQUESTS = top_keys(
    ACCESS,
    "path",
    f"SELECT split_part(column5, ' ', 2) AS key FROM read_csv('{ACCESS}', delim=' ', header=false, all_varchar=true)",
    f"SELECT splitByChar(' ', line, 7)[7] AS key FROM file('{ACCESS}', LineAsString)",
    lambda pl: pl.scan_csv(ACCESS, separator=" ", has_header=False, quote_char=None, infer_schema=False).select(
        key=pl.nth(6)
    ),
)

PARQUET = "shapes/launches.parquet"
FROM_PARQUET = top_keys(
    PARQUET,
    "spec",
    f"SELECT spec AS key FROM '{PARQUET}'",
    f"SELECT spec AS key FROM file('{PARQUET}')",
    lambda pl: pl.scan_parquet(PARQUET).select(key="spec"),
)


def rewrite(path: str, out: str, digest: str, condition: str = "") -> Job:
    where = condition and f" WHERE {condition}"

    def in_polars(pl: Any) -> Any:
        return pl.scan_ndjson(path).filter(pl.sql_expr(condition)) if condition else pl.scan_ndjson(path)

    ways = peers(
        f"FROM read_ndjson('{path}'){where}", f"SELECT * FROM file('{path}', JSONEachRow){where}", in_polars, out
    )
    return Job(["convert", path, *(["--where", condition] if condition else [])], ways, digest, path, target=1, out=out)


LAUNCHES = "shapes/launches.jsonl"
SKEWED = "shapes/skewed.csv"


def polars_skewed(pl: Any) -> Any:
    rows = pl.scan_csv(SKEWED, schema={"time": pl.Datetime("ms", "UTC"), "user": pl.Int64})
    return rows.sort("time").group_by("user").agg(events=pl.struct("time"))


ONE_HUGE_KEY = Job(
    ["sessions", SKEWED, "--by", "user"],
    peers(
        f"SELECT user, list_sort(list({{time: time}})) AS events "
        f"FROM read_csv('{SKEWED}', columns={{time: 'TIMESTAMP', user: 'BIGINT'}}) GROUP BY 1",
        "SELECT user, arraySort(groupArray(tuple(time)))::Array(Tuple(time DateTime64(3))) AS events "
        f"FROM file('{SKEWED}', CSVWithNames, 'time DateTime64(3), user Int64') GROUP BY 1",
        polars_skewed,
    ),
    "SELECT count(*), sum(hash(user::BIGINT, [epoch_ms(e.time) FOR e IN events])) FROM answer",
    SKEWED,
    target=1,
)


def on_visits(query: str, polars: Callable[[Any, Any], Any]) -> Job:
    """`query` reads the table `v`, and gives `key` and `count`."""

    def in_polars(pl: Any) -> Any:
        return polars(
            pl, pl.scan_csv(VISITS, schema={"time": pl.Datetime("ms", "UTC"), "user": pl.String, "item": pl.Int64})
        )

    ways = peers(
        f"WITH v AS (FROM read_csv('{VISITS}', columns={{time: 'TIMESTAMP', user: 'TEXT', item: 'BIGINT'}})) {query}",
        f"WITH v AS (SELECT * FROM file('{VISITS}', CSVWithNames, 'time DateTime64(3), user String, item Int64')) "
        + query,
        in_polars,
    )
    return Job(["sql", query, f"v={VISITS}"], ways, KEYS, VISITS, target=1)


JOIN = on_visits(
    "SELECT n AS key, count(*) AS count FROM v JOIN (SELECT user, count(*) AS n FROM v GROUP BY user) AS u "
    "ON v.user = u.user GROUP BY n",
    lambda pl, v: v.join(v.group_by("user").len("key"), on="user").group_by("key").len("count"),
)
WINDOW = on_visits(
    "SELECT key, count(*) AS count "
    "FROM (SELECT row_number() OVER (PARTITION BY user ORDER BY time) AS key FROM v) AS w GROUP BY key",
    lambda pl, v: v.select(key=pl.col("time").rank("ordinal").over("user")).group_by("key").len("count"),
)

JOBS = {
    "tiny-files": top_of_json("shapes/tiny/*.jsonl", "spec"),
    "nested": NESTED,
    "wide-convert": rewrite(WIDE, "out.parquet", "SELECT count(*), sum(field_7 + field_149) FROM answer"),
    "escapes": top_of_json("shapes/escapes.jsonl", "text"),
    "quoted-csv": top_of_csv("shapes/quoted.csv", "kind"),
    "access-log": REQUESTS,
    "zstd": top_of_json(LAUNCHES + ".zst", "spec"),
    "xz": top_of_json(LAUNCHES + ".xz", "spec"),
    "distinct-keys": top_of_csv("shapes/distinct.csv", "key"),
    "huge-key": ONE_HUGE_KEY,
    "selective": rewrite(EVENTS, "out.parquet", CONVERT.digest, "provider = 'Git'"),
    "join": JOIN,
    "window": WINDOW,
    "parquet-in": FROM_PARQUET,
    "csv-out": rewrite(LAUNCHES, "out.csv", "SELECT count(*), sum(hash(spec, ref)) FROM answer"),
    "jsonl-out": rewrite(LAUNCHES, "out.jsonl", "SELECT count(*), sum(hash(spec, ref)) FROM answer"),
    "late-type": top_of_json("shapes/late.jsonl", "version", ("DOUBLE", "Float64", "Float64")),
}
