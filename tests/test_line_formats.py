"""Page counts, access logs, patterns and plain text."""

import pytest
from support.files import write

REQUEST = '[10/Oct/2000:13:55:36 -0700] "GET /a?b=1 HTTP/1.0" 200 2326'


def test_page_titles_are_not_quoted_and_never_merge(headrig):
    write("views", b'en "A 1 9\nen B 2 9\nen C" 3 9\nen NaN 4 9\nen Caf\xe9 5 9\nen Caf\xe8 6 9\nen a,b 7 9\n')
    assert set(headrig.counts("views", "title")) == {'"A', "B", 'C"', "NaN", "Caf%E9", "Caf%E8", "a,b"}


def test_page_titles_that_are_all_digits_are_text(headrig):
    assert headrig.rows("convert", write("pageviews-20160101-000000", "en 1984 3 0\n")) == [
        {"project": "en", "title": "1984", "views": 3, "bytes": 0}
    ]


def test_a_combined_log_is_known_from_content(headrig):
    write("log.1", f'192.0.2.1 - ann {REQUEST} "https://example.org/" "Agent/1.0 (a; b, c)"\n')
    assert headrig.rows("convert", "log.1") == [
        {"ip": "192.0.2.1", "ident": None, "user": "ann", "time": "2000-10-10T20:55:36Z", "method": "GET"}
        | {"path": "/a?b=1", "protocol": "HTTP/1.0", "status": 200, "bytes": 2326}
        | {"referer": "https://example.org/", "agent": "Agent/1.0 (a; b, c)"}
    ]


def test_odd_requests_are_rows(headrig):
    requests = ['"-" 408 -', '"\\x16\\x03" 400 5', '"GET /a\\"b HTTP/1.1" 404 0', '"GET /old" 200 1', '"" 400 0']
    write("log", "".join(f"2001:db8::1 - - [10/Oct/2000:13:55:36 +0000] {request}\n" for request in requests))
    rows = headrig.rows("convert", "log", "--select", "status,bytes")
    assert [tuple(row.values()) for row in rows] == [(408, None), (400, 5), (404, 0), (200, 1), (400, 0)]


def test_a_virtual_host_is_not_taken_for_the_client(headrig):
    write("log", f'example.org:80 192.0.2.1 - - {REQUEST} "-" "x"\n')
    rows = headrig.rows("convert", "log", "--select", "host,ip,user")
    assert rows == [{"host": "example.org:80", "ip": "192.0.2.1", "user": None}]


def test_named_groups_are_typed_columns(headrig):
    write("app.log", "2024-03-01 10:00:00,123 INFO up in 12 ms\n2024-03-01 10:00:01,456 WARN slow\n")
    pattern = r"^(?P<at>\S+ \S+) (?<level>\w+) \D*(?<ms>\d+)?"
    assert headrig.rows("convert", "app.log", "--pattern", pattern) == [
        {"at": "2024-03-01T10:00:00.123Z", "level": "INFO", "ms": 12},
        {"at": "2024-03-01T10:00:01.456Z", "level": "WARN", "ms": None},
    ]
    headrig.refused(["count", "app.log", "--pattern", "(?<level>INFO)"], "app.log:2", "--pattern")


@pytest.mark.parametrize("pattern", [r"(\w+)", "(?<open>"])
def test_an_unusable_pattern_is_bad_usage(headrig, pattern):
    done = headrig.run("count", write("app.log", "up\n"), "--pattern", pattern)
    assert (done.returncode, b"--pattern" in done.stderr) == (2, True)


def test_other_text_is_a_row_a_line(headrig):
    lines = ["Mar  1 10:00:00 host sshd[1]: hello", '  an "indented" line, with a comma', "007"]
    assert headrig.rows("convert", write("syslog", "\n".join(lines))) == [{"line": line} for line in lines]


def test_any_file_can_be_read_as_text(headrig):
    assert headrig.counts(write("e.jsonl", '{"a":1}\n{"a":1}\n'), "line", "--format", "text") == {'{"a":1}': 2}


def test_columns_of_text_can_be_summed_and_timed(headrig):
    assert headrig.rows("count", write("sizes", "1.5\n2\n"), "--format", "text", "--sum", "line") == [
        {"count": 2, "line": 3.5}
    ]
    days = ["trend", "--format", "text", "--time", "line", "--every", "1d"]
    rows = headrig.rows(*days, write("days", "01.02.2024 10:00\n25.02.2024 10:00\n"))
    assert [row["period"][:10] for row in rows] == ["2024-02-01", "2024-02-25"]
    headrig.refused([*days, write("day", "01.02.2024 10:00\n")], "--date-order")
