"""Wharf: a real server, driven over the MySQL protocol."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from customer_load.engines import Engine, Trial
from customer_load.schema import WHARF_CREATE_TABLE
from harness.client import Client, broker_clause
from harness.machine import directory_bytes
from harness.wharf_server import WharfServer, wharf_version

LOAD_TIMEOUT_SECONDS = 3600


@contextmanager
def start(trial: Trial, directory: Path) -> Iterator[Engine]:
    assert trial.wharf_binary, "a binary is built whenever Wharf is among the engines"
    with (
        WharfServer(trial.wharf_binary, directory, file_root=trial.source.parent) as server,
        server.connect() as client,
    ):
        client.use_new_database("bench")
        client.query(WHARF_CREATE_TABLE)
        yield Wharf(trial, server, client)


class Wharf:
    def __init__(self, trial: Trial, server: WharfServer, client: Client) -> None:
        self.pid = server.pid
        self._trial = trial
        self._server = server
        self._client = client

    def load(self) -> None:
        remote, file_format = self._trial.remote_copy, self._trial.file_format
        url = remote.url if remote else f"file://{self._trial.source}"
        separator = 'COLUMNS TERMINATED BY "|"' if file_format == "csv" else ""
        self._client.query(
            f"""LOAD LABEL bench.customers (
                DATA INFILE("{url}") INTO TABLE customer {separator} FORMAT AS "{file_format}")
            {broker_clause(remote.properties if remote else {})}"""
        )
        self._client.finish_load("customers", LOAD_TIMEOUT_SECONDS)

    def execute(self, sql: str) -> None:
        self._client.query(sql)

    def query_row(self, sql: str) -> Sequence[object]:
        return self._client.query(sql)[0]

    def stored_bytes(self) -> int:
        return directory_bytes(self._server.data_directory)

    def version(self) -> str:
        return wharf_version(self._server.binary)
