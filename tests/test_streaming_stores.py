"""Streaming jobs that read, ship and write in S3 and HDFS."""

import gzip
from pathlib import Path

import pytest
from servers import hdfs, s3
from streaming.case import contents
from streaming.cases import zipped

LINES = "".join(f"{number:05}\t\n" for number in range(20_000))
NAME_FILES = """sh -c 'cat; echo $map_input_file'"""


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with s3.start(tmp_path_factory.mktemp("minio")) as server:
        server.client.create_bucket(Bucket="jobs")
        for key, content in {
            "in/a.txt": LINES.encode(),
            "in/b.gz": gzip.compress(b"packed\n"),
            "in/_SUCCESS": b"unread",
            "nothing/_SUCCESS": b"",
            "code/r.sh": b"uniq | cat - d/word lib/deep/word",
            "code/lib/deep/word": b"folder\n",
            "code/x.zip": zipped("word", b"archive\n"),
        }.items():
            server.client.put_object(Bucket="jobs", Key=key, Body=content)
        yield server


def test_s3(headrig, server):
    job = ["-D", "mapred.map.tasks=3", "-files", "s3://jobs/code/r.sh,s3://jobs/code/lib"]
    job += ["-archives", "s3://jobs/code/x.zip#d", "-input", "s3://jobs/in/,s3://jobs/nothing"]
    job += ["-output", "s3://jobs/out", "-mapper", NAME_FILES, "-reducer", "r.sh"]
    headrig.ok("streaming", *job, env=server.env())
    words = ["packed", "s3://jobs/in/a.txt", "s3://jobs/in/b.gz", "archive", "folder"]
    part = server.client.get_object(Bucket="jobs", Key="out/part-00000")["Body"].read().decode()
    assert part == LINES + "".join(f"{word}\t\n" for word in words)
    assert headrig.run("streaming", *job, env=server.env()).returncode == 5


@pytest.mark.parametrize(("path", "status"), [("absent/", 5), ("absent", 5), ("code", 5), ("in", 1)])
def test_a_failed_job_leaves_nothing_in_s3(headrig, server, path, status):
    job = ["-input", f"s3://jobs/{path}", "-output", "s3://jobs/no", "-mapper", "grep 1", "-reducer", "NONE"]
    assert headrig.run("streaming", *job, "--threads", "1", env=server.env()).returncode == status
    assert "Contents" not in server.client.list_objects_v2(Bucket="jobs", Prefix="no/")
    assert not server.client.list_multipart_uploads(Bucket="jobs").get("Uploads")


def test_hdfs_as_the_default_file_system(headrig, tmp_path_factory):
    Path("a.txt").write_text(LINES)
    with hdfs.start(tmp_path_factory.mktemp("hdfs")) as cluster:
        root, home = f"hdfs://{cluster.authority}", f"/user/{hdfs.SUPERUSER}"
        cluster.dfs("-mkdir", "-p", f"{home}/in")
        cluster.dfs("-put", str(Path("a.txt").resolve()), f"{home}/in")
        job = ["-fs", root, "-D", "mapred.map.tasks=3", "-input", "in", "-output", "hdfs:///days/1"]
        job += ["-mapper", NAME_FILES, "-reducer", "uniq"]
        headrig.ok("streaming", *job, env={"HADOOP_USER_NAME": hdfs.SUPERUSER})
        cluster.dfs("-get", "/days/1", str(Path("got").resolve()))
    assert contents(Path("got")) == {"_SUCCESS": "", "part-00000": f"{LINES}{root}{home}/in/a.txt\t\n"}
