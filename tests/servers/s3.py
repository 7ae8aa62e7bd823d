"""MinIO, which checks signatures and regions, with boto3 as an independent client."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .tools import free_port, installed, program, unavailable

KEY_ID = "headrig-test-key"
SECRET = "headrig/test+secret"
# Not the default, so that a client has to find it out.
REGION = "eu-north-1"
# Whatever is not meant for loopback goes to a closed port there, so that not even a fault can reach a cloud.
FENCE = {"HTTP_PROXY": "http://127.0.0.1:1", "HTTPS_PROXY": "http://127.0.0.1:1", "NO_PROXY": "127.0.0.1"}


@dataclass
class S3:
    endpoint: str
    client: Any

    def env(self, **changes: str) -> dict[str, str]:
        """Settings for headrig. An empty value is no setting."""
        keys = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET}
        return FENCE | keys | {"AWS_ENDPOINT_URL": self.endpoint} | changes


def _minio() -> str:
    def install(folder: Path) -> list[str]:
        channel = ["--override-channels", "-c", "conda-forge"]
        return [program("micromamba"), "create", "-y", "-q", "-p", str(folder), *channel, "minio-server"]

    return shutil.which("minio") or str(installed("minio", install) / "bin" / "minio")


@contextlib.contextmanager
def start(folder: Path) -> Iterator[S3]:
    try:
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError, ClientError
    except ImportError:
        unavailable("boto3 is not installed")
    address = f"127.0.0.1:{free_port()}"
    env = FENCE | {"MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET, "MINIO_SITE_REGION": REGION}
    env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "HOME": str(folder), "PATH": os.environ["PATH"]}
    client = boto3.Session(KEY_ID, SECRET, region_name=REGION).client(
        "s3", endpoint_url=f"http://{address}", config=Config(proxies={}, retries={"max_attempts": 0})
    )
    # After an empty upload with this header, MinIO leaves the connection hanging for 30 s.
    client.meta.events.register("before-sign.s3", lambda request, **_: request.headers.__delitem__("Expect"))
    command = [_minio(), "server", "--quiet", "--address", address, str(folder / "data")]
    log = folder / "log"
    with log.open("w") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as server:
        try:
            deadline = time.monotonic() + 120
            while True:
                with contextlib.suppress(BotoCoreError, ClientError):
                    client.list_buckets()
                    break
                assert server.poll() is None and time.monotonic() < deadline, f"MinIO did not start: {log.read_text()}"
                time.sleep(0.1)
            yield S3(f"http://{address}", client)
        finally:
            server.kill()
