"""`trend`."""

import gzip
import json
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from support import naive
from support.files import write, write_csv, write_jsonl
from support.notes import has_spilled, left_out


def tuples(rows: list[dict]) -> list[tuple]:
    return [tuple((row | {"period": datetime.fromisoformat(row["period"])}).values()) for row in rows]


QUESTIONS = {
    "count": ("--by key --every 1d", {"keys": ["key"], "length": timedelta(days=1)}),
    "no-key": ("--every 10m --sum value", {"keys": [], "length": timedelta(minutes=10), "summed": "value"}),
    "min-total": (
        "--by group,key --every 6h --sum value --min-total 12",
        {"keys": ["group", "key"], "length": timedelta(hours=6), "summed": "value", "min_total": 12},
    ),
    "top": ("--by key --every 1h --top 50", {"keys": ["key"], "length": timedelta(hours=1), "top": 50}),
}


@pytest.mark.parametrize("settings", naive.SETTINGS)
@pytest.mark.parametrize("question", QUESTIONS)
def test_equals_a_naive_trend(headrig, question, settings):
    options, meaning = QUESTIONS[question]
    rows = naive.log(len(options))
    answer = headrig.rows("trend", write_jsonl(rows), *options.split(), *naive.SETTINGS[settings])
    assert list(answer[0]) == [*meaning["keys"], "period", meaning.get("summed", "count"), "total"]
    assert tuples(answer) == naive.trend(rows, **meaning)


def test_spills_beyond_the_memory_limit_only(headrig):
    args = ["trend", write_jsonl(naive.log(1)), "--by", "key", "--stats"]
    assert has_spilled(headrig.ok(*args, "--memory", "64K"))
    assert not has_spilled(headrig.ok(*args))


def test_a_costly_condition_on_the_key(headrig):
    rows = naive.log(2, 5000)
    answer = headrig.rows("trend", write_jsonl(rows), "--by", "key", "--top", "20", "--where", "key !~ '^(é|h)'")
    kept = [row for row in rows if row["key"] and row["key"][0] not in "éh"]
    assert tuples(answer) == naive.trend(kept, ["key"], timedelta(days=1), top=20)


def test_rows_without_a_time_are_counted(headrig):
    done = headrig.ok("trend", write_jsonl([{"t": "2024-03-01T10:00:00Z"}, {"delete": 1}, {"t": None}]))
    assert done.stdout == b"period,count,total\n2024-03-01T00:00:00Z,1,1\n"
    assert left_out(done, "time") == 2


@pytest.mark.parametrize("values", [[0.5, 0.25, -2], [2**63 - 1, 2**63 - 1], [2**64, 1]], ids=str)
def test_sums_of_decimals_and_large_integers(headrig, values):
    [row] = headrig.rows("trend", write_jsonl({"t": "2024-03-01", "v": v} for v in values), "--sum", "v")
    assert (row["v"], row["total"]) == (sum(values), sum(values))


def test_page_views_take_their_day_from_the_name_of_the_file(headrig):
    for hour in ("20130601-000000", "20130601-230000", "20130602-010000"):
        write(f"pagecounts-{hour}.gz", gzip.compress(b"de Saw 50 9\nen Log 1 9\nen Saw 7 9\n"))
    options = ["--where", "project = 'en'", "--by", "title", "--sum", "views", "--min-total", "4"]
    assert tuples(headrig.rows("trend", "pagecounts-*.gz", *options)) == [
        ("Saw", datetime(2013, 6, 1, tzinfo=UTC), 14, 21),
        ("Saw", datetime(2013, 6, 2, tzinfo=UTC), 7, 21),
    ]


def test_the_time_is_asked_for_unless_there_is_just_one(headrig):
    headrig.refused(["trend", write_csv("sent,seen", [["2024-03-01", "2024-03-02"]])], "sent", "seen", "--time")
    headrig.refused(["trend", write_csv("at,n", [[1541287800, 1]])], "--time")


def local_start(at: datetime, every: str) -> datetime:
    """The first instant of the period, on the local clock. `fold` tells the two runs of a repeated hour apart."""
    midnight = at.replace(hour=0, minute=0, fold=0)
    return {
        "30m": at.replace(minute=at.minute // 30 * 30),
        "1h": at.replace(minute=0),
        "1d": midnight,
        "1w": midnight - timedelta(days=at.weekday()),
        "1mo": midnight.replace(day=1),
        "3mo": midnight.replace(day=1, month=(at.month - 1) // 3 * 3 + 1),
        "1y": midnight.replace(day=1, month=1),
    }[every].astimezone(UTC)


# São Paulo and Havana change their clocks at midnight; Kathmandu's hours start at a quarter past.
@pytest.mark.parametrize("every", ["30m", "1h", "1d", "1w", "1mo", "3mo", "1y"])
@pytest.mark.parametrize("zone", ["Europe/Berlin", "America/Sao_Paulo", "America/Havana", "Asia/Kathmandu"])
def test_periods_follow_the_clock_through_daylight_saving(headrig, zone, every):
    changes = [(1, 1), (2, 18), (3, 11), (3, 25), (10, 28), (11, 4)]
    days = [datetime(2018, month, day, tzinfo=UTC) for month, day in changes]
    times = [day + timedelta(minutes=20 * step) for day in days for step in range(-100, 150)]
    rows = headrig.rows("trend", write_csv("t", [[at.isoformat()] for at in times]), "--every", every, "--zone", zone)
    expected = Counter(local_start(at.astimezone(ZoneInfo(zone)), every) for at in times)
    assert [(row["period"], row["count"]) for row in rows] == [
        (start.astimezone(ZoneInfo(zone)).isoformat(), count) for start, count in sorted(expected.items())
    ]


def test_periods_before_1970_start_before_their_events(headrig):
    done = headrig.ok("trend", write_csv("t", [["1969-12-31T23:59:59.5Z"]]), "--every", "1h", "--to", "jsonl")
    assert json.loads(done.stdout)["period"] == "1969-12-31T23:00:00Z"


@pytest.mark.parametrize("every", ["0d", "1M", "5", "soon"])
def test_an_unclear_period_is_bad_usage(headrig, every):
    done = headrig.run("trend", write_csv("t", [["2024-03-01"]]), "--every", every)
    assert (done.returncode, done.stdout) == (2, b"")
