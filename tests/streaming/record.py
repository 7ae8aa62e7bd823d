"""Run the cases on Hadoop's local runner, and keep what it made of them. Needs a JDK and Maven.

From `tests/`: python -m streaming.record [WORD...], for the cases whose names hold a word, or else all.
"""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from servers.tools import installed, program

from .case import RECORDED, contents
from .cases import CASES

HERE = Path(__file__).resolve().parent


def jars() -> Path:
    pom = HERE / "pom.xml"
    maven = [program("mvn"), "-q", "-B", "-f", str(pom), "dependency:copy-dependencies"]
    name = f"hadoop-streaming-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}"
    return installed(name, lambda folder: [*maven, f"-DoutputDirectory={folder}"])


def record(names: list[str], scratch: Path) -> dict[str, dict]:
    # A JVM cannot change its folder, so every case gets the same one, emptied.
    folder = scratch / "job"
    folder.mkdir()
    java = [program("java"), "-XX:TieredStopAtLevel=1", "-Dfile.encoding=UTF-8", f"-Dhadoop.tmp.dir={scratch}"]
    command = [*java, "-cp", f"{jars()}/*", str(HERE / "Runner.java")]
    outcomes = {}
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as hadoop:
        for name in names:
            CASES[name].lay_out(folder)
            print(*map(quote, CASES[name].arguments()), file=hadoop.stdin, flush=True)
            status, *counters = hadoop.stdout.readline().rstrip("\n").split("\t")
            outcomes[name] = {"status": int(status), "files": contents(folder / "output"), "counters": counters}
            for path in folder.iterdir():
                shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    return outcomes


def main() -> None:
    names = [name for name in CASES if any(word in name for word in sys.argv[1:] or [""])]
    with tempfile.TemporaryDirectory() as scratch:
        outcomes = (json.loads(RECORDED.read_text()) if RECORDED.exists() else {}) | record(names, Path(scratch))
    lines = [f"{json.dumps(name)}: {json.dumps(outcomes[name])}" for name in CASES if name in outcomes]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
