"""Reading and writing a real HDFS."""

import gzip
import itertools
from pathlib import Path

import pytest
from servers import hdfs as hadoop
from servers.logs import assert_events, events, ids
from servers.tools import free_port

OWNER = {"HADOOP_USER_NAME": hadoop.SUPERUSER}
NUMBERS = itertools.count()
# Enough for several blocks.
MANY = 120_000


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    with hadoop.start(tmp_path_factory.mktemp("hdfs")) as cluster:
        yield cluster


class Folder:
    """Files are moved in and out by Hadoop's own client."""

    def __init__(self, hdfs, files):
        self.hdfs, self.path = hdfs, f"/logs-{next(NUMBERS)}"
        self.url = f"hdfs://{hdfs.authority}{self.path}"
        for name, content in files.items():
            Path("put", name).parent.mkdir(parents=True, exist_ok=True)
            Path("put", name).write_bytes(content)
        hdfs.dfs("-put", str(Path("put").resolve()), self.path)

    def contents(self):
        copy = Path(f"got-{next(NUMBERS)}").resolve()
        self.hdfs.dfs("-get", self.path, str(copy))
        return {str(path.relative_to(copy)): path.is_file() and path.read_bytes() for path in copy.rglob("*")}


def test_files_folders_and_globs(headrig, hdfs):
    files = {"dt=1/a.jsonl": events(0, MANY), "dt=2/b c.gz": gzip.compress(events(MANY, MANY + 5)), "dt=2/empty": b""}
    logs = Folder(hdfs, files | {"_SUCCESS": b"junk", "_temporary/d.jsonl": events()})
    assert_events(headrig, MANY, f"{logs.url}/dt=1/a.jsonl")
    assert_events(headrig, MANY + 5, logs.url)
    assert headrig.counts(f"{logs.url}/dt=*/*.gz", "_file") == {f"{logs.url}/dt=2/b c.gz": 5}
    for path in ("*.csv", "gone", "gone/*"):
        headrig.refused(["count", f"{logs.url}/{path}"], f"{logs.url}/{path}")


def test_hadoop_conf_dir_names_the_cluster(headrig, hdfs):
    logs = Folder(hdfs, {"e.jsonl": events()})
    settings = {
        "fs.defaultFS": "hdfs://main",
        "dfs.ha.namenodes.main": "down,up",
        "dfs.namenode.rpc-address.main.down": f"127.0.0.1:{free_port()}",
        "dfs.namenode.rpc-address.main.up": hdfs.authority,
    }
    properties = "".join(f"<property><name>{k}</name><value>{v}</value></property>" for k, v in settings.items())
    Path("core-site.xml").write_text(f"<configuration>{properties}</configuration>")
    env = OWNER | {"HADOOP_CONF_DIR": str(Path.cwd())}
    assert headrig.counts(f"hdfs://{logs.path}", "_file", env=env) == {f"hdfs://{logs.path}/e.jsonl": 100}
    headrig.refused(["count", f"hdfs://{logs.path}"], "HADOOP_CONF_DIR")
    headrig.refused(["count", logs.url, "-o", f"hdfs://{logs.path}/e.jsonl"], "e.jsonl", env=env)
    assert logs.contents() == {"e.jsonl": events()}


def test_output_is_whole_or_absent(headrig, hdfs):
    logs = Folder(hdfs, {"out.jsonl": b"earlier"})
    for target in ("out.jsonl", "parts/"):
        command = ["convert", "-", "-o", f"{logs.url}/{target}"]
        headrig.refused(command, stdin=events(0, MANY) + b"broken\n", env=OWNER)
        headrig.refused(command, "Permission denied", "kinit", stdin=events(), env={"HADOOP_USER_NAME": "guest"})
    assert logs.contents() == {"out.jsonl": b"earlier"}
    assert headrig.run("convert", "-", "-o", f"{logs.url}/out.jsonl", stdin=events(0, MANY), env=OWNER).returncode == 0
    assert {name: ids(content) for name, content in logs.contents().items()} == {"out.jsonl": list(range(MANY))}


def test_folder_of_parts(headrig, hdfs):
    logs = Folder(hdfs, {"other": b""})
    command = ["convert", "-", "-o", f"{logs.url}/out/"]
    assert headrig.run(*command, stdin=events(), env=OWNER).returncode == 0
    names = set(logs.contents())
    assert "out/_SUCCESS" in names and not any(".headrig" in name for name in names)
    assert_events(headrig, 100, f"{logs.url}/out")
    headrig.refused(command, "not an empty folder", stdin=events(), env=OWNER)


def test_name_node_that_is_not_there(headrig):
    address = f"hdfs://127.0.0.1:{free_port()}/logs"
    headrig.refused(["count", address], address, "cannot connect")
