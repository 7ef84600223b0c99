"""Stream Load straight to the backend port, as root without a password."""

import base64
import json
from collections.abc import Iterable, Mapping
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from harness.client import REPLY_TIMEOUT_SECONDS
from harness.processes import LOOPBACK

AUTHORIZATION = f"Basic {base64.b64encode(b'root:').decode()}"

Reply = dict[str, Any]


def load_path(database: str, table: str) -> str:
    return f"/api/{database}/{table}/_stream_load"


def send_chunked(
    port: int, path: str, headers: Mapping[str, str], chunks: Iterable[bytes]
) -> Reply:
    with closing(HTTPConnection(LOOPBACK, port, timeout=REPLY_TIMEOUT_SECONDS)) as connection:
        connection.request("PUT", path, iter(chunks), {"Authorization": AUTHORIZATION, **headers})
        reply: Reply = json.load(connection.getresponse())
        return reply


def send_file(port: int, path: str, headers: Mapping[str, str], body: Path) -> Reply:
    """The kernel sends the file, so the client takes little from the cores that it shares."""
    length = {"Authorization": AUTHORIZATION, "Content-Length": str(body.stat().st_size)}
    with (
        closing(HTTPConnection(LOOPBACK, port, timeout=REPLY_TIMEOUT_SECONDS)) as connection,
        body.open("rb") as file,
    ):
        connection.request("PUT", path, headers={**length, **headers})
        connection.sock.sendfile(file)
        reply: Reply = json.load(connection.getresponse())
        return reply


def require_loaded(reply: Reply, rows: int) -> None:
    if (reply.get("Status"), reply.get("NumberLoadedRows")) != ("Success", rows):
        raise RuntimeError(f"a Stream Load of {rows:,} rows was answered with {reply}")
