"""One-row Stream Loads over keep-alive connections, each with one request in flight.

The client shares its cores with the server, so it is one thread on raw sockets, builds
its requests beforehand and reads the replies as JSON only when the clock has stopped.
"""

import io
import json
import re
import selectors
import socket
import time
import uuid
from collections.abc import Sequence
from contextlib import ExitStack

import pyarrow as pa

from data_sets.files import write_csv
from harness.client import REPLY_TIMEOUT_SECONDS
from harness.processes import LOOPBACK
from harness.stream_load import AUTHORIZATION, require_loaded

CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)


def send_singly(port: int, path: str, rows: pa.Table, clients: int, seconds: float) -> list[float]:
    """Returns when each load was acknowledged. A load that is refused is an error."""
    times, replies = _exchange(port, _requests(port, path, rows), clients, seconds)
    for reply in replies:
        require_loaded(json.loads(reply), rows=1)
    return times


def _requests(port: int, path: str, rows: pa.Table) -> list[bytes]:
    text = io.BytesIO()
    write_csv(rows, text)
    # Random labels, as connectors send, cost the label index more than ascending ones.
    return [
        (
            f"PUT {path} HTTP/1.1\r\nHost: {LOOPBACK}:{port}\r\nAuthorization: {AUTHORIZATION}\r\n"
            f"label: {uuid.uuid4()}\r\ncolumn_separator: |\r\nContent-Length: {len(line)}\r\n\r\n"
        ).encode()
        + line
        for line in text.getvalue().splitlines(keepends=True)
    ]


def _exchange(
    port: int, requests: Sequence[bytes], clients: int, seconds: float
) -> tuple[list[float], list[bytes]]:
    times: list[float] = []
    replies: list[bytes] = []
    unsent = iter(requests)
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        connections = [stack.enter_context(_connect(port)) for _ in range(clients)]
        started = time.perf_counter()
        for connection, first in zip(connections, unsent, strict=False):
            selector.register(connection, selectors.EVENT_READ, (connection, bytearray()))
            connection.sendall(first)

        while selector.get_map():
            ready = selector.select(REPLY_TIMEOUT_SECONDS)
            if not ready:
                raise TimeoutError(f"no load was answered in {REPLY_TIMEOUT_SECONDS} s")
            for key, _ in ready:
                connection, received = key.data
                if (reply := _receive(connection, received)) is None:
                    continue
                elapsed = time.perf_counter() - started
                times.append(elapsed)
                replies.append(reply)
                if elapsed < seconds and (request := next(unsent, None)):
                    connection.sendall(request)
                else:
                    selector.unregister(connection)
    return times, replies


def _connect(port: int) -> socket.socket:
    connection = socket.create_connection((LOOPBACK, port))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _receive(connection: socket.socket, received: bytearray) -> bytes | None:
    """Adds to `received`, and takes the reply's body from it once that is whole."""
    data = connection.recv(65536)
    if not data:
        raise ConnectionError("the server closed a keep-alive connection")
    received += data
    head, blank_line, body = received.partition(b"\r\n\r\n")
    if not blank_line:
        return None
    length = CONTENT_LENGTH.search(head)
    if not length:
        raise RuntimeError(f"a reply has no Content-Length: {head.decode()}")
    if len(body) < int(length[1]):
        return None
    received.clear()
    return bytes(body)
