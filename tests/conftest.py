"""The `headrig` fixture: the real binary, run in an empty folder with an empty environment."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
BUILT = Path(os.environ.get("CARGO_TARGET_DIR") or ROOT / "target") / "release" / "headrig"
# Made absolute before any test changes folder.
BINARY = Path(os.environ.get("HEADRIG") or BUILT).absolute()

pytest.register_assert_rewrite("support", "servers")


@dataclass
class Headrig:
    binary: str
    env: dict[str, str]

    def run(self, *args, stdin=b"", env=None, timeout=120) -> subprocess.CompletedProcess:
        """Runs the command, with `env` added to its environment. The timeout turns a hang into a failure."""
        command = [self.binary, *map(str, args)]
        return subprocess.run(command, input=stdin, env=self.env | (env or {}), capture_output=True, timeout=timeout)

    def ok(self, *args, **how) -> subprocess.CompletedProcess:
        """As `run`, for a command that must succeed."""
        done = self.run(*args, **how)
        assert done.returncode == 0, f"exit {done.returncode}: {done.stderr.decode(errors='replace')[-1000:]}"
        return done

    def rows(self, *args, **how) -> list[dict]:
        return [json.loads(line) for line in self.ok(*args, "--to", "jsonl", **how).stdout.splitlines()]

    def counts(self, source, key, *args, **how) -> dict:
        """`headrig count SOURCE --by KEY`, as {key: count}."""
        rows = self.rows("count", source, "--by", key, *args, **how)
        counts = {row.get(key): row["count"] for row in rows}
        assert len(counts) == len(rows), f"a key has several rows: {rows[:10]}"
        return counts

    def refused(self, args, *words, **how) -> str:
        """The command fails without a panic or a partial answer. Gives its message, which holds every word."""
        done = self.run(*args, **how)
        message = done.stderr.decode(errors="replace")
        assert done.returncode in (1, 2), f"exit {done.returncode}: {message[-1000:]} {done.stdout[:300]}"
        assert "panicked" not in message, message
        assert not done.stdout, f"a failed run printed an answer: {done.stdout[:300]}"
        missing = [word for word in words if word not in message]
        assert not missing, f"the message lacks {missing}: {message[-1000:]}"
        return message


@pytest.fixture
def headrig(tmp_path, tmp_path_factory, monkeypatch) -> Headrig:
    if not BINARY.is_file():
        pytest.exit(f"{BINARY} is missing: run scripts/test, or set HEADRIG to the binary", returncode=1)
    monkeypatch.chdir(tmp_path)
    return Headrig(str(BINARY), {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("home"))})
