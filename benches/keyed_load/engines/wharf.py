"""Wharf: a real server, with files loaded by LOAD LABEL and everything else by Stream Load."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from customer_load.engines.wharf import LOAD_TIMEOUT_SECONDS
from customer_load.schema import COLUMN_DEFINITIONS, KEY
from harness.cache import cached
from harness.client import Client
from harness.stream_load import Reply, load_path, send_chunked
from harness.wharf_server import WharfServer
from keyed_load.engines import OneRowWriter
from keyed_load.one_row_loads import send_singly

LOAD_PATH = load_path("bench", "customer")


@contextmanager
def start(binary: Path | None, directory: Path, model: str = "UNIQUE") -> Iterator["Wharf"]:
    assert binary, "a binary is built whenever Wharf is among the engines"
    with (
        WharfServer(binary, directory, file_root=cached("bench")) as server,
        server.connect() as client,
    ):
        client.use_new_database("bench")
        client.query(f"CREATE TABLE customer ({COLUMN_DEFINITIONS}) {model} KEY ({KEY})")
        yield Wharf(server, client)


class Wharf:
    def __init__(self, server: WharfServer, client: Client) -> None:
        self.pid = server.pid
        self._port = server.backend_port
        self._client = client

    def insert(self, parquet_file: Path) -> None:
        self._load("customers", parquet_file)

    def upsert(self, parquet_file: Path) -> None:
        self._load("upserts", parquet_file)

    def undo_upsert(self) -> None:
        self._client.query("UNDO LOAD upserts")

    def one_row_writers(self) -> dict[str, OneRowWriter]:
        return {"Stream Load": self.upsert_singly}

    def upsert_singly(self, rows: pa.Table, clients: int, seconds: float) -> list[float]:
        return send_singly(self._port, LOAD_PATH, rows, clients, seconds)

    def stream_csv(self, chunks: Iterable[bytes]) -> Reply:
        headers = {"column_separator": "|", "timeout": str(LOAD_TIMEOUT_SECONDS)}
        return send_chunked(self._port, LOAD_PATH, headers, chunks)

    def compact(self) -> None:
        self._client.query("ALTER TABLE customer COMPACT")

    def query_row(self, sql: str) -> Sequence[object]:
        return self._client.query(sql)[0]

    def _load(self, label: str, parquet_file: Path) -> None:
        self._client.query(
            f"""LOAD LABEL {label} (
                DATA INFILE("file://{parquet_file}") INTO TABLE customer FORMAT AS "parquet")
            WITH BROKER"""
        )
        self._client.finish_load(label, LOAD_TIMEOUT_SECONDS)
