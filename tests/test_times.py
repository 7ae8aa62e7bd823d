"""Times as people have them."""

import pytest
from support.files import buried, write, write_csv, write_jsonl

HALF_PAST_ELEVEN = [
    "2018-11-04T01:30:00+02:00",
    "2018-11-04T05:00:00+0530",
    "2018-11-03T20:30:00-03",
    "2018-11-03T23:30:00.123456789Z",
    "2018-11-03T23:30",
    "20181103T233000Z",
    "2018-11-03 23:30:00 UTC",
    "2018-11-03 23:30:00,5",
    "Sat Nov 03 23:30:00 +0000 2018",
    "Sat, 03 Nov 2018 23:30:00 GMT",
    "03/Nov/2018:19:30:00 -0400",
    "2018/11/03 23:30:00.91",
    1541287800,
    1541287800.25,
    "1541287800",
    1541287800000,
    1541287800000000,
    1541287800000000000,
    20181103233000,
]


def periods(headrig, name: str, *options: str) -> list[str]:
    return [row["period"] for row in headrig.rows("trend", name, "--time", "t", *options)]


@pytest.mark.parametrize("stamp", HALF_PAST_ELEVEN, ids=repr)
def test_spellings(headrig, stamp):
    for name in (write_jsonl([{"t": stamp}]), write("e.csv", f'k,t\n1,"{stamp}"\n')):
        assert periods(headrig, name, "--every", "1s") == ["2018-11-03T23:30:00Z"]


def test_every_analysis_reads_mixed_spellings(headrig):
    write_jsonl({"t": stamp, "k": 1} for stamp in HALF_PAST_ELEVEN)
    count, start = len(HALF_PAST_ELEVEN), "2018-11-03T23:30:00Z"
    [visit] = headrig.rows("sessions", "e.jsonl", "--by", "k", "--time", "t", "--gap", "1s")
    [cell] = headrig.rows("heatmap", "e.jsonl", "--lat", "k", "--lon", "k", "--time", "t", "--every", "1s")
    assert (visit["start"], len(visit["events"])) == (cell["period"], cell["count"]) == (start, count)


def test_eight_digits_are_a_date(headrig):
    assert periods(headrig, write_jsonl([{"t": 20130601}])) == ["2013-06-01T00:00:00Z"]


def test_a_fraction_of_an_epoch_second_is_exact(headrig):
    [visit] = headrig.rows("sessions", write("e.jsonl", '{"k":1,"t":1541287800.123457}'), "--by", "k", "--time", "t")
    assert visit["start"] == "2018-11-03T23:30:00.123457Z"


def test_only_times_without_an_offset_are_read_in_the_zone(headrig):
    write_csv("t", [["2024-07-01 10:00:00"], ["2024-07-01T10:00:00Z"], ["2024-01-01 10:00:00"]])
    assert periods(headrig, "e.csv", "--every", "1h", "--zone", "America/New_York") == [
        "2024-01-01T10:00:00-05:00",
        "2024-07-01T06:00:00-04:00",
        "2024-07-01T10:00:00-04:00",
    ]


def test_a_time_in_a_condition_is_read_in_the_zone(headrig):
    write_csv("t,n", [("2024-07-01T07:59:00Z", 1), ("2024-07-01T08:00:00Z", 2)])
    assert headrig.counts("e.csv", "n", "--where", "t >= '2024-07-01 10:00:00'", "--zone", "Europe/Berlin") == {2: 1}


@pytest.mark.parametrize(("witness", "first"), [("25/12/2024", "2024-02-01"), ("12/25/2024", "2024-01-02")])
def test_the_data_settles_day_or_month_first_however_late(headrig, witness, first):
    name, _ = buried("e.gz", f"01/02/2024,{'x' * 100}\n", f"{witness},x\n", "t,pad\n")
    assert [period[:10] for period in periods(headrig, name)] == [first, "2024-12-25"]


def test_day_or_month_first_is_asked_about_and_never_guessed(headrig):
    headrig.refused(["trend", write_csv("t", [["01/02/2024 10:00"]]), "--time", "t"], "--date-order")
    assert periods(headrig, "e.csv", "--date-order", "dmy") == ["2024-02-01T00:00:00Z"]
    assert periods(headrig, "e.csv", "--date-order", "mdy") == ["2024-01-02T00:00:00Z"]
    headrig.refused(["trend", write_csv("t", [["13/02/2024"], ["02/13/2024"]]), "--time", "t"], "--date-order")


@pytest.mark.parametrize(
    "stamp", ["2023-02-29", "2024-13-01", "2024-03-01T25:00:00Z", "2024-03-01 10:00:00 IST", "2024-03-01T10:00:00Zx"]
)
def test_what_is_no_time_is_a_bad_line(headrig, stamp):
    headrig.refused(["trend", write_csv("t", [["2024-03-01"], [stamp]]), "--time", "t"], "e.csv:3", stamp)


@pytest.mark.parametrize("fraction", ["", ".123456789"])
def test_times_sort_by_instant(headrig, fraction):
    write_csv("t,n", [(f"2024-03-01T09:00:00{fraction}Z", 2), ("2024-03-01T10:00:00+02:00", 1)])
    assert headrig.rows("sql", "SELECT n FROM 'e.csv' ORDER BY t") == [{"n": 1}, {"n": 2}]
    assert headrig.rows("sql", "SELECT max(t) AS t FROM 'e.csv'")[0]["t"].startswith("2024-03-01T09:00:00")
