"""The examples in the docstrings, each in a fresh folder of small files, and the types."""

import doctest
import importlib
import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import headrig
import pytest
from launch_archive import write_lines

ROOT = Path(__file__).parents[2]
LAUNCHES = [
    ("2024-03-01T09:00:00Z", "GitHub", "oak/saws/main", "success"),
    ("2024-03-01T10:00:00Z", "GitLab", "elm%2Fkilns/main", "success"),
    ("2024-03-01T11:00:00Z", "GitHub", "oak/saws/main", "failure"),
    ("2024-03-02T09:00:00Z", "GitHub", "ash/planes/main", "success"),
    ("2024-03-02T10:00:00Z", "GitHub", "oak/saws/main", "success"),
]
FILES = {
    "damaged.jsonl": '{"a": 1}\n{"a": 2\n{"a": 3}\n',
    "buys.csv": "user,time,price\nann,2024-03-01T09:06:00Z,12\nbo,2024-03-01T10:01:00Z,30\n",
    "clicks.csv": 'user,time,place\nann,2024-03-01T09:00:00Z,"52.5,13.4"\nann,2024-03-01T09:05:00Z,"52.5,13.4"\n'
    'bo,2024-03-01T10:00:00Z,"40.7,-74.0"\nann,2024-03-01T15:00:00Z,"48.1,11.6"\n',
}


def docstrings():
    names = ["headrig", *(module.name for module in pkgutil.walk_packages(headrig.__path__, "headrig."))]
    found = [each for name in names for each in doctest.DocTestFinder().find(importlib.import_module(name))]
    return {each.name: each for each in found if each.examples}


@pytest.mark.parametrize("name", docstrings())
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fields = ("time", "provider", "spec", "status")
    write_lines(tmp_path / "launches.jsonl", [dict(zip(fields, row, strict=True)) for row in LAUNCHES])
    for file, text in FILES.items():
        (tmp_path / file).write_text(text)
    example = docstrings()[name]
    example.globs["headrig"] = headrig
    assert doctest.DocTestRunner().run(example).failed == 0


def test_every_public_function_has_an_example():
    owners = (headrig, headrig.Answer, headrig.Events)
    functions = [
        each for owner in owners for name, each in inspect.getmembers(owner, inspect.isfunction) if name[0] != "_"
    ]
    assert [each.__qualname__ for each in functions if ">>>" not in (each.__doc__ or "")] == []


@pytest.mark.parametrize("check", [["mypy", "--strict", "python/headrig"], ["mypy.stubtest", "headrig._native"]])
def test_types(check):
    done = subprocess.run([sys.executable, "-m", *check], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
