"""Near misses name their cause, limits are refused, and an empty answer says why it is empty."""

import gzip
import io
import json
import zipfile

import pytest
from support.files import events, write, write_jsonl


def workbook() -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
        archive.writestr("xl/workbook.xml", "<workbook/>")
    return content.getvalue()


NEAR_MISSES = {
    "html": (b"<!DOCTYPE html>\n<html><body>Sign in, please</body></html>\n", "HTML"),
    "packed-html": (gzip.compress(b"\n<html>\n<head><title>404</title></head></html>\n"), "HTML"),
    "xml": (b'<?xml version="1.0"?>\n<Error><Code>AccessDenied</Code></Error>', "XML"),
    "lfs": (b"version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n", "Git LFS"),
    "xlsx": (workbook(), "spreadsheet"),
    "xls": (bytes.fromhex("d0cf11e0a1b11ae1") + bytes(600), "spreadsheet"),
    "pdf": (b"%PDF-1.4\n", "PDF"),
    "binary": (bytes(range(256)) * 4, "binary"),
}


@pytest.mark.parametrize("kind", NEAR_MISSES)
def test_what_is_no_data_is_named(headrig, kind):
    content, word = NEAR_MISSES[kind]
    headrig.refused(["count", write("e.csv", content), "--skip-bad"], "e.csv", word)


def test_one_error_page_among_good_files(headrig):
    write("d/1.jsonl", events()), write("d/2.jsonl", NEAR_MISSES["html"][0]), write("d/3.jsonl", events())
    headrig.refused(["count", "d"], "2.jsonl", "HTML")


def test_a_stray_file_of_another_kind_is_named(headrig):
    write("d/README.md", "# Logs\n\nAbout these logs.\n"), write("d/a.jsonl", events())
    headrig.refused(["count", "d"], "README.md")


@pytest.mark.parametrize("missing", ["logs/*.gz", "gone.csv"])
def test_an_input_that_is_not_there(headrig, missing):
    headrig.refused(["count", write("e.jsonl", events()), missing], missing)


@pytest.mark.parametrize(
    "question",
    ["count --by knid", "count --where knid='a'", "count --sum knid", "convert --select knid", "head --select knid"]
    + ["sessions --by knid --time id", "trend --time knid", "heatmap --location knid", "count --type knid=text"],
)
def test_a_misspelt_column(headrig, question):
    headrig.refused([*question.split(), write("e.jsonl", events())], "knid", "did you mean `kind`")


def test_a_misspelt_path(headrig):
    write_jsonl([{"user": {"location": "x"}}])
    for name in ("user.locaton", "location"):
        headrig.refused(["count", "e.jsonl", "--by", name], "did you mean `user.location`")


def test_text_without_its_quotes(headrig):
    for condition in ("kind = success", 'kind = "success"'):
        headrig.refused(["count", write("e.jsonl", events()), "--where", condition], "success", "quotes")


@pytest.mark.parametrize(
    "options", ["--by count(*)", "--where kind", "--where id>", "--by nothing(id)", "--threads 0", "--memory lots"]
    + ["--zone Mars/Base", "--type id=blob", "--format xml", "-o e.docx", "--to xml", "--temp-dir gone", "--unknown"]
)  # fmt: skip
def test_bad_usage_exits_with_2_and_a_short_message(headrig, options):
    done = headrig.run("count", write("e.jsonl", events()), *options.split())
    assert (done.returncode, done.stdout) == (2, b"")
    assert done.stderr.startswith(b"error: ")
    assert b"{" not in done.stderr, "a message should not show the program's insides"


@pytest.mark.parametrize(
    ("content", "question", "why"),
    [
        ("", "convert", "empty|no rows"),
        ("k,t\n", "count --by k", "no rows"),
        ("k,t\na,2024-03-01\n", "count --by k --where k='b'", "condition"),
        ("k,t\na,2024-03-01\n", "trend --min-total 2", "--min-total"),
        ("k,t\na,2024-03-01\n", "heatmap --location k", "left out"),
        ("k,t\na,2024-03-01\n", "trend --time k --skip-bad", "bad"),
    ],
)
def test_an_empty_answer_says_why(headrig, content, question, why):
    done = headrig.ok(*question.split(), write("e.csv", content), "--to", "jsonl")
    assert done.stdout == b""
    [note] = [line for line in done.stderr.decode().splitlines() if "the answer is empty: " in line]
    assert any(word in note.partition("the answer is empty: ")[2] for word in why.split("|")), note


def test_an_empty_join_does_not_blame_the_input(headrig):
    query = "SELECT a.id FROM t AS a JOIN t AS b ON a.id = b.id + 1000"
    message = headrig.ok("sql", query, write("e.jsonl", events())).stderr
    assert b"the answer is empty" in message
    assert b"input is empty" not in message


def test_sizes_well_above_real_use_are_read(headrig):
    deep = json.loads('{"a":' * 200 + "1" + "}" * 200)
    row = {"long": "x" * 10_000_000, "deep": deep} | {f"c{at}": at for at in range(2000)}
    assert headrig.rows("convert", write_jsonl([row])) == [row]


@pytest.mark.parametrize("start", [b'{"a":1}\n{"a":"', b'a,b\n1,2\n1,"', b"[", b""], ids=repr)
def test_a_small_file_that_unpacks_into_one_endless_line(headrig, start):
    # 16 GiB unpacked, so only a reader that gives up early ends in time.
    write("e.gz", gzip.compress(start) + gzip.compress(b"x" * (16 << 20)) * 1024)
    message = headrig.refused(["count", "e.gz"], "e.gz", "64 MiB", timeout=60)
    assert len(message) < 1000


def test_endless_nesting(headrig):
    write("e.jsonl", '{"a":1}\n{"a":' + "[" * 1_000_000 + "]" * 1_000_000 + "}\n")
    for question in (["count"], ["convert"], ["count", "--by", "a"]):
        headrig.refused([*question, "e.jsonl"], "e.jsonl:2", "512")


def test_too_many_columns(headrig):
    names = [f"c{at}" for at in range(50_000)]
    headrig.refused(["convert", write("e.csv", f"{','.join(names)}\n{'1,' * 49_999}1\n")], "columns")
    headrig.refused(["convert", write_jsonl({name: 1} for name in names)], "10")
    assert headrig.counts("e.jsonl", "c49999") == {None: 49_999, 1: 1}


@pytest.mark.parametrize("condition", ["(" * 5000 + "id > 1" + ")" * 5000, "id" + "+1" * 20_000 + " > 0"], ids=len)
def test_an_endless_expression_does_not_overflow_the_stack(headrig, condition):
    done = headrig.run("count", write("e.jsonl", events()), "--where", condition, timeout=60)
    assert done.returncode in (0, 2), done.stderr[-300:]
