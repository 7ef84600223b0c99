"""A loopback proxy that holds back each request, as a distant object store would."""

import os
import socket
import time
from contextlib import suppress
from threading import Thread
from typing import Self

from harness.processes import LOOPBACK

PIPE_BYTES = 1 << 16


class DelayProxy:
    """For requests without a body, which arrive in one piece. Replies pass at once."""

    def __init__(self, upstream_port: int, delay_seconds: float) -> None:
        self._upstream_port = upstream_port
        self._delay_seconds = delay_seconds

    def __enter__(self) -> Self:
        self._listener = socket.create_server((LOOPBACK, 0))
        self.endpoint = f"http://{LOOPBACK}:{self._listener.getsockname()[1]}"
        Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                Thread(target=self._serve, args=[self._listener.accept()[0]], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, socket.create_connection((LOOPBACK, self._upstream_port)) as upstream:
            for end in (client, upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = Thread(target=_splice, args=[upstream, client], daemon=True)
            replies.start()
            with suppress(OSError):
                while request := client.recv(PIPE_BYTES):
                    time.sleep(self._delay_seconds)
                    upstream.sendall(request)
            with suppress(OSError):
                upstream.shutdown(socket.SHUT_RDWR)
            replies.join()


def _splice(source: socket.socket, sink: socket.socket) -> None:
    """The bytes stay in the kernel, so the proxy takes little from the cores that it shares."""
    reader, writer = os.pipe()
    with suppress(OSError):
        while waiting := os.splice(source.fileno(), writer, PIPE_BYTES):
            while waiting:
                waiting -= os.splice(reader, sink.fileno(), waiting)
    os.close(reader)
    os.close(writer)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
