"""`sessions`."""

from datetime import datetime, timedelta

import pytest
from support import naive
from support.files import write, write_csv, write_jsonl
from support.notes import has_spilled, left_out


def tuples(rows: list[dict]) -> list[tuple]:
    """As `naive.sessions` gives them."""

    def plain(name, value):
        if name in ("start", "end"):
            return datetime.fromisoformat(value)
        return [event["serial"] for event in value] if isinstance(value, list) else value

    return sorted(tuple(plain(*item) for item in row.items()) for row in rows)


QUESTIONS = {
    "whole": (1, "--by key", {"keys": ["key"]}),
    "gap": (2, "--by key --gap 10h", {"keys": ["key"], "gap": timedelta(hours=10)}),
    "both": (
        5,
        "--by key,group --gap 20h --max-length 30h",
        {"keys": ["key", "group"], "gap": timedelta(hours=20), "max_length": timedelta(hours=30)},
    ),
}


@pytest.mark.parametrize("settings", naive.SETTINGS)
@pytest.mark.parametrize("question", QUESTIONS)
def test_equals_naive_sessions(headrig, question, settings):
    count, options, meaning = QUESTIONS[question]
    rows = naive.log(count)
    inputs = {f"side{at}": rows[at::count] for at in range(count)}
    named = [f"{name}={write_jsonl(rows, f'{name}.jsonl')}" for name, rows in inputs.items()]
    answer = headrig.rows("sessions", *named, *options.split(), *naive.SETTINGS[settings])
    assert list(answer[0]) == [*meaning["keys"], "start", "end", *inputs]
    assert tuples(answer) == naive.sessions(inputs, **meaning)


@pytest.mark.parametrize("settings", naive.SETTINGS)
def test_ties_keep_the_order_of_files_and_of_the_pieces_of_a_large_one(headrig, settings):
    bounds = [0, 10, 400_000, 400_010]
    for at in range(3):
        lines = (f"u,2024-03-01T10:00:00Z,{serial}\n" for serial in range(bounds[at], bounds[at + 1]))
        write(f"d/{at}.csv", "key,time,serial\n" + "".join(lines))
    [row] = headrig.rows("sessions", "d", "--by", "key", *naive.SETTINGS[settings])
    assert [event["serial"] for event in row["events"]] == list(range(bounds[-1]))


def test_spills_beyond_the_memory_limit_only(headrig):
    args = ["sessions", write_jsonl(naive.log(1)), "--by", "key", "--stats"]
    assert has_spilled(headrig.ok(*args, "--memory", "64K"))
    assert not has_spilled(headrig.ok(*args))


def test_headerless_clicks_and_buys_meet_in_a_full_outer_join(headrig):
    write("c.dat", "1,2014-04-07T10:54:09.868Z,21,S\r\n1,2014-04-07T10:51:09.277Z,20,0\r\n")
    write("b.dat", "2,2014-04-07T11:00:00.000Z,22,500\r\n")
    columns = ["--columns", "clicks=id,time,item,category", "--columns", "buys=id,time,item,price"]
    rows = headrig.rows("sessions", "clicks=c.dat", "buys=b.dat", *columns, "--by", "id", "--time", "time")
    first, last, bought = "2014-04-07T10:51:09.277Z", "2014-04-07T10:54:09.868Z", "2014-04-07T11:00:00Z"
    clicks = [{"time": first, "item": 20, "category": "0"}, {"time": last, "item": 21, "category": "S"}]
    buys = [{"time": bought, "item": 22, "price": 500}]
    assert sorted(rows, key=lambda row: row["id"]) == [
        {"id": 1, "start": first, "end": last, "clicks": clicks, "buys": []},
        {"id": 2, "start": bought, "end": bought, "clicks": [], "buys": buys},
    ]


@pytest.mark.parametrize(
    ("option", "expected"), [("--gap", [[0, 30, 60], [91]]), ("--max-length", [[0, 30], [60], [91]])]
)
def test_a_limit_that_is_just_reached_starts_no_session(headrig, option, expected):
    write_csv("key,time,serial", [("u", naive.START + timedelta(minutes=at), at) for at in (0, 30, 60, 91)])
    assert [row[-1] for row in tuples(headrig.rows("sessions", "e.csv", "--by", "key", option, "30m"))] == expected


def test_rows_without_a_key_or_a_time_are_counted(headrig):
    write_csv("key,time", [("u", "2024-03-01"), (None, "2024-03-01"), (None, "2024-03-02"), ("u", None)])
    done = headrig.ok("sessions", "e.csv", "--by", "key", "--to", "jsonl")
    assert len(done.stdout.splitlines()) == 1
    assert (left_out(done, "key"), left_out(done, "time")) == (2, 1)


def test_inputs_with_their_own_formats_names_and_conditions(headrig):
    write_csv("uid,at,serial", [(7, "2024-03-01 10:00:00", 1), (7, "2024-03-01 10:01:00", 2)])
    write_jsonl([{"user": {"id": 7}, "ts": 1709287500, "serial": 2}])
    options = ["--by", "a.uid,b.user.id", "--time", "a.at", "--time", "b.ts", "--where", "a.serial = 1"]
    [row] = tuples(headrig.rows("sessions", "a=e.csv", "b=e.jsonl", *options))
    assert (row[0], row[2] - row[1], row[3:]) == (7, timedelta(minutes=5), ([1], [2]))


def test_keys_that_are_numbers_here_and_text_there_meet_as_written(headrig):
    write_csv("key,time,serial", [(7, "2024-03-01", 1)], "a.csv")
    write_csv("key,time,serial", [(7, "2024-03-01", 2), ("007", "2024-03-01", 3)], "b.csv")
    rows = tuples(headrig.rows("sessions", "a=a.csv", "b=b.csv", "--by", "key"))
    assert [(row[0], *row[3:]) for row in rows] == [("007", [], [3]), ("7", [1], [2])]


def test_large_ids_meet_decimal_keys_without_merging(headrig):
    write_csv("key,time,serial", [(2**53, "2024-03-01", 1), (2**53 + 1, "2024-03-01", 2)], "a.csv")
    write_csv("key,time,serial", [(0.5, "2024-03-01", 3)], "b.csv")
    assert len(headrig.rows("sessions", "a=a.csv", "b=b.csv", "--by", "key")) == 3


@pytest.mark.parametrize("nothing", ["", "key,time,price\n"])
def test_an_empty_input_gives_empty_lists(headrig, nothing):
    write_csv("key,time", [(1, "2024-03-01")], "a.csv"), write("b.csv", nothing)
    [row] = headrig.rows("sessions", "a=a.csv", "b=b.csv", "--by", "key", "--time", "time")
    assert (row["key"], len(row["a"]), row["b"]) == (1, 1, [])


def test_nested_fields_survive_a_spill(headrig):
    rows = [
        {"key": at % 50, "time": "2024-03-01T10:00:00Z", "o": {"at": at, "tags": ["x"] * (at % 3)}, "any": [at, "a"]}
        for at in range(20_000)
    ]
    answer = headrig.rows("sessions", write_jsonl(rows), "--by", "key", "--memory", "64K")
    flat = [{"key": row["key"]} | event for row in answer for event in row["events"]]
    assert sorted(flat, key=lambda event: event["o"]["at"]) == rows
