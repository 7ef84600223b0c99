"""An S3 server in memory, on loopback, that fails as it is told to. It checks no signature."""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from harness.processes import LOOPBACK

FAULTS = (
    "error before",
    "error after",
    "hang up before",
    "hang up after",
    "stall",
    "cut",
    "throttle",
)
NAMES_PER_PAGE = 2
STALL_SECONDS = 4

Answer = tuple[int, bytes, dict[str, str]]


class FaultyS3:
    def __init__(self) -> None:
        self.objects: dict[str, bytes] = {}
        self.uploads: dict[str, dict[int, bytes]] = {}
        self.fault: Callable[[str, str], str | None] = lambda operation, key: None
        """Is given the operation, such as `list` or `complete`, and the key."""
        self.faults: Counter[tuple[str, str]] = Counter()
        self._server = Server((LOOPBACK, 0), Handler)
        self._server.store = self
        self.properties = {
            "aws.s3.endpoint": f"http://{LOOPBACK}:{self._server.server_port}",
            "aws.s3.access_key": "any key",
            "aws.s3.secret_key": "any secret",
        }

    def __enter__(self) -> Self:
        Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class Server(ThreadingHTTPServer):
    store: FaultyS3
    request_queue_size = 128


def _tag(data: bytes) -> str:
    return f'"{hashlib.md5(data).hexdigest()}"'


def _error(status: int, code: str) -> Answer:
    return status, f"<Error><Code>{code}</Code></Error>".encode(), {}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server

    def log_message(self, format: str, *arguments: object) -> None:
        pass

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def answer(self) -> None:
        url, store = urlsplit(self.path), self.server.store
        self.query = dict(parse_qsl(url.query, keep_blank_values=True))
        self.key = unquote(url.path).lstrip("/").partition("/")[2]
        length = int(self.headers.get("Content-Length", 0))
        self.body = self.rfile.read(length)
        operation = self.operation()
        fault = store.fault(operation, self.key) or ""
        store.faults[operation, fault] += 1
        if fault == "stall":
            time.sleep(STALL_SECONDS)
        lands = fault in ("", "error after", "hang up after", "cut") and len(self.body) == length
        status, body, headers = getattr(self, operation)() if lands else _error(503, "SlowDown")
        if fault.startswith("error"):
            status, body, headers = _error(500, "InternalError")
        self.close_connection = fault.startswith(("hang up", "stall", "cut"))
        if not fault.startswith(("hang up", "stall")):
            self.send_response(status)
            for name, value in {"Content-Length": str(len(body)), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def operation(self) -> str:
        if "uploadId" in self.query:
            return {"PUT": "part", "POST": "complete", "DELETE": "abort"}[self.command]
        if self.command == "POST":
            return "begin" if "uploads" in self.query else "delete"
        return "page" if "list-type" in self.query else self.command.lower().replace("head", "get")

    def get(self) -> Answer:
        if (data := self.server.store.objects.get(self.key)) is None:
            return _error(404, "NoSuchKey")
        headers = {"ETag": _tag(data), "Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"}
        if self.headers.get("If-Match", headers["ETag"]) != headers["ETag"]:
            return _error(412, "PreconditionFailed")
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            return 200, data, headers
        start, end = int(wanted[1]), min(int(wanted[2]) + 1, len(data))
        return (
            206,
            data[start:end],
            headers | {"Content-Range": f"bytes {start}-{end - 1}/{len(data)}"},
        )

    def page(self) -> Answer:
        objects, prefix = dict(self.server.store.objects), self.query.get("prefix", "")
        shown = re.compile(re.escape(prefix) + ("[^/]*/?" if "delimiter" in self.query else ".*"))
        names = sorted({found[0] for found in map(shown.match, objects) if found})
        names = [name for name in names if name > self.query.get("continuation-token", "")]
        xml = "".join(
            f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>"
            if name.endswith("/")
            else f"<Contents><Key>{name}</Key><Size>{len(objects[name])}</Size>"
            f"<ETag>{_tag(objects[name])}</ETag>"
            "<LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            for name in names[:NAMES_PER_PAGE]
        )
        if names[NAMES_PER_PAGE:]:
            xml += f"<NextContinuationToken>{names[NAMES_PER_PAGE - 1]}</NextContinuationToken>"
        return 200, f"<ListBucketResult>{xml}</ListBucketResult>".encode(), {}

    def put(self) -> Answer:
        self.server.store.objects[self.key] = self.body
        return 200, b"", {"ETag": _tag(self.body)}

    def delete(self) -> Answer:
        keys = re.findall("<Key>(.*?)</Key>", self.body.decode()) or [self.key]
        for key in keys:
            self.server.store.objects.pop(key, None)
        deleted = "".join(f"<Deleted><Key>{key}</Key></Deleted>" for key in keys)
        return 200, f"<DeleteResult>{deleted}</DeleteResult>".encode(), {}

    def begin(self) -> Answer:
        upload = str(time.monotonic_ns())
        self.server.store.uploads[upload] = {}
        return 200, f"<Result><UploadId>{upload}</UploadId></Result>".encode(), {}

    def part(self) -> Answer:
        if (parts := self.server.store.uploads.get(self.query["uploadId"])) is None:
            return _error(404, "NoSuchUpload")
        parts[int(self.query["partNumber"])] = self.body
        return 200, b"", {"ETag": _tag(self.body)}

    def complete(self) -> Answer:
        if (parts := self.server.store.uploads.pop(self.query["uploadId"], None)) is None:
            return _error(404, "NoSuchUpload")
        data = self.server.store.objects[self.key] = b"".join(parts[n] for n in sorted(parts))
        return 200, f"<Result><ETag>{_tag(data)}</ETag></Result>".encode(), {}

    def abort(self) -> Answer:
        self.server.store.uploads.pop(self.query["uploadId"], None)
        return 204, b"", {}
