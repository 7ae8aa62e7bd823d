"""Hadoop's mini cluster, with Hadoop's own shell as an independent client."""

import contextlib
import hashlib
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .tools import installed, program

HERE = Path(__file__).resolve().parent
SUPERUSER = "hadoop"


@dataclass
class Hdfs:
    authority: str
    process: subprocess.Popen

    def dfs(self, *args: str) -> None:
        """`hdfs dfs ARGS`, which must succeed. Local paths are absolute."""
        print(*args, sep="\t", file=self.process.stdin, flush=True)
        assert self.process.stdout.readline() == "0\n", args


def _jars() -> Path:
    pom = HERE / "pom.xml"

    def install(folder: Path) -> list[str]:
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={folder}"]
        return [program("mvn"), "-q", "-B", "-f", str(pom), *goal]

    return installed(f"hadoop-{hashlib.sha256(pom.read_bytes()).hexdigest()[:8]}", install)


@contextlib.contextmanager
def start(folder: Path) -> Iterator[Hdfs]:
    # Java runs a source file only if its compiler is there.
    program("javac")
    java = [program("java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
    java += [f"-Djava.io.tmpdir={folder}", f"-DHADOOP_USER_NAME={SUPERUSER}", "-cp", f"{_jars()}/*"]
    command = [*java, str(HERE / "MiniCluster.java"), str(folder / "data")]
    log = folder / "log"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with log.open("w") as errors, subprocess.Popen(command, cwd=folder, stderr=errors, **pipes) as process:
        try:
            port = process.stdout.readline().strip()
            assert port.isdigit(), f"HDFS did not start: {log.read_text()[-2000:]}"
            yield Hdfs(f"127.0.0.1:{port}", process)
        finally:
            process.kill()
