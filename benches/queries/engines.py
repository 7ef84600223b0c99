"""The ways to run a query: each engine, over its own tables and over the Parquet files."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
from pyarrow import parquet

from harness.client import Client, Row
from harness.machine import core_count
from harness.wharf_server import WharfServer
from queries.suite import Suite

Engine = Callable[[str], list[Row]]

SOURCES = ("tables", "parquet")
LOAD_TIMEOUT_SECONDS = 3600
SQL_TYPES = {
    pa.int32(): "INT",
    pa.int64(): "BIGINT",
    pa.date32(): "DATE",
    pa.string(): "STRING",
    pa.string_view(): "STRING",
}
MYSQL_RULES_FOR_DUCKDB = (
    "SET default_null_order = 'nulls_first_on_asc_last_on_desc'",
    "SET ieee_floating_point_ops = false",
    "SET error_on_division_by_zero = false",
)


@contextmanager
def wharf(binary: Path, suite: Suite, source: str, directory: Path) -> Iterator[Engine]:
    with WharfServer(binary, directory, suite.directory) as server, server.connect() as client:
        client.use_new_database(suite.name)
        if source == "parquet":
            yield lambda sql: client.query(_over_files(sql, suite))
        else:
            for table, path in suite.tables.items():
                _load(client, table, path)
            yield client.query


@contextmanager
def duck(suite: Suite, source: str, directory: Path) -> Iterator[Engine]:
    with duckdb.connect(
        directory / f"{source}.duckdb", config={"threads": core_count()}
    ) as connection:
        connection.execute("SET parquet_metadata_cache = true")
        for setting in MYSQL_RULES_FOR_DUCKDB:
            connection.execute(setting)
        kind = "VIEW" if source == "parquet" else "TABLE"
        for table, path in suite.tables.items():
            connection.execute(f"CREATE {kind} {table} AS FROM read_parquet('{path}')")
        connection.execute("CHECKPOINT")
        yield lambda sql: connection.execute(sql).fetchall()


def _load(client: Client, table: str, path: Path) -> None:
    columns = (f"{field.name} {_sql_type(field.type)}" for field in parquet.read_schema(path))
    client.query(f"CREATE TABLE {table} ({', '.join(columns)})")
    client.query(
        f'LOAD LABEL {table} (DATA INFILE("file://{path}") INTO TABLE {table} FORMAT AS "parquet")'
        " WITH BROKER"
    )
    client.finish_load(table, LOAD_TIMEOUT_SECONDS)


def _sql_type(arrow_type: pa.DataType) -> str:
    if pa.types.is_decimal(arrow_type):
        return f"DECIMAL({arrow_type.precision}, {arrow_type.scale})"
    return SQL_TYPES[arrow_type]


def _over_files(sql: str, suite: Suite) -> str:
    """Defines each table that the query mentions in a WITH clause."""
    definitions = ", ".join(
        f'{table} AS (SELECT * FROM FILES("path" = "file://{path}", "format" = "parquet"))'
        for table, path in suite.tables.items()
        if re.search(rf"\b{table}\b", sql)
    )
    rest, own_clauses = re.subn(r"(?i)\Awith\b", "", sql)
    return f"WITH {definitions}{',' if own_clauses else ''} {rest}"
