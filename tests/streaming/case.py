"""A job with its files, and the outcome of one in a form that JSON can hold."""

import bz2
import gzip
import shlex
import zlib
from dataclasses import dataclass, field
from pathlib import Path

RECORDED = Path(__file__).with_name("recorded.json")
DECODERS = {".gz": gzip.decompress, ".bz2": bz2.decompress, ".deflate": zlib.decompress}

Files = dict[str, str | bytes]


@dataclass(frozen=True)
class Case:
    # As typed in a shell. IO stands for `-input input -output output`.
    line: str
    # A name that ends in a slash is an empty folder. Files in `bin/` are executable.
    files: Files = field(default_factory=dict)
    # The part files that headrig writes, where it departs from Hadoop on purpose.
    ours: dict[str, str] | None = None

    def arguments(self) -> list[str]:
        return shlex.split(f" {self.line} ".replace(" IO ", " -input input -output output "))

    def lay_out(self, folder: Path) -> None:
        for name, content in self.files.items():
            path = folder / name
            (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
            if not name.endswith("/"):
                path.write_bytes(content.encode() if isinstance(content, str) else content)
                path.chmod(0o755 if name.startswith("bin/") else 0o644)


def contents(folder: Path) -> dict[str, str]:
    """The files in an output folder but for Hadoop's checksums, unpacked, with a character for each byte."""
    files = sorted(path for path in folder.glob("[!.]*") if path.is_file())
    return {path.name: DECODERS.get(path.suffix, bytes)(path.read_bytes()).decode("latin-1") for path in files}
