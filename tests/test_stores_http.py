"""Reading from web servers, most of which misbehave."""

import email.utils
import gzip
import itertools
import ssl
import subprocess
import threading
import time
import zlib
from collections import Counter
from pathlib import Path

import pytest
from servers.logs import assert_events, events, index
from servers.tools import free_port, program
from servers.web import cutting, serve

LINES = 60_000
LOG = events(0, LINES)
IMPATIENT = {"HEADRIG_RETRY_SECONDS": "2"}
SERVER_KINDS = pytest.mark.parametrize("ranges, tag", [(True, True), (True, False), (False, True), (False, False)])


def test_index_on_a_server_that_tells_no_lengths(headrig):
    pages = {"/a/index": index("1", "2?v=1", "../3"), "/a/1": events(0, 30), "/a/2?v=1": events(30, 50)}
    pages["/3"] = gzip.compress(events(50, 100))
    with serve(lambda request: request.reply(pages[request.path])) as url:
        found = headrig.counts(f"{url}/a/index", "_file", "--index", "name")
    assert found == {f"{url}/a/1": 30, f"{url}/a/2?v=1": 20, f"{url}/3": 50}


def test_chunked_reply_behind_a_redirect_is_resumed_before_its_last_chunk(headrig):
    endings = iter([b"", b"0\r\n\r\n"])

    def answer(request):
        if request.path == "/latest":
            return request.reply(status=302, Location="/e.jsonl")
        request.protocol_version = "HTTP/1.1"
        ending = next(endings)
        parts = [events(0, 50), events(50, 100)] if ending else [events(0, 50)]
        body = b"".join(b"%x\r\n%s\r\n" % (len(part), part) for part in parts)
        request.reply(body + ending, Transfer_Encoding="chunked")

    with serve(answer) as url:
        assert_events(headrig, 100, f"{url}/latest")


@pytest.mark.parametrize(
    "encoding, body",
    [
        ("gzip", gzip.compress(events())),
        ("gzip", gzip.compress(gzip.compress(events()))),
        ("deflate", zlib.compress(events())),
    ],
    ids=["gzip", "gzip-of-a-gzip-file", "deflate"],
)
def test_content_encoding(headrig, encoding, body):
    with serve(lambda request: request.reply(body, Content_Encoding=encoding)) as url:
        assert_events(headrig, 100, f"{url}/e")


def test_certificate_is_checked(headrig):
    command = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    subprocess.run([program("openssl"), *command.split()], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    with serve(lambda request: request.send_file(events()), tls=tls) as url:
        headrig.refused(["count", f"{url}/e"], "certificate", "SSL_CERT_FILE", env=IMPATIENT)
        assert_events(headrig, 100, f"{url}/e", env={"SSL_CERT_FILE": "cert.pem"})


def test_plain_http_needs_no_certificates(headrig):
    with serve(lambda request: request.send_file(events())) as url:
        assert_events(headrig, 100, f"{url}/e", env={"SSL_CERT_FILE": "/dev/null", "SSL_CERT_DIR": "."})


def test_proxy_from_the_environment(headrig):
    closed = f"http://127.0.0.1:{free_port()}/e.jsonl"
    with serve(lambda request: request.send_file({closed: events()}[request.path])) as proxy:
        assert_events(headrig, 100, closed, env={"HTTP_PROXY": proxy})


@SERVER_KINDS
@pytest.mark.parametrize("seed", range(3))
def test_cut_connections_never_change_the_answer(headrig, seed, ranges, tag):
    pages = {f"/{n}": events(n * 10_000, (n + 1) * 10_000) for n in range(6)}
    # Without ranges, a file has to fit into one connection.
    most = len(pages["/5"]) // 2 if ranges else len(pages["/5"]) * 3
    pages["/index"] = index(*pages)
    with (
        serve(lambda request: request.send_file(pages[request.path], ranges, tag)) as url,
        cutting(url, seed, most) as (relay, cuts),
    ):
        assert_events(headrig, LINES, f"{relay}/index", "--index", "name")
    assert cuts


def test_download_that_keeps_gaining_outlasts_the_retry_limit(headrig):
    def answer(request):
        time.sleep(0.3)
        request.send_file(LOG, limit=len(LOG) // 10)

    with serve(answer) as url:
        assert_events(headrig, LINES, f"{url}/e", env=IMPATIENT)


def test_stalled_download_resumes(headrig):
    finished = threading.Event()

    def answer(request):
        request.send_file(LOG, limit=None if "Range" in request.headers else 1000)
        finished.wait()

    with serve(answer) as url:
        try:
            assert_events(headrig, LINES, f"{url}/e", env=IMPATIENT)
        finally:
            finished.set()


@SERVER_KINDS
def test_file_that_changes_between_connections(headrig, ranges, tag):
    calls = itertools.count()

    def answer(request):
        # Each connection meets another version, since the sample and the scan have one each.
        call = next(calls)
        request.send_file(LOG.replace(b'"a"', b'"%d"' % (call % 10)), ranges, tag, limit=100_000 * (call + 1))

    with serve(answer) as url:
        headrig.refused(["count", f"{url}/e.jsonl", "--skip-bad"], "e.jsonl", "changed")


def test_short_body_is_no_shorter_answer(headrig):
    with serve(lambda request: request.reply(events(0, 50), Content_Length=len(events()))) as url:
        headrig.refused(["count", f"{url}/e.jsonl", "--skip-bad"], "e.jsonl", "gave up", env=IMPATIENT)


@pytest.mark.parametrize("status, as_date", [(429, False), (503, True)])
def test_retry_after_is_honoured(headrig, status, as_date):
    times = []

    def answer(request):
        times.append(time.monotonic())
        if len(times) > 1:
            return request.send_file(events())
        request.reply(status=status, Retry_After=email.utils.formatdate(time.time() + 2, usegmt=True) if as_date else 1)

    with serve(answer) as url:
        assert_events(headrig, 100, f"{url}/e")
    assert times[1] - times[0] >= 1


def test_failing_server_is_asked_ever_more_slowly_and_then_given_up(headrig):
    calls = itertools.count()
    with serve(lambda request: request.reply(b"%d" % next(calls), 500)) as url:
        headrig.refused(["count", f"{url}/e.jsonl"], "e.jsonl", "500", "gave up", env=IMPATIENT)
    assert 3 <= next(calls) <= 12


def test_missing_file_is_asked_for_once(headrig):
    calls = itertools.count()
    with serve(lambda request: request.reply(b"%d" % next(calls), 404)) as url:
        headrig.refused(["count", f"{url}/e.jsonl"], "e.jsonl", "404")
    assert next(calls) == 1


def test_many_files_are_fetched_at_once_and_each_once(headrig):
    pages = {f"/{n}": events(n * 100, (n + 1) * 100) for n in range(120)}
    pages["/index"] = index(*pages)
    asked, waiting, crowds = [], set(), []

    def answer(request):
        asked.append(request.path)
        waiting.add(request)
        crowds.append(len(waiting))
        time.sleep(0.1)
        waiting.remove(request)
        request.send_file(pages[request.path])

    with serve(answer) as url:
        assert_events(headrig, 12_000, f"{url}/index", "--index", "name", "--threads", "2")
    assert Counter(asked) == Counter(pages.keys())
    assert 8 <= max(crowds) <= 36


def test_server_that_allows_two_connections(headrig):
    # Larger than all buffers on the way, so that a download without a reader holds on to its connection.
    pages = {f"/{n}": events(n * 1000, (n + 1) * 1000).replace(b"}", b" " * 16_000 + b"}") for n in range(6)}
    pages["/index"] = index(*pages)
    connections = threading.Semaphore(2)

    def answer(request):
        if not connections.acquire(blocking=False):
            return request.reply(status=429)
        try:
            request.send_file(pages[request.path])
        finally:
            connections.release()

    with serve(answer) as url:
        assert_events(headrig, 6000, f"{url}/index", "--index", "name")


def test_remote_list_cannot_name_a_local_file(headrig):
    Path("private.jsonl").write_bytes(events())
    with serve(lambda request: request.send_file(index(Path("private.jsonl").resolve().as_uri()))) as url:
        headrig.refused(["count", f"{url}/index", "--index", "name"], "local file")


def test_secrets_are_sent_and_never_shown(headrig):
    def answer(request):
        if request.headers["Authorization"] != "Basic YW5uOmh1bnRlcjI=" or not request.path.endswith("?sig=hunter3"):
            return request.reply(status=401)
        pages = {"/good": events(), "/bad": events() + b"broken\n" + events()}
        page = pages.get(request.path.partition("?")[0])
        request.send_file(page) if page else request.reply(request.path.encode(), 403)

    with serve(answer) as url:
        login = url.replace("//", "//ann:hunter2@")
        assert headrig.counts(f"{login}/good?sig=hunter3", "_file") == {f"{url}/good?sig=***": 100}
        closed = f"http://ann:hunter2@127.0.0.1:{free_port()}"
        for address in (f"{login}/bad", f"{login}/forbidden", f"{closed}/e", "http://ann:hunter2@127.0.0.1:port/e"):
            message = headrig.refused(["count", f"{address}?sig=hunter3", "--stats"], "127.0.0.1", env=IMPATIENT)
            assert "hunter" not in message
