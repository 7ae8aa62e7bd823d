"""Members of 7z, zip and tar archives, here and on the web."""

import gzip
import os
import random
import shutil
import subprocess
import tarfile
import zipfile
from functools import partial
from pathlib import Path

import pytest
from servers.logs import assert_events, events, index
from servers.tools import program
from servers.web import cutting, serve

LINES = 30_000
DAYS = {
    "day/1.jsonl": events(0, 20_000),
    "day/2.jsonl": b"",
    "day/3.jsonl.gz": gzip.compress(events(20_000, 25_000)),
    "day/4 ü.jsonl": events(25_000, LINES),
}
MIXED = {"README.txt": b"About these logs\n"} | DAYS


def seven_zip(name, files, options=()):
    subprocess.run([program("7z", "7zz", "7za"), "a", "-mx1", *options, name, *files], check=True, capture_output=True)


def zip_(name, files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(name, "w", method) as archive:
        for file in files:
            archive.write(file)


def tar(name, files, mode="w"):
    with tarfile.open(name, mode) as archive:
        for file in files:
            archive.add(file, f"./{file}")


PACKERS = {
    "solid.7z": seven_zip,
    "blocks.7z": partial(seven_zip, options=["-ms=off"]),
    "stored.7z": partial(seven_zip, options=["-m0=Copy"]),
    "logs.zip": zip_,
    "stored.zip": partial(zip_, method=zipfile.ZIP_STORED),
    "bzip2.zip": partial(zip_, method=zipfile.ZIP_BZIP2),
    "logs.tar": tar,
    "logs.tgz": partial(tar, mode="w:gz"),
    "logs.tar.bz2": partial(tar, mode="w:bz2"),
}
EACH_FORMAT = pytest.mark.parametrize("name", ["solid.7z", "logs.zip", "logs.tar", "logs.tgz"])


def pack(name, files, packer=None):
    """Leaves the archive alone in the working folder, and returns its bytes."""
    Path("day").mkdir()
    for file, content in files.items():
        Path(file).write_bytes(content)
    (packer or PACKERS[name])(name, files)
    for file in files:
        Path(file).unlink()
    shutil.rmtree("day")
    return Path(name).read_bytes()


@pytest.mark.parametrize("name", PACKERS)
def test_members_by_glob(headrig, name):
    pack(name, MIXED)
    before = os.listdir()
    assert_events(headrig, LINES, f"{name}::day/*")
    assert headrig.counts(f"{name}::**/4*", "_file") == {f"{name}::day/4 ü.jsonl": 5000}
    assert os.listdir() == before


@EACH_FORMAT
def test_archive_named_alone(headrig, name):
    pack(name, MIXED)
    headrig.refused(["count", name], "README.txt", "day/3.jsonl.gz", f"{name}::day/1.jsonl")
    headrig.refused(["count", f"{name}::*.csv"], "*.csv", "day/1.jsonl")
    Path(name).unlink()
    pack(name, DAYS)
    assert_events(headrig, LINES, name)


@EACH_FORMAT
def test_remote_archive_is_fetched_once_for_all_its_members(headrig, name):
    content, asked = pack(name, MIXED), []
    with serve(lambda request: asked.append(request.path) or request.send_file(content)) as url:
        assert_events(headrig, LINES, f"{url}/{name}?v=1::day/1.jsonl", f"{url}/{name}?v=1::day/[2-4]*")
        assert asked == [f"/{name}?v=1"]
        with cutting(url, 0, len(content) // 3) as (relay, cuts):
            assert_events(headrig, LINES, f"{relay}/{name}::day")
        assert cuts


@EACH_FORMAT
def test_archive_on_standard_input(headrig, name):
    content = pack(name, MIXED)
    Path("piped").symlink_to("/dev/stdin")
    assert_events(headrig, LINES, "piped::day", stdin=content)


@EACH_FORMAT
def test_archive_that_is_cut_off(headrig, name):
    content = pack(name, DAYS)
    for size in (len(content) // 2, 1536):
        Path(name).write_bytes(content[:size])
        headrig.refused(["count", f"{name}::day/*"], name, "cut off")


def test_tar_that_is_cut_between_members(headrig):
    content = pack("logs.tar", DAYS)
    with tarfile.open("logs.tar") as archive:
        last = archive.getmembers()[-1].offset
    Path("logs.tar").write_bytes(content[:last])
    headrig.refused(["count", "logs.tar"], "logs.tar", "cut off")


@pytest.mark.parametrize("name", ["stored.7z", "stored.zip"])
@pytest.mark.parametrize("line", [b'"id": 19999,', b'"id": 29999,'])
def test_altered_member_that_still_parses(headrig, name, line):
    content = pack(name, DAYS)
    Path(name).write_bytes(content.replace(line, b'"id": 11111,'))
    headrig.refused(["count", name], name, "damaged")


@pytest.mark.parametrize(
    "options", [["-m0=LZMA2:d=64k:c=64k", "-mmt=4"], ["-m0=LZMA2:d=1m:c=3m", "-mmt=4"], ["-mmt=1"], ["-m0=LZMA"]]
)
def test_7z_in_runs_of_any_length(headrig, options):
    """Random text is stored in chunks of its own kind. Any one byte that is altered must be noticed."""
    pick = random.Random(1)
    Path("noise.bin").write_bytes(pick.randbytes(300_000))
    Path("z.jsonl").write_bytes(events(0, 300_000))
    seven_zip("a.7z", ["noise.bin", "z.jsonl"], options)
    assert_events(headrig, 300_000, "a.7z::z.jsonl")
    content = Path("a.7z").read_bytes()
    for _ in range(5):
        at = pick.randrange(310_000, len(content) - 500)
        Path("b.7z").write_bytes(content[:at] + bytes([content[at] ^ 0x10]) + content[at + 1 :])
        headrig.refused(["count", "b.7z::z.jsonl"], "b.7z")


@pytest.mark.parametrize("name, options", [("a.7z", []), ("a.7z", ["-mhe"]), ("a.zip", [])])
def test_encrypted_archive(headrig, name, options):
    pack(name, DAYS, partial(seven_zip, options=["-psecret", *options]))
    headrig.refused(["count", name], name, "encrypted")


def test_content_beats_the_extension(headrig):
    Path("download").write_bytes(pack("logs.zip", DAYS))
    assert_events(headrig, LINES, "download")
    Path("logs.zip").write_bytes(events())
    assert_events(headrig, 100, "logs.zip")
    headrig.refused(["count", "logs.zip::*"], "logs.zip", "not a 7z, zip or tar")


def test_glob_of_archives_and_a_list_within_one(headrig):
    pack("a.zip", {"day/1.jsonl": events(0, 50), "day/index": index("1.jsonl")}, zip_)
    pack("b.zip", {"day/2.jsonl": events(50, 100)}, zip_)
    assert_events(headrig, 100, "*.zip::day/*.jsonl")
    assert_events(headrig, 50, "a.zip::day/index", "--index", "name")


def test_tar_gives_what_unpacking_would(headrig):
    Path("a.jsonl").write_bytes(events(0, 7))
    tar("logs.tar", ["a.jsonl"])
    Path("a.jsonl").write_bytes(events())
    os.link("a.jsonl", "b.jsonl")
    tar("logs.tar", ["a.jsonl", "b.jsonl"], mode="a")
    assert headrig.counts("logs.tar", "_file") == {"logs.tar::a.jsonl": 100, "logs.tar::b.jsonl": 100}


def test_output_never_replaces_the_archive(headrig):
    content = pack("logs.zip", DAYS)
    Path("out.csv").symlink_to("logs.zip")
    headrig.refused(["count", "logs.zip::day/1.jsonl", "-o", "out.csv"], "out.csv")
    assert Path("logs.zip").read_bytes() == content
