"""The native API gives the command's answers, takes and gives tables, and raises exceptions that say where."""

import gc
import gzip
import html
import inspect
import json
import pickle
import re
import subprocess
import sys
import zipfile
from datetime import UTC, datetime, timedelta

import headrig
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from launch_archive import command, served, top_specs, write_archive, write_lines


@pytest.fixture(autouse=True)
def launches(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "temp").mkdir()
    (tmp_path / "clicks.dat").write_text("1,2024-03-01 09:00:00,7\n2,2024-03-01 09:10:00,8\n1,2024-03-01 11:00:00,9\n")
    (tmp_path / "buys.dat").write_text("1,2024-03-01 09:01:00,7,007\n")
    (tmp_path / "places.csv").write_text("lat,lon,at\n52.5,13.4,2024-03-01 09:00:00\n-33.9,18.4,2024-03-02 09:30:00\n")
    return write_archive(tmp_path)


def events(**options):
    return headrig.read("index.jsonl", index="name", **options)


INDEX = ["index.jsonl", "--index", "name"]
CLICKS, BUYS = ["id", "time", "item"], ["id", "time", "item", "price"]
SESSIONS = ["sessions", "c=clicks.dat", "b=buys.dat", "--columns=c=id,time,item", "--columns=b=id,time,item,price"]
SAME = {
    "count": (
        lambda: (
            events()
            .where("status = 'success'")
            .count(pd.Index(["provider", "spec"]), sum="version", distinct="_file", top=3)
        ),
        [
            "count",
            *INDEX,
            "--where=status = 'success'",
            "--by=provider,spec",
            "--sum=version",
            "--distinct=_file",
            "--top=3",
        ],
    ),
    "trend": (
        lambda: events(zone="-05:00").trend("spec", every=timedelta(hours=6), min_total=100),
        ["trend", *INDEX, "--zone=-05:00", "--by=spec", "--every=6h", "--min-total=100"],
    ),
    "head": (lambda: events().head(3, select="spec"), ["head", *INDEX, "-n3", "--select=spec"]),
    "schema": (lambda: events().schema(), ["schema", *INDEX]),
    "convert": (lambda: events(type={"version": "text"}), ["convert", *INDEX, "--type=version=text"]),
    "heatmap": (
        lambda: headrig.read("places.csv").heatmap(lat="lat", lon="lon", zoom=3, time_of_day=True),
        ["heatmap", "places.csv", "--lat=lat", "--lon=lon", "--zoom=3", "--time-of-day"],
    ),
    "sessions": (
        lambda: headrig.sessions(
            {"c": headrig.read("clicks.dat", columns=CLICKS), "b": headrig.read("buys.dat", columns=BUYS)},
            "id",
            gap="1h",
        ),
        [*SESSIONS, "--by=id", "--gap=1h"],
    ),
    "sessions of paths": (
        lambda: headrig.sessions(
            {"c": "clicks.dat", "b": "buys.dat"}, "id", columns={"c": CLICKS, "b": BUYS}, where="c.item > 7"
        ),
        [*SESSIONS, "--by=id", "--where=c.item > 7"],
    ),
    "sql": (
        lambda: headrig.sql("-- a comment\nSELECT max(at) FROM 'places.csv'", zone="Asia/Tokyo"),
        ["sql", "SELECT max(at) FROM 'places.csv'", "--zone=Asia/Tokyo"],
    ),
}


@pytest.mark.parametrize("case", SAME)
def test_answers_are_the_commands(case):
    ask, arguments = SAME[case]
    command(*arguments, "-o", "theirs.parquet")
    theirs = pq.read_table("theirs.parquet").to_pylist()
    in_order = (lambda rows: sorted(rows, key=str)) if case.startswith(("sessions", "heatmap")) else list
    assert ask().write("ours.parquet").rows == len(theirs) > 0
    assert in_order(pq.read_table("ours.parquet").to_pylist()) == in_order(theirs)
    assert len(list(ask())) == len(ask().to_pandas()) == len(ask().to_polars()) == len(theirs)


@pytest.mark.parametrize("verb", ["head", "schema", "count", "trend", "sessions", "heatmap", "convert"])
def test_options_are_the_commands(verb):
    theirs = set(re.findall(r"^ +(?:-\w, )?--([a-z-]+)", command(verb, "--help").stdout, re.MULTILINE))
    ours = {*inspect.signature(getattr(headrig.Events, verb)).parameters, *headrig.Options.__annotations__}
    ours = {{"n": "rows"}.get(name, name).replace("_", "-") for name in ours - {"self"}}
    assert ours == theirs - {"help", "stats", "output", "to"}


def test_nothing_is_read_until_it_is_used(tmp_path):
    answer = headrig.read("later.jsonl").where("a > 1").count()
    assert repr(answer) == "<headrig.Answer: count --where a > 1>"
    write_lines(tmp_path / "later.jsonl", [{"a": 1}, {"a": 2}])
    assert list(answer) == [{"count": 1}]


def test_persist_fetches_once_and_changes_no_answer(tmp_path, launches):
    with served(tmp_path) as (base, requests):
        remote = headrig.read(base + "index.jsonl", index="name", temp_dir="temp").where("status = 'success'")
        expected = list(remote.convert("*, _file, _line, _file_time"))
        requests.clear()
        kept = remote.persist()
        assert [requests[f"events-2024-03-0{day}.jsonl"] for day in (1, 2, 3, 4)] == [1] * 4
    assert list(kept.convert("*, _file, _line, _file_time")) == expected
    answer = kept.count("spec")
    del kept
    assert [tuple(row.values()) for row in answer] == top_specs(e for e in launches if e["status"] == "success")
    del answer
    gc.collect()
    assert list((tmp_path / "temp").iterdir()) == []


def test_persist_keeps_members_of_archives_and_their_bad_lines():
    with zipfile.ZipFile("logs.zip", "w") as archive:
        archive.writestr("a.jsonl.gz", gzip.compress(b'{"a": 1}\n{"a":\n'))
    with pytest.raises(headrig.BadLineError) as raised:
        list(headrig.read("logs.zip::*.gz").persist())
    assert (raised.value.file, raised.value.line) == ("logs.zip::a.jsonl.gz", 2)


def test_temporary_files_are_gone_at_exit(tmp_path):
    script = """
import os, headrig
kept = headrig.read("places.csv", temp_dir="temp").persist()
table = headrig.read(kept.count(), temp_dir="temp")
os.cycle = [kept, table]
print(len(os.listdir("temp")))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2\n"
    assert list((tmp_path / "temp").iterdir()) == []


UNION = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
ROWS = [
    {"id": 2**60 + 1, "user": {"name": "ann"}, "tags": ["a"], "at": datetime(2024, 3, 1, 9, tzinfo=UTC)},
    {"id": None, "user": {"name": None}, "tags": [], "at": datetime(2024, 3, 2, 9, tzinfo=UTC)},
]


@pytest.mark.parametrize(
    "make",
    [lambda table: table, pa.Table.to_reader, pl.from_arrow, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)],
)
def test_tables_go_in_and_come_out_unchanged(make):
    table = headrig.read(make(pa.Table.from_pylist(ROWS)))
    assert list(table) == table.to_polars().to_dicts() == pa.table(table).to_pylist() == ROWS
    assert table.to_pandas()["id"].tolist() == [2**60 + 1, pd.NA]
    assert [row["count"] for row in table.trend("user.name")] == [1, 1]


def test_a_table_joins_a_log():
    owners = pd.DataFrame({"provider": pd.Categorical(["Gist", "GitLab"]), "short": ["gi", "gl"]})
    query = "SELECT DISTINCT short FROM e JOIN index USING (provider) ORDER BY 1"
    assert list(headrig.sql(query, {"index": owners}, e=events())) == [{"short": "gi"}, {"short": "gl"}]


def test_polars_columns_of_nulls_and_categories():
    table = pl.DataFrame({"none": [None], "wood": pl.Series(["oak"], dtype=pl.Categorical)})
    assert list(headrig.read(table)) == [{"none": None, "wood": "oak"}]


def test_an_empty_table_keeps_its_columns():
    empty = headrig.read(pa.table({"a": pa.array([], pa.int64())}))
    assert (empty.to_arrow().schema.names, list(empty.count())) == (["a"], [{"count": 0}])


def test_a_bad_line_says_where_and_what_to_do(tmp_path):
    (tmp_path / "bad.jsonl").write_text('{"a": 1}\n{"a": "--skip-bad"\n')
    with pytest.raises(
        headrig.BadLineError, match=r'(?s)bad.jsonl:2: .*"--skip-bad".*hint: pass skip_bad=True'
    ) as raised:
        headrig.read("bad.jsonl").count().write("out.csv")
    copied = pickle.loads(pickle.dumps(raised.value))
    assert (type(copied), copied.file, copied.line) == (headrig.BadLineError, "bad.jsonl", 2)
    assert not (tmp_path / "out.csv").exists()


def test_skipped_lines_are_reported(tmp_path, caplog):
    (tmp_path / "bad.jsonl").write_text('{"a": 1}\n' * 100_000 + '{"a":\n')
    source = headrig.read("bad.jsonl", bad_lines=tmp_path / "saved.jsonl")
    report = source.count().write("out.csv")
    assert (report.lines_read, report.lines_skipped) == (100_001, 1)
    assert "100,000 used, 1 skipped" in caplog.text
    source._repr_html_()
    assert json.loads((tmp_path / "saved.jsonl").read_text())["line"] == 100_001


@pytest.mark.parametrize(
    ("ask", "kind", "message"),
    [
        (lambda: list(events().count("spek")), headrig.UnknownColumnError, "did you mean `spec`"),
        (lambda: list(headrig.read("absent.jsonl")), headrig.Error, "absent.jsonl"),
        (lambda: events().trend(every="soon"), headrig.UsageError, "'soon' for 'every='"),
        (lambda: events().heatmap(lat="a"), headrig.UsageError, "lon="),
        (lambda: events(format="xml"), headrig.UsageError, "not one of json"),
        (lambda: events(skipbad=True), TypeError, "no option `skipbad`"),
        (lambda: events().write("events-2024-03-01.jsonl"), headrig.UsageError, "never replaces"),
        (lambda: headrig.read({"a": [1]}), TypeError, "not this dict"),
        (lambda: headrig.read(pa.table([[1], [2]], names=["a", "a"])), headrig.UsageError, "several columns named `a`"),
        (lambda: headrig.read(pa.table({"a": UNION})), headrig.UsageError, "union type"),
        (lambda: headrig.read([]), headrig.UsageError, "no input"),
        (
            lambda: headrig.sql("FROM a, b", a=events(zone="Asia/Tokyo"), b=events()),
            headrig.UsageError,
            "differ in zone",
        ),
    ],
)
def test_mistakes(ask, kind, message):
    with pytest.raises(kind, match=message):
        ask()


def test_text_stays_text_in_a_notebook(tmp_path):
    hostile = '"></iframe><script>alert(1)</script>'
    source = headrig.read(write_lines(tmp_path / "a.jsonl", [{hostile: 1, "a": hostile}] * 30))
    assert source._repr_html_().count(html.escape(hostile)) == 1 + 20
    assert "The first 20 rows of 30" in headrig.sql("FROM e", e=source)._repr_html_()
    drawn = source.count("a")._repr_html_()
    assert re.fullmatch(r'<iframe sandbox="allow-scripts[^<>]*srcdoc="[^"<>]*"></iframe>', drawn)
