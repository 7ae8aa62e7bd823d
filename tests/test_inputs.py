"""Files, folders, globs and standard input, however they are packed and encoded."""

import bz2
import gzip
import json
import lzma
import os
import threading
from pathlib import Path

import pytest
import zstandard
from support.files import KINDS, events, write
from support.notes import stat

PACKERS = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress, "zstd": zstandard.compress}


@pytest.mark.parametrize("codec", PACKERS)
def test_the_codec_is_known_from_content_and_every_member_is_read(headrig, codec):
    # The members break in the middle of a line, and one is empty.
    packed = b"".join(map(PACKERS[codec], (events()[:1000], b"", events()[1000:])))
    assert headrig.counts(write("events.csv", packed), "kind") == KINDS
    assert headrig.counts("-", "kind", stdin=packed) == KINDS


def test_content_beats_the_extension(headrig):
    for name in ("e.txt", "e.gz", "e.parquet", "e.tsv"):
        assert headrig.counts(write(name, events()), "kind") == KINDS


FRAMINGS = {
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "bom": lambda text: b"\xef\xbb\xbf" + text,
    "blank-lines": lambda text: b"\n" + text.replace(b"\n", b"\n\r\n \n"),
    "no-last-line-end": bytes.rstrip,
    "utf-16-le": lambda text: ("\ufeff" + text.decode()).encode("utf-16-le"),
    "utf-16-be-gzip": lambda text: gzip.compress(("\ufeff" + text.decode()).encode("utf-16-be")),
}
FORMATS = {
    "jsonl": (b'{"k":"\xc3\xa9","n":1}\n{"k":"b","n":2}\n', "k"),
    "csv": (b"n,k\n1,\xc3\xa9\n2,b\n", "k"),
    "pagecounts": (b"en \xc3\xa9 1 9\nen b 2 9\n", "title"),
    "access-log": (
        b"".join(b'::1 - - [10/Oct/2000:13:55:36 -0700] "GET %s HTTP/1.0" 200 5\n' % k for k in (b"\xc3\xa9", b"b")),
        "path",
    ),
}


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("form", FORMATS)
def test_framing(headrig, form, framing):
    text, key = FORMATS[form]
    assert headrig.counts(write("log", FRAMINGS[framing](text)), key) == {"é": 1, "b": 1}


def test_another_encoding_is_asked_for_and_never_guessed(headrig):
    write("e.csv", "city,n\nKöln,1\nMalmö,2\n".encode("cp1252"))
    headrig.refused(["count", "e.csv", "--sum", "n"], "e.csv:2", "--encoding")
    assert headrig.counts("e.csv", "city", "--encoding", "windows-1252") == {"Köln": 1, "Malmö": 1}
    headrig.refused(["count", "e.csv", "--encoding", "klingon"], "klingon")


def test_a_folder_is_read_deep_and_without_markers(headrig):
    write("d/a.jsonl", events(0, 50)), write("d/b.jsonl", ""), write("d/deep/c.gz", gzip.compress(events(50, 100)))
    write("d/_SUCCESS", "done"), write("d/.a.jsonl.crc", b"\xff\x00"), write("d/_temporary/0/a.jsonl", events())
    assert headrig.counts("d", "kind") == KINDS


def test_a_path_that_exists_wins_over_a_name(headrig):
    write("dt=2024/a.jsonl", events())
    assert headrig.counts("dt=2024/*.jsonl", "kind") == KINDS
    assert headrig.counts("logs=dt=2024", "kind") == KINDS


def test_an_index_names_files_relative_to_itself(headrig):
    write("d/1.jsonl", events(0, 50)), write("d/more/2.jsonl", events(50, 100)), write("d/3.jsonl", events())
    write("d/list.csv", "n,name\n1,1.jsonl\n2,more/2.jsonl\n")
    assert headrig.counts("d/list.csv", "kind", "--index", "name") == KINDS
    Path("d/1.jsonl").unlink()
    headrig.refused(["count", "d/list.csv", "--index", "name"], "1.jsonl")


def test_a_named_pipe(headrig):
    os.mkfifo("pipe")
    threading.Thread(target=write, args=("pipe", events()), daemon=True).start()
    assert headrig.counts("pipe", "kind") == KINDS


def test_every_row_offers_its_file_line_and_file_time(headrig):
    write("log-2024-03-01.csv", 'k,n\n"two\nlines",1\n\nb,2\n'), write("log-20240302-13.csv", "k,n\nc,3\n")
    rows = headrig.rows("convert", "log-*.csv", "--select", "n,_file,_line,_file_time")
    assert [list(row.values()) for row in rows] == [
        [1, "log-2024-03-01.csv", 2, "2024-03-01T00:00:00Z"],
        [2, "log-2024-03-01.csv", 5, "2024-03-01T00:00:00Z"],
        [3, "log-20240302-13.csv", 2, "2024-03-02T13:00:00Z"],
    ]
    assert list(headrig.rows("convert", "log-*.csv")[0]) == ["k", "n"]


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("form", ["jsonl", "csv", "jsonl.gz"])
def test_a_large_file_keeps_every_row_in_order_with_its_line(headrig, form, threads):
    count, pad = 100_000, "x" * 150
    if form == "csv":
        # The quoted line end is followed by what looks like a row, so a piece that starts there would go wrong.
        text = "line,note\n" + "".join(f'{2 + 2 * at},"{pad}\n0,""{at}"""\n' for at in range(count))
    else:
        text = "".join(f'{{"line":{1 + 2 * at},"note":"{pad}"}}\n\n' for at in range(count))
    name = write(f"e.{form}", gzip.compress(text.encode(), 1) if form.endswith("gz") else text)
    first = 2 if form == "csv" else 1
    lines = range(first, first + 2 * count, 2)
    assert headrig.ok("convert", name, "--select", "line", "--threads", threads).stdout.split()[1:] == [
        b"%d" % line for line in lines
    ]
    assert headrig.rows("count", name, "--where", "line = _line", "--threads", threads) == [{"count": count}]


def test_stats_count_files_lines_and_rows(headrig):
    write("d/a.jsonl", events(0, 50)), write("d/b.jsonl.gz", gzip.compress(events(50, 100)))
    done = headrig.ok("count", "d", "--by", "kind", "--stats", "--to", "jsonl")
    assert [stat(done, name) for name in ("files", "lines", "rows", "passes")] == [2, 100, 3, 1]
    assert {row["kind"]: row["count"] for row in map(json.loads, done.stdout.splitlines())} == KINDS
