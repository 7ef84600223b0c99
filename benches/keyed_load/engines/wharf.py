"""Wharf: a real server, with files loaded by LOAD LABEL and everything else by Stream Load."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from data_sets.customers import CUSTOMER, KEY
from harness.cache import cached
from harness.cli import DATABASE, run_script
from harness.client import Client, Row
from harness.stream_load import Reply, load_path, send_chunked
from harness.wharf_server import WharfServer
from keyed_load.engines import OneRowWriter
from keyed_load.one_row_loads import send_singly
from loads.engines.wharf import LOAD_TIMEOUT_SECONDS

LOAD_PATH = load_path(DATABASE, "customer")


@contextmanager
def start(binary: Path | None, directory: Path, model: str = "UNIQUE") -> Iterator["Wharf"]:
    assert binary, "a binary is built whenever Wharf is among the engines"
    with (
        WharfServer(binary, directory, file_root=cached("bench")) as server,
        server.connect() as client,
    ):
        client.use_new_database(DATABASE)
        client.query(f"CREATE TABLE customer ({CUSTOMER.definitions}) {model} KEY ({KEY})")
        yield Wharf(server, client)


class Wharf:
    def __init__(self, server: WharfServer, client: Client) -> None:
        self.pid = server.pid
        self._server = server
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

    def look_up(self, query: str, rows: Sequence[Row]) -> float:
        """PyMySQL would take longer over a reply than the server does."""
        script = "".join(f"{query.format(row[0])};\n" for row in rows)
        lines = ("\t".join("NULL" if it is None else str(it) for it in row) for row in rows)
        expected = sorted(line.encode() for line in lines)
        return run_script(self._server, script, expected, self._server.log_path.parent).seconds

    def query(self, sql: str) -> list[Row]:
        return self._client.query(sql)

    def query_row(self, sql: str) -> Sequence[object]:
        return self._client.query(sql)[0]

    def _load(self, label: str, parquet_file: Path) -> None:
        self._client.query(
            f"""LOAD LABEL {label} (
                DATA INFILE("file://{parquet_file}") INTO TABLE customer FORMAT AS "parquet")
            WITH BROKER"""
        )
        self._client.finish_load(label, LOAD_TIMEOUT_SECONDS)
