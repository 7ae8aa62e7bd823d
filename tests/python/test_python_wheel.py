"""The wheel, built from the checkout and installed where nothing of the checkout can be seen."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from launch_archive import served, top_specs, write_archive

MODULE = """
import importlib.util, sys, headrig
assert headrig.__file__.startswith(sys.prefix)
assert not any(map(importlib.util.find_spec, ["pandas", "dask"]))
print("spec,count")
for row in headrig.read(sys.argv[1], index="name").persist().count(by="spec", top=20):
    print(*row.values(), sep=",")
"""


def test_the_wheel_runs_the_main_job_as_a_module_and_as_a_command(tmp_path):
    build = [sys.executable, "-m", "maturin", "build", "--release", "--interpreter", sys.executable, "--out", tmp_path]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True)
    [wheel] = tmp_path.glob("headrig-*-cp315-abi3-*.whl")
    assert {"headrig/py.typed", "headrig/_native.pyi"} <= set(zipfile.ZipFile(wheel).namelist())

    def run(*arguments, check=True):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(arguments, cwd=tmp_path, env=environment, capture_output=True, text=True, check=check)

    run(sys.executable, "-m", "venv", "fresh")
    python, command = tmp_path / "fresh/bin/python", tmp_path / "fresh/bin/headrig"
    run(python, "-m", "pip", "install", "--no-compile", wheel)
    expected = "spec,count\n" + "".join(f"{spec},{count}\n" for spec, count in top_specs(write_archive(tmp_path)))
    with served(tmp_path) as (base, _):
        assert run(python, "-c", MODULE, base + "index.jsonl").stdout == expected
        assert (
            run(command, "count", base + "index.jsonl", "--index", "name", "--by", "spec", "--top", "20").stdout
            == expected
        )
    assert run(command, "count", "--nonesuch", check=False).returncode == 2
    assert "headrig[dask]" in run(python, "-c", "import headrig.bag", check=False).stderr
