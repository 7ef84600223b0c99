"""DuckDB, embedded: INSERT … SELECT into a database file, then CHECKPOINT."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from harness.machine import directory_bytes
from loads.engines import Engine, Trial
from loads.reshaping import peer_select


@contextmanager
def start(trial: Trial, directory: Path) -> Iterator[Engine]:
    with duckdb.connect(directory / "bench.duckdb") as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute("SET preserve_insertion_order = false")
        connection.execute(f"CREATE TABLE {trial.table.name} ({trial.table.definitions})")
        yield DuckDB(trial, directory, connection)


def query_row(connection: duckdb.DuckDBPyConnection, sql: str) -> Sequence[object]:
    # DuckDB's octet_length takes only BLOBs; strlen counts the bytes of a string.
    return connection.execute(sql.replace("octet_length(", "strlen(")).fetchall()[0]


class DuckDB:
    def __init__(
        self, trial: Trial, directory: Path, connection: duckdb.DuckDBPyConnection
    ) -> None:
        self.pid = os.getpid()
        self._trial = trial
        self._directory = directory
        self._connection = connection

    def load(self) -> None:
        trial, table = self._trial, self._trial.table
        columns = {column.name: column.sql_type for column in table.columns}
        csv = rf"auto_detect = false, header = false, nullstr = '\N', columns = {columns}"
        readers = {
            "parquet": f"read_parquet('{trial.source}')",
            "csv": f"read_csv('{trial.source}', delim = '|', {csv})",
            "quoted.csv": f"read_csv('{trial.source}', delim = ',', quote = '\"', {csv})",
            "json": f"read_ndjson('{trial.source}', columns = {columns})",
        }
        select = peer_select(table, readers[trial.file_format], trial.reshapes)
        self._connection.execute(f"INSERT INTO {table.name} {select}")
        self._connection.execute("CHECKPOINT")

    def execute(self, sql: str) -> None:
        self._connection.execute(sql)

    def query_row(self, sql: str) -> Sequence[object]:
        return query_row(self._connection, sql)

    def stored_bytes(self) -> int:
        return directory_bytes(self._directory)

    def version(self) -> str:
        return duckdb.__version__
