"""While a job runs: other threads go on, Ctrl-C stops it, progress shows, and memory stays bounded."""

import contextlib
import os
import pty
import signal
import subprocess
import sys
import threading
import time

import headrig
import pytest
from servers.web import serve


@contextlib.contextmanager
def stalling():
    """Yields an address, an event for its first request, and one that lets it reply."""
    asked, release = threading.Event(), threading.Event()

    def get(request):
        asked.set()
        release.wait(60)
        request.send_file(b'{"a": 1}\n')

    with serve(get) as address:
        yield address + "/a.jsonl", asked, release
        release.set()


def test_other_threads_run_meanwhile():
    with stalling() as (address, _, release):
        threading.Timer(0.2, release.set).start()
        assert list(headrig.read(address).count()) == [{"count": 1}]


ENDLESS = "SELECT sum(value % 7) FROM range(300000000000) UNION ALL SELECT count(*) FROM '{}'"


@pytest.mark.parametrize(
    "job",
    [
        "headrig.read('{}').count().write('out.csv')",
        "headrig.read('{}').persist()",
        f'headrig.sql("{ENDLESS}").write("out.csv")',
    ],
)
def test_ctrl_c_stops_a_job_and_leaves_nothing(job, tmp_path):
    script = """
import time, headrig
try:
    {}
except KeyboardInterrupt:
    print("interrupted", flush=True)
    time.sleep(0.5)
    used = time.process_time()
    time.sleep(0.5)
    print("idle" if time.process_time() - used < 0.05 else "busy", list(headrig.sql("SELECT 1 AS a")))
"""
    with stalling() as (address, asked, release):
        run = [sys.executable, "-c", script.format(job.format(address))]
        with subprocess.Popen(run, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert asked.wait(60)
                if "sql" in job:
                    release.set()
                    time.sleep(1)
                process.send_signal(signal.SIGINT)
                assert process.communicate(timeout=20)[0] == "interrupted\nidle [{'a': 1}]\n"
            finally:
                process.kill()
    assert list(tmp_path.iterdir()) == []


def test_ctrl_c_ends_the_command_without_a_traceback():
    with stalling() as (address, asked, _):
        process = subprocess.Popen([sys.executable, "-m", "headrig", "count", address], stderr=subprocess.PIPE)
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20)[1] == b""
        assert process.returncode in (130, -signal.SIGINT)


def test_progress_shows_on_a_terminal_and_is_erased():
    ours, theirs = pty.openpty()
    with stalling() as (address, _, release), open(ours, "rb", buffering=0) as terminal:
        process = subprocess.Popen(
            [sys.executable, "-c", f"import headrig; list(headrig.read('{address}'))"], stderr=theirs
        )
        os.close(theirs)
        shown = terminal.read(100)
        release.set()
        with contextlib.suppress(OSError):  # how Linux ends a terminal's output
            while more := terminal.read(100):
                shown += more
        assert process.wait() == 0
    assert shown.startswith(b"\rstarting") and shown.endswith(b"\r\x1b[K")


def test_progress_stays_out_of_a_pipe(capfd):
    with stalling() as (address, _, release):
        threading.Timer(0.8, release.set).start()
        list(headrig.read(address))
    assert capfd.readouterr().err == ""


def test_records_come_in_bounded_memory():
    script = """
import re, headrig
rows = headrig.sql("SELECT repeat('x', 1000) || value AS text FROM range(600000)", memory="64M")
print(sum(len(row["text"]) for row in rows), re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
    size, peak = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert size > 600e6 and peak * 1024 < size / 2
