"""A loopback file server that makes every request wait, as a distant one does."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DELAY = 0.05


class Server(ThreadingHTTPServer):
    request_queue_size = 256
    sent: list[int]  # the bytes that each reply has delivered

    def handle_error(self, *_: object) -> None:
        """Clients may hang up at any time."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server

    def start_reply(self) -> tuple[int, int]:
        """Sends the headers; returns the offset and length of the body."""
        time.sleep(DELAY)
        size = os.path.getsize(self.path[1:])
        first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        start, end = int(first), min(int(last or size) + 1, size)
        self.send_response(206 if "Range" in self.headers else 200)
        if "Range" in self.headers:
            self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}")
        for name, value in {"Content-Length": end - start, "Accept-Ranges": "bytes", "ETag": f'"{size}"'}.items():
            self.send_header(name, str(value))
        self.end_headers()
        return start, end - start

    def do_HEAD(self) -> None:
        self.start_reply()

    def do_GET(self) -> None:
        start, length = self.start_reply()
        with open(self.path[1:], "rb") as file:
            try:
                self.connection.sendfile(file, start, length)
            finally:
                self.server.sent.append(max(file.tell() - start, 0))

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(port: int) -> Iterator[list[int]]:
    """Serves the current folder. Yields a growing list of the bytes that each reply has delivered."""
    with Server(("127.0.0.1", port), Handler) as server:
        server.sent = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.sent
        finally:
            server.shutdown()
