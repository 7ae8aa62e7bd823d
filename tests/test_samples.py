"""The shipped samples are what their script makes, and the main jobs run on them."""

import bz2
import csv
import gzip
import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

from support.files import SAMPLES, listing


def unpacked(path: Path) -> bytes:
    return {".gz": gzip.decompress, ".bz2": bz2.decompress}.get(path.suffix, bytes)(path.read_bytes())


def lines(pattern: str) -> list[str]:
    return [line for path in sorted(SAMPLES.glob(pattern)) for line in unpacked(path).decode().splitlines()]


def test_the_script_makes_the_shipped_files(tmp_path):
    subprocess.run([sys.executable, SAMPLES / "make.py", tmp_path], check=True)
    made = listing(tmp_path)
    assert made == {name for name in listing(SAMPLES) if not name.endswith((".py", ".pyc", ".md"))}
    assert [name for name in made if unpacked(tmp_path / name) != unpacked(SAMPLES / name)] == []


def test_launches(headrig):
    expected = Counter(json.loads(line)["spec"] for line in lines("launches/events-*"))
    assert headrig.counts(SAMPLES / "launches/index.jsonl", "spec", "--index", "name") == expected


def test_pagecounts(headrig):
    expected = Counter()
    for project, title, views, _ in map(str.split, lines("pagecounts/*")):
        expected[title] += int(views) if project == "en" else 0
    rows = headrig.rows("trend", SAMPLES / "pagecounts", "--where", "project = 'en'", "--by", "title", "--sum", "views")
    assert {row["title"]: row["total"] for row in rows} == +expected


def test_shop(headrig):
    inputs = [f"{name}={SAMPLES}/shop/{name}.csv" for name in ("clicks", "buys")]
    rows = headrig.rows("sessions", *inputs, "--by", "session_id")
    for name in ("clicks", "buys"):
        expected = Counter(int(row["session_id"]) for row in csv.DictReader(lines(f"shop/{name}.csv")))
        assert {row["session_id"]: len(row[name]) for row in rows if row[name]} == expected


def test_tweets(headrig):
    locations = [json.loads(line).get("user", {}).get("location") or "" for line in lines("tweets.json.bz2")]
    rows = headrig.rows("heatmap", SAMPLES / "tweets.json.bz2", "--location", "user.location", "--time-of-day")
    assert sum(row["count"] for row in rows) == sum("," in location for location in locations)


def test_access_log(headrig):
    assert headrig.counts(SAMPLES / "access.log", "status") == Counter(int(x.split()[8]) for x in lines("access.log"))
