"""Spreadsheets, read back with openpyxl."""

from datetime import datetime
from pathlib import Path

import openpyxl
from support.files import write, write_jsonl


def sheet(headrig, *args: str) -> list[tuple]:
    headrig.ok(*args, "-o", "out.xlsx")
    return list(openpyxl.load_workbook("out.xlsx").active.iter_rows())


def test_text_that_looks_like_something_else_stays_text(headrig):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", "{=A1}", "007", "1e3", "TRUE", "#N/A", "http://example.org/", " <a>&é😀 "]
    rows = sheet(headrig, "convert", write_jsonl({"=A1": text} for text in texts))
    assert [(cell.value, cell.data_type, cell.hyperlink) for (cell,) in rows] == [
        (text, "s", None) for text in ["=A1", *texts]
    ]


def test_long_ids_keep_their_digits(headrig):
    ids = [10**15 + 1, 2**53 + 1, 2**64 - 1]
    rows = sheet(headrig, "convert", write_jsonl({"id": id_} for id_ in ids))
    assert [cell.value for (cell,) in rows[1:]] == list(map(str, ids))


def test_numbers_times_and_booleans_have_their_types(headrig):
    write_jsonl([{"n": 3, "x": 2.75, "ok": True, "at": "2024-03-01T10:00:00Z", "none": None, "tags": ["a"]}])
    _, row = sheet(headrig, "convert", "e.jsonl", "--zone", "Europe/Berlin")
    assert [cell.value for cell in row] == [3, 2.75, True, datetime(2024, 3, 1, 11), None, '["a"]']


def test_what_a_sheet_cannot_hold_is_refused_and_not_cut(headrig):
    headrig.refused(["convert", write_jsonl([{"text": "x" * 40_000}]), "-o", "out.xlsx"], "32,767")
    headrig.refused(["convert", write("e.csv", "n\n" + "1\n" * 2**20), "-o", "out.xlsx"], "rows")
    assert not Path("out.xlsx").exists()
