"""Finds and installs the programs that the tests need."""

import os
import shutil
import socket
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "headrig"


def unavailable(reason: str) -> NoReturn:
    """Skips the test on a user's machine. In CI nothing may be skipped."""
    if os.environ.get("CI") == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def program(*names: str) -> str:
    """The first of these on PATH."""
    return next(filter(None, map(shutil.which, names)), None) or unavailable(f"{names[0]} is not installed")


def installed(name: str, command: Callable[[Path], list[str]]) -> Path:
    """A folder in the cache, filled by a command on first use."""
    folder = CACHE / name
    done = folder / ".installed"
    if not done.exists():
        shutil.rmtree(folder, ignore_errors=True)
        CACHE.mkdir(parents=True, exist_ok=True)
        result = subprocess.run(command(folder), capture_output=True, text=True)
        if result.returncode:
            unavailable(f"{name} could not be installed: {(result.stdout + result.stderr)[-500:]}")
        done.touch()
    return folder


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
