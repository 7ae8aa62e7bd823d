#!/usr/bin/env python3
"""Time `headrig streaming` beside Hadoop's local runner and a shell pipeline, and check that the answers agree.

Each runs the scripts in pageviews/ over the page-view files, and is timed as a whole process. Exits 1 where answers
differ. With --targets, also where the awk job's speed-up is under its target, or a shuffle needs more than its memory.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SCRIPTS = Path(__file__).resolve().parent / "pageviews"
TARGETS = {"hadoop": 4.0, "pipeline": 2.0}
SLOTS = 2
PIPELINE = """set -o pipefail; mkdir out
for file in "$1"/*.gz; do zcat "$file" | map_input_file=$file "$2"; done | LC_ALL=C sort | "$3" >out/part-00000"""


def commands(args: argparse.Namespace, language: str) -> dict[str, list[str]]:
    mapper, reducer = (str(SCRIPTS / f"{role}.{language}") for role in ("mapper", "reducer"))
    job = ["-input", args.input, "-output", "out", "-mapper", mapper, "-reducer", reducer]
    job += ["-numReduceTasks", str(args.reducers)]
    java = ["java", "-Dhadoop.tmp.dir=.", "-cp", f"{args.hadoop}/*", "org.apache.hadoop.streaming.HadoopStreaming"]
    slots = [f"-Dmapreduce.local.{side}.tasks.maximum={SLOTS}" for side in ("map", "reduce")]
    return {
        "headrig": [args.headrig, "streaming", "--threads", str(SLOTS), *job],
        **({"hadoop": [*java, *slots, *job]} if args.hadoop else {}),
        "pipeline": ["bash", "-c", PIPELINE, "-", args.input, mapper, reducer],
    }


def measure(command: list[str]) -> tuple[float, float, float, str]:
    """Seconds, CPU seconds with the children's, peak resident MiB of the largest process, and stderr."""
    shutil.rmtree("out", ignore_errors=True)
    start = time.perf_counter()
    done = subprocess.run(["/usr/bin/time", "-f%U %S %M", "-o", "usage", *command], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{command[0]} failed: {done.stderr.strip()[-600:]}")
    user, system, peak = map(float, Path("usage").read_text().split())
    return seconds, user + system, peak / 1024, done.stderr


def compare(args: argparse.Namespace, language: str) -> bool:
    """Print one job's figures, and return whether it meets the targets."""
    tools = commands(args, language)
    results: dict[str, list[tuple[float, float, float]]] = {tool: [] for tool in tools}
    answers = set()
    for _ in range(args.runs):
        for tool, command in tools.items():
            results[tool].append(measure(command)[:3])
            answers.add(tuple(sorted(b"".join(map(Path.read_bytes, Path("out").glob("part-*"))).splitlines())))
    if len(answers) > 1 or not all(answers):
        sys.exit(f"{language}: the answers differ or are empty: {[len(answer) for answer in answers]} rows")
    medians = {tool: [statistics.median(column) for column in zip(*results[tool], strict=True)] for tool in tools}
    speedups = {tool: medians[tool][0] / medians["headrig"][0] for tool in tools}
    for tool, (seconds, cpu, peak) in medians.items():
        print(f"{language:8} {tool:9} {seconds:6.2f} s {cpu:6.2f} s CPU {peak:6.0f} MiB peak {speedups[tool]:5.2f}x")
    return language != "awk" or all(speedups[tool] >= TARGETS[tool] for tool in tools if tool in TARGETS)


def shuffle(args: argparse.Namespace) -> bool:
    """Sort every line by its last field, in no order to start with, and return whether that kept within the memory."""
    job = ["-input", args.input, "-output", "out", "-numReduceTasks", str(args.reducers)]
    job += ["-mapper", """awk '{ print $4 "\\t" $0 }'""", "-reducer", "env LC_ALL=C sort -c -s -k1,1"]
    seconds, cpu, peak, report = measure([args.headrig, "streaming", "--memory", f"{args.memory}M", *job])
    counters = {name: int(total) for name, total in re.findall(r"\t(\w.*)=(\d+)", report)}
    if counters["Reduce input records"] != counters["Map input records"]:
        sys.exit(f"shuffle: records were lost: {counters}")
    spilled = counters["Bytes spilled to disk"] / 2**20
    print(f"shuffle  headrig   {seconds:6.2f} s {cpu:6.2f} s CPU {peak:6.0f} MiB peak {spilled:6.0f} MiB spilled")
    return peak <= args.memory <= spilled / 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=os.path.abspath, help="what generate.py wrote")
    parser.add_argument("--headrig", type=os.path.abspath, required=True, help="the release binary")
    parser.add_argument("--hadoop", type=os.path.abspath, help="a folder with the jars of tests/streaming/pom.xml")
    parser.add_argument("--jobs", nargs="+", choices=["awk", "py", "shuffle"], default=["awk", "py", "shuffle"])
    parser.add_argument("--reducers", type=int, default=SLOTS)
    parser.add_argument("--memory", type=int, default=128, help="the MiB that the shuffle may use")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--targets", action="store_true")
    args = parser.parse_args()
    args.input = f"{args.folder}/pageviews"
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        met = [shuffle(args) if job == "shuffle" else compare(args, job) for job in args.jobs]
    sys.exit(args.targets and not all(met))


if __name__ == "__main__":
    main()
