"""Parquet in and out, against other programs' readers and writers."""

import os
import subprocess
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import duckdb
import pandas
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers.tools import program
from support.files import KINDS, events, write, write_csv, write_jsonl


def parquet(columns: dict, name: str = "e.parquet", **how) -> str:
    pq.write_table(pa.table(columns), name, **how)
    return name


@pytest.mark.parametrize("compression", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
def test_row_groups_in_any_compression_keep_their_order(headrig, compression):
    columns = {"id": range(100), "kind": pa.array(["abc"[i % 3] for i in range(100)]).dictionary_encode()}
    parquet(columns, "data", compression=compression, row_group_size=7)
    assert headrig.counts("data", "kind") == KINDS
    assert [row["id"] for row in headrig.rows("convert", "data", "--threads", "4")] == list(range(100))


def test_from_standard_input(headrig):
    assert headrig.counts("-", "k", stdin=Path(parquet({"k": ["a", "a"]})).read_bytes()) == {"a": 2}


TYPED = {
    "small": pa.array([-3], pa.int8()),
    "unsigned": pa.array([2**64 - 1], pa.uint64()),
    "single": pa.array([0.1], pa.float32()),
    "money": [Decimal("1.10")],
    "day": [date(2024, 3, 1)],
    "at": pa.array([datetime(2024, 3, 1, 10, tzinfo=UTC)], pa.timestamp("us", "UTC")),
    "large": pa.array(["é"], pa.large_string()),
    "nested": [{"tags": ["a"], "n": None}],
    "pairs": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int64())),
    "raw": [b"\xff\x00"],
}


def test_types_survive_a_copy(headrig):
    headrig.ok("convert", parquet(TYPED), "-o", "out.parquet")
    assert pq.read_table("out.parquet").to_pylist() == pq.read_table("e.parquet").to_pylist()
    assert headrig.ok("convert", "e.parquet", "--select", "small,unsigned,single,money,day,at,large").stdout.endswith(
        "\n-3,18446744073709551615,0.1,1.10,2024-03-01,2024-03-01T10:00:00Z,é\n".encode()
    )


@pytest.mark.parametrize(
    "stamp",
    [pa.array([datetime(2024, 3, 1, 10)], pa.timestamp(unit)) for unit in ("ms", "ns")]
    + [pa.array([datetime(2024, 3, 1, 10, tzinfo=UTC)], pa.timestamp("us", "Asia/Tokyo"))]
    + [pa.array([date(2024, 3, 1)]), pa.array(["2024-03-01 10:00:00"]), pa.array([1709287200], pa.int32())],
    ids=lambda array: str(array.type),
)
def test_analyses_take_times_of_any_type(headrig, stamp):
    parquet({"t": stamp, "k": pa.array([7], pa.uint8()), "v": [Decimal("2.50")]})
    [row] = headrig.rows("trend", "e.parquet", "--time", "t", "--by", "k", "--sum", "v", "--zone", "Europe/Berlin")
    assert row == {"k": 7, "period": "2024-03-01T00:00:00+01:00", "v": 2.5, "total": 2.5}
    assert headrig.rows("sessions", "e.parquet", "--time", "t", "--by", "k")[0]["start"].startswith("2024-03-01T")


def test_files_are_matched_by_name_and_widened(headrig):
    parquet({"a": pa.array([1], pa.int32()), "u": [{"x": 1}]}, "1.parquet")
    parquet({"u": [{"y": "b", "x": 2}], "new": [True], "a": [2.75]}, "2.parquet")
    assert headrig.rows("convert", "*.parquet") == [
        {"a": 1, "u": {"x": 1, "y": None}, "new": None},
        {"a": 2.75, "u": {"x": 2, "y": "b"}, "new": True},
    ]


def test_large_ids_are_not_rounded_to_meet_another_files_decimals(headrig):
    parquet({"id": [2**53, 2**53 + 1]}, "1.parquet"), parquet({"id": [0.5]}, "2.parquet")
    done = headrig.run("count", "*.parquet", "--by", "id")
    assert (done.returncode, done.stdout.count(b",1\n")) in [(0, 3), (1, 0)]


def test_a_word_in_a_summed_text_column(headrig):
    headrig.refused(["count", parquet({"v": ["1", "many"]}), "--sum", "v"], "many")


def test_a_cut_off_file(headrig):
    headrig.refused(["count", write("cut.parquet", Path(parquet({"a": range(99)})).read_bytes()[:-20])], "cut.parquet")


def test_output_is_typed_compressed_and_in_order(headrig):
    count = 400_000
    write("e.csv", "id,zip,x,at\n" + "".join(f"{at},007,0.5,2024-03-01T10:00:00.25Z\n" for at in range(count)))
    headrig.ok("convert", "e.csv", "-o", "out.parquet", "--threads", "4")
    table = pq.read_table("out.parquet")
    assert table["id"].to_pylist() == list(range(count))
    at = datetime(2024, 3, 1, 10, 0, 0, 250_000, tzinfo=UTC)
    assert table.slice(count - 1).to_pylist() == [{"id": count - 1, "zip": "007", "x": 0.5, "at": at}]
    assert pq.read_metadata("out.parquet").row_group(0).column(0).compression != "UNCOMPRESSED"


def test_output_has_no_times_that_spark_cannot_read(headrig):
    parquet({"at": pa.array([1_000], pa.timestamp("ns")), "clock": [time(10, 30)]})
    headrig.ok("convert", "e.parquet", "-o", "out.parquet")
    schema = pq.read_schema("out.parquet")
    assert (schema.field("at").type.unit, pa.types.is_time(schema.field("clock").type)) == ("us", False)


def test_an_empty_answer_keeps_its_columns(headrig):
    headrig.ok("count", write("e.jsonl", events()), "--by", "kind", "--where", "id < 0", "-o", "out.parquet")
    assert pq.read_table("out.parquet").to_pydict() == {"kind": [], "count": []}


def test_large_ids_keep_their_digits(headrig):
    ids = [2**64 - 1, 2**64 - 2, -1]
    headrig.ok("convert", write_jsonl({"id": id_} for id_ in ids), "-o", "out.parquet")
    assert [int(id_) for id_ in pq.read_table("out.parquet")["id"].to_pylist()] == ids


@pytest.fixture
def visits(headrig) -> str:
    write_csv("id,time,item", [(1, "2024-03-01T10:05:00.123Z", "b"), (1, "2024-03-01T10:00:00Z", "a")], "clicks.csv")
    write_csv("id,time,price", [(2, "2024-03-01T11:00:00Z", 5)], "buys.csv")
    headrig.ok("sessions", "clicks=clicks.csv", "buys=buys.csv", "--by", "id", "-o", "visits.parquet")
    return "visits.parquet"


READERS = {
    "pandas": lambda name: pandas.read_parquet(name).to_dict("records"),
    "polars": lambda name: polars.read_parquet(name).to_dicts(),
    "duckdb": lambda name: pa.table(duckdb.read_parquet(name)).to_pylist(),
}


@pytest.mark.parametrize("reader", READERS)
def test_sessions_open_with_their_nesting(visits, reader):
    first, second = sorted(READERS[reader](visits), key=lambda row: row["id"])
    assert [click["item"] for click in first["clicks"]] == ["a", "b"]
    assert first["end"] == first["clicks"][1]["time"] == datetime(2024, 3, 1, 10, 5, 0, 123_000, tzinfo=UTC)
    assert (len(first["buys"]), len(second["clicks"]), second["buys"][0]["price"]) == (0, 0, 5)


SPARK = """
from pyspark.sql import SparkSession
spark = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false").getOrCreate()
visits = spark.read.parquet("visits.parquet").selectExpr("id", "unix_millis(end)", "clicks.item", "buys.price")
print(sorted(map(tuple, visits.collect())))
spark.stop()
"""


def test_sessions_open_in_spark(visits):
    program("java")
    quick = {"SPARK_LOCAL_IP": "127.0.0.1", "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    done = subprocess.run([sys.executable, "-c", SPARK], env=os.environ | quick, capture_output=True, text=True)
    assert done.stdout == "[(1, 1709287500123, ['a', 'b'], []), (2, 1709290800000, [], [5])]\n", done.stderr[-2000:]


def test_two_columns_of_one_name_are_refused(headrig):
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), "e.parquet")
    headrig.refused(["convert", "e.parquet"], "e.parquet", "two columns", "`a`")
