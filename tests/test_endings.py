"""However a run ends, its answer is whole or absent, and it leaves nothing else behind."""

import contextlib
import os
import pty
import resource
import select
import signal
import stat
import subprocess
import termios
import threading
from pathlib import Path

import pytest
from servers.web import serve
from support.files import buried, events, listing, write

EARLIER = b"an earlier answer"
ROWS = "".join(f'{{"k":{at},"t":"2024-03-01T10:00:00Z","pad":"{"x" * 60}"}}\n' for at in range(10_000)).encode()


@pytest.mark.parametrize("output", ["-", "o.csv", "o.jsonl.gz", "o.parquet", "o.xlsx", "o/"])
def test_a_late_failure_leaves_things_as_they_were(headrig, output):
    name, _ = buried("e.gz", f'{{"k":"{"x" * 200}"}}\n', "damage\n")
    if "." in output:
        write(output, EARLIER)
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    headrig.refused(["convert", name, "-o", output], "e.gz:")
    assert sorted(os.listdir()) == sorted(before)
    assert {name: Path(name).read_bytes() for name in before} == before


def test_success_replaces_an_earlier_file_and_keeps_it_private(headrig):
    os.chmod(write("o.csv", EARLIER), 0o600)
    headrig.ok("count", write("e.jsonl", events()), "-o", "o.csv")
    assert (Path("o.csv").read_bytes(), listing()) == (b"count\n100\n", {"e.jsonl", "o.csv"})
    assert stat.S_IMODE(os.stat("o.csv").st_mode) == 0o600


@pytest.mark.parametrize(
    "args",
    ["convert d/e.jsonl -o d/e.jsonl", "convert d -o d/../d/e.jsonl", "convert d/*.jsonl -o link.jsonl"]
    + ["convert link.jsonl -o d/e.jsonl", "convert d -o d/", "count d --bad-lines d/e.jsonl"]
    + ["count list.csv --index name -o list.csv", "count list.csv --index name -o d/e.jsonl"],
)
def test_an_output_never_replaces_an_input(headrig, args):
    os.symlink(write("d/e.jsonl", events()), "link.jsonl")
    write("list.csv", "name,n\nd/e.jsonl,1\n")
    headrig.refused(args.split())
    assert (Path("link.jsonl").read_bytes(), listing()) == (events(), {"d/e.jsonl", "link.jsonl", "list.csv"})


def test_a_folder_of_other_files_is_not_replaced_by_parts(headrig):
    write("work/notes.txt", EARLIER)
    headrig.run("convert", write("e.jsonl", events()), "-o", "work/")
    assert Path("work/notes.txt").read_bytes() == EARLIER


@contextlib.contextmanager
def mid_run(headrig, *args: str, **how):
    """A run that has taken in 20 MB of standard input and waits for more."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | how
    with subprocess.Popen([headrig.binary, *args], env=headrig.env, **pipes) as process:
        try:
            process.stdin.write(ROWS * 20)
            process.stdin.flush()
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=lambda ending: ending.name)
@pytest.mark.parametrize("question", ["convert", "sessions --by k", "count --by k,_line"])
def test_a_stopped_run_leaves_no_output_and_no_spill_files(headrig, question, ending):
    write("o.parquet", EARLIER), os.mkdir("spill")
    with mid_run(headrig, *question.split(), "-", "-o", "o.parquet", "--memory", "64K", "--temp-dir", "spill") as run:
        run.send_signal(ending)
        assert run.wait(timeout=60) in (-ending, 128 + ending)
        assert b"panicked" not in run.stderr.read()
    assert Path("o.parquet").read_bytes() == EARLIER
    assert (sorted(os.listdir()), os.listdir("spill")) == (["o.parquet", "spill"], [])


def test_a_closed_pipe_is_a_quiet_end(headrig):
    command = [headrig.binary, "convert", write("e.jsonl", ROWS * 3)]
    with subprocess.Popen(command, env=headrig.env, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"k,t,pad\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait(timeout=60)) == (b"", 0)


@pytest.mark.parametrize("question", ["convert", "sessions --by k --memory 64K"])
def test_a_full_disk_is_a_failure_with_a_message(headrig, question):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    command = [headrig.binary, *question.split(), write("e.jsonl", ROWS), "-o", "o.csv"]
    done = subprocess.run(command, env=headrig.env, capture_output=True, preexec_fn=limit_file_size, timeout=60)
    assert (done.returncode, listing()) == (1, {"e.jsonl"})
    assert b"too large" in done.stderr


def test_a_terminal_shows_progress_and_a_pipe_does_not(headrig):
    shown = threading.Event()

    def answer(request):
        # The end of the file waits until the bar has been seen.
        request.send_response(200)
        request.send_header("Content-Length", str(len(ROWS) * 21))
        request.end_headers()
        request.wfile.write(ROWS * 20)
        shown.wait(60)
        request.wfile.write(ROWS)

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 120))
    with serve(answer) as url, open(screen, "rb", buffering=0) as reader, open(terminal, "wb") as writer:
        command = [headrig.binary, "count", f"{url}/e.jsonl"]
        env = headrig.env | {"TERM": "xterm"}
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=writer) as process:
            bar = b""
            while not (b"iB" in bar and b"/s" in bar) and select.select([reader], [], [], 30)[0]:
                bar += reader.read(4096)
            shown.set()
            assert process.stdout.read() == b"count\n210000\n"
        assert all(word in bar for word in (b"iB", b"/s", b"file")), bar
        assert headrig.ok(*command[1:]).stderr == b""
