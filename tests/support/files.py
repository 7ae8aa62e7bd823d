"""Makes input files in the current folder. Each function returns the file's name."""

import csv
import gzip
import io
import json
from pathlib import Path

SAMPLES = Path(__file__).resolve().parents[2] / "samples"
KINDS = {"a": 34, "b": 33, "c": 33}
# Bytes on each side of a buried line: more than any sample reads.
DEPTH = 6 << 20


def write(name: str, content: str | bytes) -> str:
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def jsonl(records) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def write_jsonl(records, name: str = "e.jsonl") -> str:
    return write(name, jsonl(records))


def write_csv(header: str, rows, name: str = "e.csv") -> str:
    """Rows of one line each, with no quoting. None is an empty cell."""
    lines = (",".join("" if cell is None else str(cell) for cell in row) for row in [[header], *rows])
    return write(name, "".join(line + "\n" for line in lines))


def read_jsonl(name) -> list[dict]:
    return [json.loads(line) for line in Path(name).read_bytes().splitlines()]


def parse_csv(content: bytes, delimiter: str = ",") -> list[list[str]]:
    return list(csv.reader(io.StringIO(content.decode(), newline=""), delimiter=delimiter))


def events(start: int = 0, stop: int = 100) -> bytes:
    """By default, lines whose kinds add up to `KINDS`."""
    return jsonl({"id": i, "kind": "abc"[i % 3]} for i in range(start, stop))


def buried(name: str, usual: str, odd: str, header: str = "") -> tuple[str, int]:
    """A gzip file with `odd` where no sample finds it, and how many usual lines stand on each side."""
    far = DEPTH // len(usual)
    side = gzip.compress((usual * far).encode(), 1)
    return write(name, gzip.compress(header.encode()) + side + gzip.compress(odd.encode()) + side), far


def listing(folder: str = ".") -> set[str]:
    """Every file below a folder, hidden ones too."""
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if not path.is_dir()}
