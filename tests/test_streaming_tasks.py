"""A streaming job's children: their folders, pipes, attempts and time-outs, and that none outlives the job."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from streaming.case import contents

ONCE = ["-D", "mapred.map.max.attempts=1"]
# Starts a grandchild, says so, and hangs.
HANG = 'sleep 600 & echo $$ $! > "$HERE/pids.new"; mv "$HERE/pids.new" "$HERE/pids"; wait'


def job(script, *generic, files=None):
    """The arguments of a job whose mapper is this shell script. It finds the test's folder in $HERE."""
    for folder in ("input", "temp"):
        Path(folder).mkdir()
    for name, content in (files or {"a.txt": "b\t2\na\t1\n"}).items():
        Path("input", name).write_text(content)
    Path("m.sh").write_text(script)
    own = ["--temp-dir", "temp", "--threads", "2", "-cmdenv", f"HERE={Path.cwd()}"]
    return ["streaming", *generic, "-files", "m.sh", "-input", "input", "-output", "output", "-mapper", "m.sh", *own]


def part():
    return Path("output/part-00000").read_text()


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state[:1] not in ("", "Z")


def assert_nothing_is_left():
    until(lambda: not any(map(is_running, Path("pids").read_text().split())))
    assert sorted(os.listdir()) == ["input", "m.sh", "pids", "temp"] and not os.listdir("temp")


def test_a_failure_names_the_command_the_file_and_the_end_of_stderr(headrig):
    script = "echo reporter:status:halfway >&2; seq 100 >&2; printf 'bad \\033[2J' >&2; exit 7"
    message = headrig.refused(job(script), "on input/a.txt failed 4 times", "`m.sh` exited with status 7")
    error = message.partition("error: ")[2]
    assert "status: halfway" in error and "| 100\n  | bad \\x1b[2J" in error and "| 50\n" not in error


def test_a_failed_attempt_leaves_no_records_files_or_counts(headrig):
    script = """n=${mapreduce_task_attempt_id##*_}; test -e mine && exit 0; touch mine
        cat; echo "attempt $n"; echo reporter:counter:G,Runs,1 >&2
        touch "${mapreduce_task_output_dir#file:}/side-$n"; test $n = 2"""
    done = headrig.ok(*job(script))
    assert contents(Path("output")) == {"_SUCCESS": "", "part-00000": "a\t1\nattempt 2\t\nb\t2\n", "side-2": ""}
    assert b"Runs=1\n" in done.stderr and b"Map input records=2\n" in done.stderr


def test_a_reducer_gets_its_records_again(headrig):
    Path("r.sh").write_text("cat; case $mapreduce_task_attempt_id in *_0) kill -9 $$;; esac")
    done = headrig.ok(*job("cat"), "-reducer", "r.sh")
    assert part() == "a\t1\nb\t2\n" and b"killed by signal 9" in done.stderr


def test_a_silent_task_is_killed(headrig):
    arguments = job(HANG, *ONCE, "-D", "mapred.task.timeout=1500", "-D", "stream.non.zero.exit.is.failure=false")
    headrig.refused(arguments, "did not read, write or report for 1.5s", "mapreduce.task.timeout")
    assert_nothing_is_left()


def test_reports_keep_a_task_alive(headrig):
    script = "for i in $(seq 30); do echo reporter:status:$i >&2; sleep 0.1; done; cat"
    assert b"status:30" in headrig.ok(*job(script, *ONCE, "-D", "mapred.task.timeout=2000"), "-verbose").stderr


def test_one_failure_stops_the_other_tasks(headrig):
    script = f'if grep -q hang; then {HANG}; fi; until [ -e "$HERE/pids" ]; do sleep 0.01; done; exit 3'
    headrig.refused(job(script, files={"a": "hang\n", "b": "fail\n"}), "input/b", "status 3")
    assert_nothing_is_left()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_job_leaves_nothing(headrig, number):
    arguments = job(f"if grep -q hang; then {HANG}; fi; echo done", files={"a": "hang\n", "b": "finish\n"})
    command = [headrig.binary, *arguments, "-reducer", "NONE"]
    with subprocess.Popen(
        command, env=headrig.env, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as process:
        until(Path("pids").exists)
        process.send_signal(number)
        assert process.wait(60) == 130
    assert_nothing_is_left()


def test_nohup_is_heeded(headrig):
    arguments = job("kill -HUP $PPID; sleep 0.3; cat")
    subprocess.run(["nohup", headrig.binary, *arguments], env=headrig.env, capture_output=True, check=True)
    assert part() == "a\t1\nb\t2\n"


def test_what_a_task_leaves_running_is_killed(headrig):
    headrig.ok(*job('sleep 600 >/dev/null & echo $! > "$HERE/pids"; cat'))
    until(lambda: not is_running(Path("pids").read_text().strip()))


@pytest.mark.parametrize(
    ("script", "lines"),
    [
        ("yes | head -n 2000000; yes $(seq 200) | head -n 3000 >&2; cat", 2_300_000),
        ("cat; yes $(seq 200) | head -n 3000 >&2", 300_000),
        ("exec <&-; yes | head -n 2000000", 2_000_000),
        ('exec >&- 2>&-; test "$(wc -l)" -eq 300000', 0),
        ("(sleep 0.2; echo late) &", 1),
    ],
)
def test_pipes_may_be_used_in_any_order(headrig, script, lines):
    headrig.ok(*job(script, files={"a": "a line of some length\n" * 300_000}))
    assert part().count("\n") == lines


def test_tasks_run_at_once_in_folders_of_their_own(headrig):
    script = """cat > mine; touch "$HERE/$(cat mine)"
        until [ -e "$HERE/1" -a -e "$HERE/2" ]; do sleep 0.01; done; cat mine"""
    headrig.ok(*job(script, *ONCE, "-D", "mapred.task.timeout=30000", files={"a": "1\n", "b": "2\n"}))
    assert part() == "1\t\n2\t\n" and not os.listdir("temp")


def test_shipped_modules_import_and_the_originals_stay_as_they_were(headrig):
    Path("lib").mkdir()
    Path("lib/shout.py").write_text("def shout(text): return text.upper()")
    Path("r.py").write_text("#!/usr/bin/env python3\nimport sys, shout\nprint(shout.shout(sys.stdin.read()), end='')")
    headrig.ok(*job("cat", "-files", "r.py,lib/shout.py"), "-reducer", "r.py")
    assert part() == "A\t1\nB\t2\n" and not os.access("r.py", os.X_OK) and os.listdir("lib") == ["shout.py"]


@pytest.mark.parametrize("command", ["{}/r.sed", "./r.sed", "sed -f ../{0.name}/r.sed", "sh -c 'cat|sed -f r.sed'"])
def test_a_script_on_this_machine_needs_no_shipping(headrig, command):
    Path("r.sed").write_text("#!/usr/bin/env -S sed -f\ns/a/x/\n")
    headrig.ok(*job("cat"), "-reducer", command.format(Path.cwd()))
    assert part() == "x\t1\nb\t2\n"


def test_a_first_line_from_windows_is_explained(headrig):
    headrig.refused(job("#!/bin/sh\r\ncat\r\n"), "cannot be started", "CRLF")
