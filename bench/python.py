#!/usr/bin/env python3
"""Time the Python package: headrig.bag beside dask.bag, and the native API beside the command. Answers must agree.

Every run is a fresh process on default settings. Python code is timed after its imports, from naming the files to
having the answer; the command is timed as a whole process. With --check, exits 1 where a job misses its target.
"""

import argparse
import hashlib
import importlib.util
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jobs
import run
from job import OUT
from server import serving


def lambdas(events: Any) -> object:
    return events.filter(lambda event: event["provider"] == "GitLab").map(lambda event: event["spec"].lower()).compute()


# Each with the least speed-up over dask.bag.
BAG: dict[str, tuple[Callable[[Any], object], float]] = {
    "frequencies": (lambda events: events.pluck("spec").frequencies(sort=True).take(20), 10),
    "dataframe": (lambda events: sorted(events.to_dataframe().spec.value_counts().compute().items()), 5),
    "lambdas": (lambdas, 2),
}
NATIVE_TARGET = 1 / 1.1


def sessions(headrig: Any, place: str) -> Any:
    clicks = headrig.read(f"{place}yoochoose-clicks.dat", columns="session_id,time,item_id,category")
    buys = headrig.read(f"{place}yoochoose-buys.dat", columns="session_id,time,item_id,price,quantity")
    return headrig.sessions({"clicks": clicks, "buys": buys}, by="session_id", time="time")


def heatmap(headrig: Any, job: str) -> Any:
    return headrig.read(jobs.JOBS[job].inputs).heatmap("user.location", zoom=8)


NATIVE: dict[str, Callable[[Any], Any]] = {
    "count": lambda headrig: headrig.read(jobs.EVENTS).count("spec", top=20),
    "convert": lambda headrig: headrig.read(jobs.EVENTS),
    "trend": lambda headrig: headrig.read(jobs.HOURS, where=jobs.articles("regexp_like")).trend(
        "title", sum="views", every="1d", min_total=jobs.MIN_TOTAL
    ),
    "sessions": partial(sessions, place="sessions/"),
    "sessions-gap": lambda headrig: headrig.read(jobs.VISITS).sessions("user", time="time", gap="30m"),
    **{job: partial(heatmap, job=job) for job in ("heatmap", "heatmap-gz", "heatmap-bz2")},
    "count-http": lambda headrig: headrig.read(jobs.WEB + "index.jsonl", index="name").count("spec", top=20),
    "sessions-7z": partial(sessions, place=f"{jobs.ARCHIVE}::"),
}


def run_inside(job: str, tool: str) -> None:
    module = importlib.import_module(tool)
    if job in BAG:
        # Dask would import these on first use, whichever bag it is given.
        importlib.import_module("dask.dataframe")
        if importlib.util.find_spec("distributed"):
            importlib.import_module("distributed")
    start = time.perf_counter()
    if job in BAG:
        answer = BAG[job][0](module.read_text(jobs.EVENTS).map(json.loads))
    else:
        answer = NATIVE[job](module).write(OUT)
    print(time.perf_counter() - start, hashlib.sha256(repr(answer).encode()).hexdigest())


def measure(job: str, tool: str, headrig: str) -> tuple[float, object]:
    """The seconds of one run, and a digest of its answer."""
    if tool == "command":
        return run.measure(job, "headrig", headrig)[0], run.digest(job)
    Path(OUT).unlink(missing_ok=True)
    inputs = jobs.EVENTS if job in BAG else jobs.JOBS[job].inputs
    subprocess.run(["cat", *Path().glob(inputs)], stdout=subprocess.DEVNULL, check=True)
    seconds, digest = subprocess.check_output([sys.executable, __file__, "--inside", job, tool], text=True).split()
    return float(seconds), digest if job in BAG else run.digest(job)


def compare(job: str, headrig: str, runs: int) -> bool:
    """Print one job's figures, and return whether it meets its target."""
    tools, target = (
        (("headrig.bag", "dask.bag"), BAG[job][1]) if job in BAG else (("headrig", "command"), NATIVE_TARGET)
    )
    results = [[measure(job, tool, headrig) for tool in tools] for _ in range(runs)]
    if len({answer for pair in results for _, answer in pair}) > 1:
        sys.exit(f"{job}: the answers differ")
    ours, theirs = (statistics.median(seconds for seconds, _ in side) for side in zip(*results, strict=True))
    figures = f"{tools[0]:11} {ours:6.2f} s  {tools[1]:8} {theirs:6.2f} s {theirs / ours:6.2f}x"
    print(f"{job:13} {figures}, target {target:.2f}x", flush=True)
    return theirs / ours >= target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what generate.py wrote")
    parser.add_argument("--headrig", type=os.path.abspath, help="the release binary; without it, the bags alone")
    parser.add_argument("--jobs", nargs="+", choices=[*BAG, *NATIVE])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--check", action="store_true", help="exit 1 if a target is missed")
    args = parser.parse_args()
    chosen = args.jobs or [*BAG, *(jobs.JOBS if args.headrig else [])]
    if not args.headrig and not BAG.keys() >= set(chosen):
        parser.error("the native jobs need --headrig")
    os.chdir(args.folder)
    with serving(jobs.PORT):
        met = [compare(job, args.headrig, args.runs) for job in chosen]
    sys.exit(args.check and not all(met))


if __name__ == "__main__":
    run_inside(*sys.argv[2:]) if sys.argv[1:2] == ["--inside"] else main()
