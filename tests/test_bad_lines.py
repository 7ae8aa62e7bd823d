"""Every line is accounted for, and damage is found whatever the question."""

import bz2
import gzip
import json
import lzma
import random
import zlib

import pytest
import zstandard
from support.files import KINDS, buried, events, read_jsonl, write
from support.notes import accounts

GOOD = {
    "jsonl": b'{"k":"a","t":"2024-03-01T10:00:00Z","v":1,"note":"x"}\n',
    "csv": b"a,2024-03-01T10:00:00Z,1,x\n",
}
DAMAGE = {
    "open-string": ("jsonl", b'{"k":"b","note":"cu'),
    "open-object": ("jsonl", b'{"k":"b","note":{"a":1}'),
    "crossed-brackets": ("jsonl", b'{"k":"b","note":[1}}'),
    "two-values": ("jsonl", b'{"k":"b"}{"k":"b"}'),
    "text-after": ("jsonl", b'{"k":"b"} ok'),
    "text-before": ("jsonl", b'ok {"k":"b"}'),
    "no-object": ("jsonl", b"[1]"),
    "no-json": ("jsonl", b"Connection reset"),
    "json-not-utf8": ("jsonl", b'{"k":"b","note":"\xff"}'),
    "too-few": ("csv", b"b,2024-03-01T10:00:00Z,1"),
    "too-many": ("csv", b"b,2024-03-01T10:00:00Z,1,x,y"),
    "open-quote": ("csv", b'b,2024-03-01T10:00:00Z,1,"x'),
    "csv-not-utf8": ("csv", b"b,2024-03-01T10:00:00Z,1,\xc3"),
}
QUESTIONS = [
    ["count"],
    ["count", "--by", "k", "--where", "k = 'a'"],
    ["trend", "--time", "t"],
    ["sessions", "--by", "k"],
    ["heatmap", "--lat", "v", "--lon", "v"],
    ["convert", "--select", "v"],
    ["sql", "SELECT count(*) FROM t WHERE v > 5"],
]


def damaged(kind: str) -> str:
    """A hundred good lines, and a bad one on line 52."""
    form, bad = DAMAGE[kind]
    first = b"k,t,v,note\n" if form == "csv" else b"\n"
    return write(f"e.{form}", first + GOOD[form] * 50 + bad + b"\n" + GOOD[form] * 50)


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_stops_every_question(headrig, kind):
    name = damaged(kind)
    for question in QUESTIONS:
        headrig.refused([*question, name], f"{name}:52", "--encoding" if "utf8" in kind else "--skip-bad")


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_skipped_line_takes_no_other_with_it_and_is_saved(headrig, kind):
    name = damaged(kind)
    done = headrig.ok("count", name, "--by", "k", "--bad-lines", "bad.jsonl")
    assert (done.stdout, accounts(done)) == (b"k,count\na,100\n", (101, 100, 1))
    [bad] = read_jsonl("bad.jsonl")
    assert list(bad) == ["file", "line", "reason", "text"]
    assert (bad["file"], bad["line"]) == (name, 52)
    assert bad["text"].startswith(DAMAGE[kind][1].decode(errors="ignore").removesuffix('"}'))


@pytest.mark.parametrize("value", ["tru", "01", "1.", "-", '"\\x"', '"a\tb"', "1 2", "[1,]", '{"a"}'])
def test_a_value_that_is_used_is_checked_in_full(headrig, value):
    headrig.refused(["count", write("e.jsonl", f'{{"v":1}}\n{{"v":{value}}}\n'), "--by", "v"], "e.jsonl:2")


def test_a_half_written_last_line(headrig):
    headrig.refused(["count", write("e.jsonl", events() + b'{"id": 1')], "e.jsonl:101")
    assert headrig.counts("e.jsonl", "kind", "--skip-bad") == KINDS


def test_a_recording_that_starts_in_the_middle_of_a_line(headrig):
    headrig.refused(["count", write("recording", b'ind": "a"}\n' + events())], "recording:1")
    assert headrig.counts("recording", "kind", "--skip-bad") == KINDS


@pytest.mark.parametrize("threads", [1, 4])
def test_bad_lines_all_over_large_files(headrig, threads):
    rng, count, expected = random.Random(1), 120_000, []
    for name in ("a.jsonl", "b.jsonl.gz"):
        bad = set(rng.sample(range(20_000, count), 200))
        text = "".join(f'{{"v":{at},"pad":"{"x" * 100}' + ("\n" if at in bad else '"}\n') for at in range(1, count + 1))
        write(f"d/{name}", gzip.compress(text.encode(), 1) if name.endswith("gz") else text)
        expected += [(f"d/{name}", line) for line in sorted(bad)]
    args = ["count", "d", "--sum", "v", "--threads", threads]
    headrig.refused(args, "{}:{}:".format(*expected[0]))
    done = headrig.ok(*args, "--bad-lines", "bad.jsonl", "--to", "jsonl")
    assert accounts(done) == (2 * count, 2 * count - 400, 400)
    assert [(bad["file"], bad["line"]) for bad in read_jsonl("bad.jsonl")] == expected
    assert json.loads(done.stdout)["v"] == count * (count + 1) - sum(line for _, line in expected)


def test_a_second_pass_records_no_line_twice(headrig):
    name, far = buried("e.gz", f'{{"v":1,"pad":"{"x" * 100}"}}\n', 'oops\n{"v":"a"}\noops\n', '{"v":1}\noops\n')
    assert accounts(headrig.ok("count", name, "--by", "v", "--bad-lines", "bad.jsonl")) == (2 * far + 5, 2 * far + 2, 3)
    assert [bad["line"] for bad in read_jsonl("bad.jsonl")] == [2, far + 3, far + 5]


def test_a_table_that_a_query_reads_twice_has_its_bad_lines_recorded_once(headrig):
    query = "SELECT count(*) FROM t AS a JOIN t AS b ON a.k = b.k"
    assert accounts(headrig.ok("sql", query, damaged("no-json"), "--bad-lines", "bad.jsonl")) == (101, 100, 1)
    assert len(read_jsonl("bad.jsonl")) == 1


def test_a_skipped_line_does_not_decide_a_type(headrig):
    write("e.csv", "k,n\n1,1\nword,many\n1,2\n")
    assert headrig.rows("count", "e.csv", "--sum", "n", "--skip-bad") == [{"count": 2, "n": 3}]
    assert headrig.counts(write("e.jsonl", '{"k":1}\n{"k":"word","cut\n'), "k", "--skip-bad") == {1: 1}


CODECS = {
    "gzip": (gzip.compress, lambda: zlib.decompressobj(31)),
    "bzip2": (lambda data: bz2.compress(data, 1), bz2.BZ2Decompressor),
    "xz": (lambda data: lzma.compress(data, preset=0), lzma.LZMADecompressor),
    "zstd": (zstandard.compress, lambda: zstandard.ZstdDecompressor().decompressobj()),
}


@pytest.mark.parametrize("codec", CODECS)
def test_every_whole_line_of_a_cut_off_file_is_kept(headrig, codec):
    pack, unpacker = CODECS[codec]
    # A cut row of this file can still look whole.
    packed = pack(b"kind,n\n" + b"".join(b"a,%d\n" % (10**9 + at * 7919) for at in range(60_000)))
    cut = packed[: len(packed) * 2 // 3]
    headrig.refused(["count", write("e.z", cut)], "e.z", "--skip-bad")
    whole = [int(line[2:]) for line in unpacker().decompress(cut).split(b"\n")[1:-1]]
    assert headrig.rows("count", "e.z", "--sum", "n", "--skip-bad") == [{"count": len(whole), "n": sum(whole)}]


@pytest.mark.parametrize("codec", ["gzip", "bzip2", "xz"])
def test_a_wrong_checksum_is_no_answer(headrig, codec):
    packed = bytearray(CODECS[codec][0](events()))
    packed[{"gzip": -6, "bzip2": 11, "xz": -28}[codec]] ^= 1
    headrig.refused(["count", write("e.z", bytes(packed))], "e.z")


def test_an_excerpt_is_short_and_sends_no_control_characters(headrig):
    message = headrig.refused(["count", write("e.jsonl", events() + b"\x1b[2J" + b"x" * 100_000)], "e.jsonl:101")
    assert len(message) < 1000
    assert "\x1b" not in message
