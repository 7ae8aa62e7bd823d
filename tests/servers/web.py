"""An HTTP server that knows GET alone, and a relay that cuts connections."""

import contextlib
import random
import socket
import socketserver
import ssl
import struct
import threading
import zlib
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class Request(BaseHTTPRequestHandler):
    def reply(self, body: bytes = b"", status: int = 200, **headers: object) -> None:
        """Sends just these headers. Without a length, the body ends where the connection does."""
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def send_file(self, content: bytes, ranges: bool = True, tag: bool = True, limit: int | None = None) -> None:
        """Answers as a file server does, but stops after `limit` bytes."""
        wanted = self.headers.get("Range") if ranges else None
        start = int(wanted.removeprefix("bytes=").removesuffix("-")) if wanted else 0
        headers: dict[str, object] = {"Content_Length": len(content) - start}
        if wanted:
            headers["Content_Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        if tag:
            headers["ETag"] = f'"{zlib.crc32(content)}"'
        self.reply(content[start:][:limit], 206 if wanted else 200, **headers)

    def log_message(self, *_: object) -> None:
        pass


Answer = Callable[[Request], None]


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_: object) -> None:
        """Clients may hang up at any time."""


@contextlib.contextmanager
def _running(server: socketserver.TCPServer, scheme: str = "http") -> Iterator[str]:
    with server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"{scheme}://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def serve(
    get: Answer, put: Answer | None = None, tls: ssl.SSLContext | None = None
) -> contextlib.AbstractContextManager:
    """Yields the server's address."""
    handlers = {"do_GET": get} | ({"do_PUT": put} if put else {})
    server = _Server(("127.0.0.1", 0), type("Handler", (Request,), handlers))
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    return _running(server, "https" if tls else "http")


@contextlib.contextmanager
def cutting(address: str, seed: int, most: int) -> Iterator[tuple[str, list[int]]]:
    """Relays to `address`, and ends each connection after a random number of bytes up to `most`, either way counted.

    Yields the relay's address, and a growing list of the points at which it has cut.
    """
    target = urlsplit(address)
    chance = random.Random(seed)
    cuts: list[int] = []

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            # One cut in four falls within the heads of the first request and its reply.
            self.left = self.point = chance.randrange(most if chance.random() < 0.75 else 900)
            if chance.random() < 0.5:
                self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            with socket.create_connection((target.hostname, target.port)) as upstream:
                threading.Thread(target=self.pump, args=(self.request, upstream), daemon=True).start()
                self.pump(upstream, self.request)

        def pump(self, source: socket.socket, sink: socket.socket) -> None:
            with contextlib.suppress(OSError):
                while self.left >= 0 and (data := source.recv(1 << 16)):
                    allowed, self.left = max(self.left, 0), self.left - len(data)
                    if self.left < 0:
                        cuts.append(self.point)
                    sink.sendall(data[:allowed])
            with contextlib.suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)

    with _running(_Server(("127.0.0.1", 0), Relay)) as relay:
        yield relay, cuts
