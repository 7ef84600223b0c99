"""DuckDB, embedded, with a primary key. A file load ends with CHECKPOINT."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from data_sets.checks import WrongContentsError
from data_sets.customers import COLUMNS, CUSTOMER, KEY
from harness.client import Row
from keyed_load.engines import Engine, OneRowWriter
from loads.engines.duckdb import query_row

# Which is fastest depends on the number of clients. Parameters and PREPARE gain nothing.
UPSERT_STATEMENTS = {
    "INSERT OR REPLACE": "INSERT OR REPLACE INTO customer VALUES ({values})",
    "MERGE": f"""MERGE INTO customer
        USING (VALUES ({{values}})) AS source ({", ".join(column.name for column in COLUMNS)})
        USING ({KEY}) WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT""",
    "DELETE and INSERT": f"""BEGIN; DELETE FROM customer WHERE {KEY} = {{key}};
        INSERT INTO customer VALUES ({{values}}); COMMIT""",
}


@contextmanager
def start(directory: Path) -> Iterator[Engine]:
    with duckdb.connect(directory / "bench.duckdb") as connection:
        connection.execute("SET enable_progress_bar = false")
        connection.execute(f"CREATE TABLE customer ({CUSTOMER.definitions}, PRIMARY KEY ({KEY}))")
        yield DuckDB(connection)


class DuckDB:
    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.pid = os.getpid()
        self._connection = connection

    def insert(self, parquet_file: Path) -> None:
        self._load("INSERT", parquet_file)

    def upsert(self, parquet_file: Path) -> None:
        self._load("INSERT OR REPLACE", parquet_file)

    def one_row_writers(self) -> dict[str, OneRowWriter]:
        return {name: partial(self._upsert_singly, sql) for name, sql in UPSERT_STATEMENTS.items()}

    def look_up(self, query: str, rows: Sequence[Row]) -> float:
        """Half of the rows are asked for with a parameter, and the faster way counts for all."""
        ways: dict[int, Callable[[int], duckdb.DuckDBPyConnection]] = {
            0: lambda key: self._connection.execute(query.format(key)),
            1: lambda key: self._connection.execute(query.format("?"), [key]),
        }
        seconds = []
        for half, execute in ways.items():
            wanted, started = rows[half::2], time.perf_counter()
            found = [execute(row[0]).fetchone() for row in wanted]
            seconds.append((time.perf_counter() - started) / len(wanted) * len(rows))
            if found != wanted:
                raise WrongContentsError("DuckDB looked up other rows")
        return min(seconds)

    def query_row(self, sql: str) -> Sequence[object]:
        return query_row(self._connection, sql)

    def _load(self, verb: str, parquet_file: Path) -> None:
        source = f"read_parquet('{parquet_file}')"
        self._connection.execute(f"{verb} INTO customer SELECT * FROM {source}")
        self._connection.execute("CHECKPOINT")

    def _upsert_singly(
        self, template: str, rows: pa.Table, clients: int, seconds: float
    ) -> list[float]:
        """Each commit syncs the write-ahead log, so none needs a CHECKPOINT."""
        statements = [
            template.format(key=row[KEY], values=", ".join(map(_literal, row.values())))
            for row in rows.to_pylist()
        ]
        unsent = iter(statements)
        cursors = [self._connection.cursor() for _ in range(clients)]
        times: list[float] = []
        started = time.perf_counter()

        def write(cursor: duckdb.DuckDBPyConnection) -> None:
            for statement in unsent:
                _commit(cursor, statement)
                times.append(time.perf_counter() - started)
                if times[-1] >= seconds:
                    break

        with ThreadPoolExecutor(clients) as threads:
            list(threads.map(write, cursors))
        for cursor in cursors:
            cursor.close()
        return sorted(times)


def _commit(cursor: duckdb.DuckDBPyConnection, statement: str) -> None:
    while True:
        try:
            cursor.execute(statement)
            return
        except duckdb.TransactionException as error:
            if "conflict" not in str(error).lower():
                raise
            # Only a conflict between BEGIN and COMMIT leaves a transaction open.
            with suppress(duckdb.TransactionException):
                cursor.execute("ROLLBACK")


def _literal(value: int | str | None) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else str(value)
