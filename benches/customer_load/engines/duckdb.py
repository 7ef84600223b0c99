"""DuckDB, embedded: INSERT … SELECT into a database file, then CHECKPOINT."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from customer_load.engines import Engine, Trial
from customer_load.schema import COLUMN_DEFINITIONS, COLUMNS
from harness.machine import directory_bytes

CSV_COLUMNS = {column.name: column.sql_type for column in COLUMNS}


@contextmanager
def start(trial: Trial, directory: Path) -> Iterator[Engine]:
    with duckdb.connect(directory / "bench.duckdb") as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"CREATE TABLE customer ({COLUMN_DEFINITIONS})")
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
        readers = {
            "parquet": f"read_parquet('{self._trial.source}')",
            "csv": rf"""read_csv('{self._trial.source}', auto_detect = false, header = false,
                delim = '|', nullstr = '\N', columns = {CSV_COLUMNS})""",
        }
        self._connection.execute(
            f"INSERT INTO customer SELECT * FROM {readers[self._trial.file_format]}"
        )
        self._connection.execute("CHECKPOINT")

    def execute(self, sql: str) -> None:
        self._connection.execute(sql)

    def query_row(self, sql: str) -> Sequence[object]:
        return query_row(self._connection, sql)

    def stored_bytes(self) -> int:
        return directory_bytes(self._directory)

    def version(self) -> str:
        return duckdb.__version__
