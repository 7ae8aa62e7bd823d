"""Logs whose answer shows any lost, repeated or altered line."""

import json


def events(start: int = 0, stop: int = 100) -> bytes:
    return "".join(f'{{"id": {i}, "kind": "{"abc"[i % 3]}"}}\n' for i in range(start, stop)).encode()


def index(*names: str) -> bytes:
    return "".join(json.dumps({"name": name}) + "\n" for name in names).encode()


def ids(content: bytes) -> list[int]:
    return [json.loads(line)["id"] for line in content.splitlines()]


def assert_events(headrig, stop: int, *args: str, **how) -> None:
    """The inputs hold `events(0, stop)`."""
    [row] = headrig.rows("count", *args, "--sum", "id", **how)
    assert list(row.values()) == [stop, stop * (stop - 1) // 2]
