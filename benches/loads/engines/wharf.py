"""Wharf: a real server, sent JSON and quoted CSV by Stream Load, and other files by LOAD LABEL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness.client import Client, broker_clause
from harness.machine import directory_bytes
from harness.stream_load import load_path, send_file
from harness.wharf_server import WharfServer, wharf_version
from loads.engines import Engine, Trial
from loads.reshaping import wharf_clauses

LOAD_TIMEOUT_SECONDS = 3600
STREAM_HEADERS = {
    "json": {"format": "json", "read_json_by_line": "true"},
    "quoted.csv": {"column_separator": ",", "enclose": '"'},
}


@contextmanager
def start(trial: Trial, directory: Path) -> Iterator[Engine]:
    assert trial.wharf_binary, "a binary is built whenever Wharf is among the engines"
    with (
        WharfServer(trial.wharf_binary, directory, file_root=trial.source.parent) as server,
        server.connect() as client,
    ):
        client.use_new_database("bench")
        client.query(trial.table.wharf_definition)
        yield Wharf(trial, server, client)


class Wharf:
    def __init__(self, trial: Trial, server: WharfServer, client: Client) -> None:
        self.pid = server.pid
        self._trial = trial
        self._server = server
        self._client = client

    def load(self) -> None:
        trial = self._trial
        if headers := STREAM_HEADERS.get(trial.file_format):
            path = load_path("bench", trial.table.name)
            reply = send_file(self._server.backend_port, path, headers, trial.source)
            if reply.get("Status") != "Success":
                raise RuntimeError(f"the Stream Load was answered with {reply}")
            return
        remote = trial.remote_copy
        files = trial.source.with_name(trial.pattern or trial.source.name)
        url = remote.url if remote else f"file://{files}"
        separator = 'COLUMNS TERMINATED BY "|"' if trial.file_format == "csv" else ""
        self._client.query(
            f"""LOAD LABEL bench.timed (
                DATA INFILE("{url}")
                INTO TABLE {trial.table.name} {separator} FORMAT AS "{trial.file_format}"
                {wharf_clauses(trial.table) if trial.reshapes else ""})
            {broker_clause(remote.properties if remote else {})}"""
        )
        self._client.finish_load("timed", LOAD_TIMEOUT_SECONDS)

    def execute(self, sql: str) -> None:
        self._client.query(sql)

    def query_row(self, sql: str) -> Sequence[object]:
        return self._client.query(sql)[0]

    def stored_bytes(self) -> int:
        return directory_bytes(self._server.data_directory)

    def version(self) -> str:
        return wharf_version(self._server.binary)
