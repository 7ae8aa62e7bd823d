"""Reading and writing S3, on a server that checks signatures."""

import gzip
import io
import itertools
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from servers import s3 as minio
from servers.logs import assert_events, events, ids, index
from servers.web import cutting, serve

NO_KEYS = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
NUMBERS = itertools.count()
# More than one piece of a multipart upload.
MANY = 400_000


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with minio.start(tmp_path_factory.mktemp("minio")) as server:
        yield server


class Bucket:
    def __init__(self, client):
        self.client, self.name = client, f"logs-{next(NUMBERS)}"
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, files):
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda key: self.client.put_object(Bucket=self.name, Key=key, Body=files[key]), files))

    def contents(self):
        assert not self.client.list_multipart_uploads(Bucket=self.name).get("Uploads")
        keys = [item["Key"] for item in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]
        return {key: self.client.get_object(Bucket=self.name, Key=key)["Body"].read() for key in keys}


@pytest.fixture
def bucket(s3):
    return Bucket(s3.client)


def test_keys_folders_and_globs(headrig, s3, bucket):
    odd = "d/dt=2/b ü+%20#.jsonl"
    bucket.put({"d/dt=1/a.jsonl": events(0, 1), odd: events(1, 3), "d/c.gz": gzip.compress(events(3, 7))})
    bucket.put({"d/": b"", "d/_SUCCESS": b"junk", "d/.tmp/e.jsonl": events(), "d2.jsonl": events(7, 15)})
    for path, keys in {
        odd: {odd},
        "d": {"d/dt=1/a.jsonl", odd, "d/c.gz"},
        "d/dt=1/": {"d/dt=1/a.jsonl"},
        "d/dt=?/*.jsonl": {"d/dt=1/a.jsonl", odd},
        "*.jsonl": {"d2.jsonl"},
        "**/*.gz": {"d/c.gz"},
    }.items():
        found = headrig.counts(f"{bucket.url}/{path}", "_file", env=s3.env())
        assert set(found) == {f"{bucket.url}/{key}" for key in keys}
    for scheme in ("s3a", "s3n"):
        assert_events(headrig, 15, f"{scheme}://{bucket.name}", env=s3.env())
    for path in ("d/*.csv", "e"):
        headrig.refused(["count", f"{bucket.url}/{path}"], f"{bucket.url}/{path}", env=s3.env())
    headrig.refused(["count", "s3://no-such-bucket/e"], "NoSuchBucket", env=s3.env())


def test_listing_of_more_than_one_page(headrig, s3, bucket):
    bucket.put({f"d/{n:04}.jsonl": events(n, n + 1) for n in range(1010)})
    assert_events(headrig, 1010, f"{bucket.url}/d/*.jsonl", env=s3.env())


def test_index_and_archive(headrig, s3, bucket):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("other.jsonl", events(0, 50_000))
        archive.writestr("b.jsonl", events(50, 50_000))
    bucket.put({"a.jsonl": events(0, 50), "d/b.zip": packed.getvalue(), "d/all": index("../a.jsonl", "b.zip::b.jsonl")})
    assert_events(headrig, 50_000, f"{bucket.url}/d/all", "--index", "name", env=s3.env())


def test_wrong_credentials_are_named_and_not_shown(headrig, s3, bucket):
    bucket.put({"e.jsonl": events()})
    env = s3.env(AWS_SECRET_ACCESS_KEY="hunter2")
    message = headrig.refused(["count", f"{bucket.url}/e.jsonl"], "e.jsonl", "SignatureDoesNotMatch", env=env)
    message += headrig.refused(["count", f"s3n://{minio.KEY_ID}:hun/ter2@{bucket.name}/e"], bucket.name, env=env)
    assert "ter2" not in message and minio.KEY_ID not in message


def test_public_bucket_needs_no_credentials(headrig, s3, bucket):
    bucket.put({"e.jsonl": events()})
    headrig.refused(["count", f"{bucket.url}/e.jsonl"], "403", "AWS_ACCESS_KEY_ID", env=s3.env(**NO_KEYS))
    rule = {"Effect": "Allow", "Principal": "*", "Action": "s3:GetObject", "Resource": f"arn:aws:s3:::{bucket.name}/*"}
    s3.client.put_bucket_policy(Bucket=bucket.name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [rule]}))
    assert_events(headrig, 100, f"{bucket.url}/e.jsonl", env=s3.env(**NO_KEYS))


def test_profiles(headrig, s3, bucket):
    bucket.put({"e.jsonl": events()})
    Path(".aws").mkdir()
    Path(".aws/config").write_text(f"[profile work]\nendpoint_url = {s3.endpoint}\n[profile sso]\nsso_session = a\n")
    Path(".aws/credentials").write_text(
        "[default]\naws_access_key_id = wrong\naws_secret_access_key = wrong\n"
        f"[work]\naws_access_key_id = {minio.KEY_ID}\naws_secret_access_key = {minio.SECRET}\n"
    )
    env = minio.FENCE | {"HOME": str(Path.cwd())}
    assert_events(headrig, 100, bucket.url, env=env | {"AWS_PROFILE": "work"})
    assert_events(headrig, 100, bucket.url, env=env | s3.env())
    headrig.refused(["count", bucket.url], "InvalidAccessKeyId", env=env | s3.env(**NO_KEYS))
    headrig.refused(["count", bucket.url], "wrok", env=env | {"AWS_PROFILE": "wrok"})
    headrig.refused(["count", bucket.url], "export-credentials", env=env | {"AWS_PROFILE": "sso"})


def test_instance_role_is_used_only_when_asked_for(headrig, s3, bucket):
    bucket.put({"e.jsonl": events()})
    keys = {"AccessKeyId": minio.KEY_ID, "SecretAccessKey": minio.SECRET, "Token": ""}
    role = json.dumps(keys | {"Expiration": "2999-01-01T00:00:00Z"}).encode()
    asked = []

    def stand_in(request):
        asked.append(request.path)
        request.send_file(role if request.path.endswith("/reader") else b"reader")

    with serve(stand_in, put=stand_in) as url:
        env = s3.env(**NO_KEYS, AWS_EC2_METADATA_SERVICE_ENDPOINT=url)
        headrig.refused(["count", bucket.url], "HEADRIG_AWS_INSTANCE_ROLE", env=env)
        assert not asked
        assert_events(headrig, 100, bucket.url, env=env | {"HEADRIG_AWS_INSTANCE_ROLE": "1"})


@pytest.mark.parametrize("seed", range(4))
def test_cut_connections_never_change_the_answer(headrig, s3, bucket, seed):
    bucket.put({"a.jsonl": events(0, 60_000), "b.gz": gzip.compress(events(60_000, 100_000))})
    with cutting(s3.endpoint, seed, 300_000) as (relay, cuts):
        assert_events(headrig, 100_000, bucket.url, env=s3.env(AWS_ENDPOINT_URL=relay))
    assert cuts


def test_key_that_is_replaced_after_listing(headrig, s3, bucket):
    bucket.put({"e.jsonl": events()})

    def replace_and_answer(request):
        bucket.put({"e.jsonl": events().replace(b'"a"', b'"z"')})
        request.send_file(events())

    # Inputs are listed in turn before any is read, and listing one that is named as an archive fetches it.
    with serve(replace_and_answer) as url:
        headrig.refused(["count", f"{bucket.url}/e.jsonl", f"{url}/plain.zip"], "e.jsonl", "changed", env=s3.env())


@pytest.mark.parametrize("lines", [100, MANY])
def test_output_is_whole_or_absent(headrig, s3, bucket, lines):
    bucket.put({"out.jsonl": b"earlier"})
    Path("good.jsonl").write_bytes(events(0, lines))
    Path("bad.jsonl").write_bytes(events(0, lines) + b"broken\n")
    for target in ("out.jsonl", "parts/"):
        headrig.refused(["convert", "bad.jsonl", "-o", f"{bucket.url}/{target}"], "bad.jsonl", env=s3.env())
    assert bucket.contents() == {"out.jsonl": b"earlier"}
    assert headrig.run("convert", "good.jsonl", "-o", f"{bucket.url}/out.jsonl", env=s3.env()).returncode == 0
    assert ids(bucket.contents()["out.jsonl"]) == list(range(lines))


def test_upload_over_cut_connections(headrig, s3, bucket):
    Path("e.jsonl").write_bytes(events(0, MANY))
    with cutting(s3.endpoint, 1, 20 << 20) as (relay, cuts):
        done = headrig.run("convert", "e.jsonl", "-o", f"{bucket.url}/out.jsonl", env=s3.env(AWS_ENDPOINT_URL=relay))
    assert done.returncode == 0 and cuts, done.stderr
    assert ids(s3.client.get_object(Bucket=bucket.name, Key="out.jsonl")["Body"].read()) == list(range(MANY))


def test_folder_of_parts(headrig, s3, bucket):
    command = ["convert", "-", "-o", f"{bucket.url}/out/"]
    assert headrig.run(*command, stdin=events(), env=s3.env()).returncode == 0
    assert bucket.contents()["out/_SUCCESS"] == b""
    assert_events(headrig, 100, f"{bucket.url}/out", env=s3.env())
    headrig.refused(command, "not an empty folder", stdin=events(), env=s3.env())


def test_output_never_replaces_an_input(headrig, s3, bucket):
    bucket.put({"e.jsonl": events()})
    headrig.refused(["count", bucket.url, "-o", f"s3a://{bucket.name}/e.jsonl"], "e.jsonl", env=s3.env())
    assert bucket.contents() == {"e.jsonl": events()}
