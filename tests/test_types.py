"""No value changes silently, however late the value that contradicts a guess."""

import gzip
import json
from pathlib import Path

import pytest
from support.files import buried, parse_csv, write, write_csv, write_jsonl
from support.notes import stat

PAD = "x" * 100


def line(**fields) -> str:
    return json.dumps(fields | {"pad": PAD}) + "\n"


def answer(headrig, *args, **how) -> list[dict]:
    """The rows of a run that had to look again, and did so at most twice."""
    done = headrig.ok(*args, "--to", "jsonl", "--stats", **how)
    assert 1 < stat(done, "passes") <= 3
    return [json.loads(row) for row in done.stdout.splitlines()]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [(1, 2.75), (1, 2**64), (1, 10**45), (1, "one"), (True, 1), (0.5, 2**53 + 1), (1, {"a": 1}), ({"a": 1}, 1)]
    + [([1], [2.5]), ([1], "a"), ("2024-03-01T10:00:00Z", "never")],
    ids=str,
)
def test_a_late_json_value_of_another_type(headrig, usual, odd):
    name, far = buried("e.gz", line(v=usual), line(v=odd))
    assert answer(headrig, "count", name, "--by", "v") == [{"v": usual, "count": 2 * far}, {"v": odd, "count": 1}]


@pytest.mark.parametrize(
    ("usual", "odd"), [("0", "S"), ("7", "007"), ("7", "+7"), ("1.1", "1.10"), ("1", "1.0"), ("true", "maybe")]
)
def test_a_late_cell_of_another_type(headrig, usual, odd):
    name, far = buried("e.gz", f"1,{usual},{PAD}\n", f"2,{odd},{PAD}\n", "id,v,pad\n")
    assert answer(headrig, "count", name, "--by", "v") == [{"v": usual, "count": 2 * far}, {"v": odd, "count": 1}]


def test_a_late_field(headrig):
    name, far = buried("e.gz", line(id=1), line(id=2, geo="x"))
    assert headrig.counts(name, "geo") == {None: 2 * far, "x": 1}


def test_a_late_nested_field_survives_a_copy_of_all_fields(headrig):
    name, _ = buried("e.gz", line(u={"id": 1}), line(u={"id": 2, "place": "x"}, new=[1]))
    assert answer(headrig, "convert", name, "--where", "u.id = 2") == [
        {"u": {"id": 2, "place": "x"}, "pad": PAD, "new": [1]}
    ]


def test_many_surprises_take_no_more_passes(headrig):
    odd = [line(a=1.5, b=1), line(a=1, b="x"), line(a=2**70, b=1, c=True), line(a=1, b={"deep": [1]})]
    name, far = buried("e.gz", line(a=1, b=1), (line(a=1, b=1) * 10_000).join(odd))
    rows = answer(headrig, "count", name, "--by", "a,b,c")
    assert (len(rows), sum(row["count"] for row in rows)) == (5, 2 * far + 30_004)


def test_standard_input_is_read_again_and_printed_once(headrig):
    name, far = buried("e.gz", line(v=1), line(v=2.75))
    rows = answer(headrig, "convert", "-", "--select", "v", stdin=gzip.decompress(Path(name).read_bytes()))
    assert [row["v"] for row in rows] == [1] * far + [2.75] + [1] * far


LATE = {
    "trend --by k --sum v": lambda rows: [(row["k"], row["v"]) for row in rows[1:]] == [("late", 0.5)],
    "sessions --by k --where v<1": lambda rows: [(row["k"], row["events"][0]["v"]) for row in rows] == [("late", 0.5)],
    "heatmap --lat v --lon v --zoom 10": lambda rows: sorted(row["x"] for row in rows) == [513, 514],
}


@pytest.mark.parametrize("question", LATE)
def test_every_analysis_takes_late_types(headrig, question):
    name, _ = buried("e.gz", line(t="2024-03-01", k=1, v=1), line(t="2024-03-01", k="late", v=0.5))
    rows = headrig.rows(*question.split(), name)
    assert LATE[question](rows), rows


def test_types_that_differ_between_files(headrig):
    for at in range(60):
        write_csv("zip,n", [("02134" if at == 17 else 2134, 0.5 if at == 41 else 1)], f"d/{at:02}.csv")
    assert headrig.rows("count", "d", "--by", "zip", "--sum", "n") == [
        {"zip": "2134", "count": 59, "n": 58.5},
        {"zip": "02134", "count": 1, "n": 1},
    ]


@pytest.mark.parametrize(
    "question", ["count --sum n", "count --where n>10", "trend --time n", "sessions --by kind --time n"]
)
def test_a_word_where_a_number_or_time_is_needed_is_a_bad_line(headrig, question):
    name, far = buried("e.gz", f"a,1,{PAD}\n", f"a,many,{PAD}\n", "kind,n,pad\n")
    headrig.refused([*question.split(), name], f"e.gz:{far + 2}", "many")


@pytest.mark.parametrize(
    "cells",
    [["007", "7"], ["1.10", "1.1"], ["1e3", "1000"], ["-0", "0"], ["0.1", "0.10000000000000000001"], ["TRUE", "true"]]
    + [[str(2**53 + 1), str(2**53), "0.5"], [str(2**64 - 1), str(2**64 - 2)], ["9" * 50, "9" * 49 + "8"]],
    ids=" ".join,
)
def test_cells_keep_their_spelling_as_keys_and_in_csv(headrig, cells):
    write_csv("v,n", [(cell, 1) for cell in cells])
    assert sorted(row[0] for row in parse_csv(headrig.ok("count", "e.csv", "--by", "v").stdout)[1:]) == sorted(cells)
    assert headrig.ok("convert", "e.csv").stdout == Path("e.csv").read_bytes()


@pytest.mark.parametrize("ids", [[2**53, 2**53 + 1], [2**64 - 2, 2**64 - 1], [0.5, 2**53, 2**53 + 1]], ids=str)
def test_large_ids_are_compared_exactly(headrig, ids):
    assert headrig.counts(write_jsonl({"id": id_} for id_ in ids), "id", "--where", f"id = {ids[-1]}") == {ids[-1]: 1}


def test_a_column_is_compared_as_a_number_and_shown_as_written(headrig):
    assert (
        headrig.ok("convert", write("e.csv", "zip\n007\n004\n10\n"), "--where", "zip > 5").stdout == b"zip\n007\n10\n"
    )


def test_named_types_overrule(headrig):
    write("e.csv", 'a,b,c,d,e,f\n1,007,2,1541287800,"{""x"": [1]}",TRUE\n')
    types = [f"--type={pair}" for pair in ["a=text", "b=int", "c=float", "d=time", "e=json", "f=bool"]]
    assert headrig.ok("convert", "e.csv", *types, "--to", "jsonl").stdout == (
        b'{"a":"1","b":7,"c":2.0,"d":"2018-11-03T23:30:00Z","e":{"x":[1]},"f":true}\n'
    )


def test_a_value_that_does_not_fit_a_named_type_is_a_bad_line(headrig):
    headrig.refused(["convert", write("e.csv", "v\n1\n2.75\n"), "--type", "v=int"], "e.csv:3", "2.75")
