"""No one gets in without the key, and nothing listens beyond loopback unless told to."""

import base64
import contextlib
import os
import socket
import ssl
import stat
from pathlib import Path

import pytest
from servers.cluster import connect, wait_until
from servers.tools import unavailable
from support.files import write

from .runs import failed

# How a client opens HTTP/2: a fixed text and an empty SETTINGS frame. A server answers with its own settings.
PREFACE, SETTINGS = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0", b"\4"


@pytest.fixture
def other_key(headrig) -> str:
    headrig.ok("cluster", "keygen", "other.key")
    return "other.key"


def test_keygen_writes_one_private_file_and_replaces_none(headrig, cluster):
    headrig.ok("cluster", "keygen", "team.key")
    key = Path("team.key").read_text()
    assert (os.listdir(), stat.S_IMODE(os.stat("team.key").st_mode)) == (["team.key"], 0o600)
    assert "BEGIN CERTIFICATE" in key and "PRIVATE KEY" in key and key != cluster.key.read_text()
    headrig.refused(["cluster", "keygen", "team.key"], "team.key")
    assert Path("team.key").read_text() == key


def is_let_in(address: str, tls: ssl.SSLContext | None) -> bool:
    with contextlib.ExitStack() as stack:
        connection = stack.enter_context(connect(address))
        try:
            if tls:
                connection = stack.enter_context(tls.wrap_socket(connection, server_hostname="headrig"))
            connection.sendall(PREFACE)
            return stack.enter_context(connection.makefile("rb")).read(9)[3:4] == SETTINGS
        except ssl.SSLError, ConnectionError:
            return False


def in_version(key: object, version: int) -> Path:
    """A copy in that version of PKCS #8. OpenSSL reads only the first, which lacks the public key."""
    certificate, secret = Path(key).read_text().split("-----BEGIN PRIVATE KEY-----")
    secret = base64.b64decode(secret.partition("-----")[0])[16:48]
    public = ssl.PEM_cert_to_DER_cert(certificate).partition(bytes.fromhex("2b6570032100"))[2][:32]
    head, tail = ("302e020100", b"") if version == 1 else ("3051020101", b"\x81\x21\0" + public)
    text = base64.b64encode(bytes.fromhex(head + "300506032b657004220420") + secret + tail).decode()
    copy = Path(f"{key}.{version}.pem")
    copy.write_text(f"{certificate}-----BEGIN PRIVATE KEY-----\n{text}\n-----END PRIVATE KEY-----\n")
    return copy


@pytest.mark.parametrize("version", [1, 2])
def test_a_key_is_read_in_either_version(headrig, cluster, version):
    options = ["--cluster", cluster.scheduler.address, "--key", in_version(cluster.key, version)]
    assert headrig.rows("count", os.path.abspath(write("e.csv", "k\na\nb\n")), *options) == [{"count": 2}]


def client(key: object = None) -> ssl.SSLContext:
    """One that believes any server, so that a refusal is the server's."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    tls.set_alpn_protocols(["h2"])
    if key:
        tls.load_cert_chain(in_version(key, 1))
    return tls


@pytest.mark.parametrize("role", ["scheduler", "worker"])
def test_a_port_lets_in_the_key_alone(cluster, other_key, role):
    address = (cluster.scheduler if role == "scheduler" else cluster.workers[0]).address
    callers = {"plain text": None, "no key": client(), "other key": client(other_key), "key": client(cluster.key)}
    assert [name for name, tls in callers.items() if is_let_in(address, tls)] == ["key"]


def listening(node) -> list[str]:
    """Every TCP address at which a process listens. One of IPv6 stays in the kernel's notation."""
    process = Path(f"/proc/{node.process.pid}")
    if not process.is_dir():
        unavailable("there is no /proc to find a process's ports in")
    # Unlike `readlink`, this bears with a connection that has just closed.
    owned = {Path(os.path.realpath(each)).name for each in (process / "fd").iterdir()}
    rows = [row.split() for table in process.glob("net/tcp*") for row in table.read_text().splitlines()[1:]]
    found = [row[1].split(":") for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in owned]
    return [f"{'127.0.0.1' if host == '0100007F' else host}:{int(port, 16)}" for host, port in found]


def test_each_process_has_one_port_and_that_on_loopback(cluster):
    for node in (cluster.scheduler, *cluster.workers):
        assert listening(node) == [node.address]
        assert node.address.startswith("127.0.0.1:")


def test_a_scheduler_listens_on_loopback_by_default(new_cluster):
    scheduler = new_cluster(listen=None).scheduler
    # If the port is taken, the refusal names it just as well.
    wait_until(lambda: "127.0.0.1:50050" in scheduler.said(), scheduler.said)
    if "listening on" in scheduler.said():
        assert listening(scheduler) == ["127.0.0.1:50050"]


def test_a_port_that_is_taken(headrig, cluster):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        failed(headrig.run("cluster", "scheduler", "--key", cluster.key, "--listen", address, timeout=40), address)


def test_a_client_with_another_key(headrig, cluster, logs, other_key):
    failed(headrig.run("count", logs, "--cluster", cluster.scheduler.address, "--key", other_key, timeout=40), "key")


def test_a_worker_with_another_key(headrig, cluster, other_key):
    args = ["cluster", "worker", "--scheduler", cluster.scheduler.address, "--key", other_key, "--temp-dir", "."]
    failed(headrig.run(*args, timeout=40), "key")
    assert len(cluster.scheduler.wait_for("worker .* joined.*")) == 2
    assert os.listdir() == [other_key]


def test_a_key_that_is_missing_or_is_none(headrig, cluster, logs):
    args = ["count", logs, "--cluster", cluster.scheduler.address]
    headrig.refused(args, "--key")
    headrig.refused([*args, "--key", "absent.key"], "absent.key")
    headrig.refused([*args, "--key", write("notes.txt", "no key")], "notes.txt")
    headrig.refused(["cluster", "scheduler", "--listen", "127.0.0.1:0"], "--key", timeout=40)
    headrig.refused(["cluster", "worker", "--scheduler", cluster.scheduler.address], "--key", timeout=40)
