"""ClickHouse, embedded through chDB: a MergeTree ordered by the key, synced on insert."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from decimal import Decimal
from importlib import metadata
from pathlib import Path

from chdb.session import Session

from data_sets.table import Column, Table
from harness.machine import core_count
from loads.engines import Engine, Trial
from loads.reshaping import peer_select

FORMAT_NAMES = {"orc": "ORC", "parquet": "Parquet", "json": "JSONEachRow"}
TYPES = {
    "boolean": "Bool",
    "int": "Int32",
    "bigint": "Int64",
    "double": "Float64",
    "decimal(15, 2)": "Decimal(15, 2)",
    "date": "Date32",
    "datetime": "DateTime64(6)",
}


def _structure(table: Table) -> str:
    def definition(column: Column) -> str:
        data_type = "String" if column.is_text else TYPES[column.sql_type]
        return f"{column.name} {f'Nullable({data_type})' if column.has_nulls else data_type}"

    return ", ".join(map(definition, table.columns))


@contextmanager
def start(trial: Trial, directory: Path) -> Iterator[Engine]:
    table = trial.table
    with closing(Session(str(directory))) as session:
        session.query("CREATE DATABASE bench")
        session.query("USE bench")
        session.query("SET session_timezone = 'UTC'")
        session.query(
            f"""CREATE TABLE {table.name} ({_structure(table)})
            ENGINE = MergeTree ORDER BY ({", ".join(table.key)})
            SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"""
        )
        # Merges would take the cores from the load.
        session.query(f"SYSTEM STOP MERGES {table.name}")
        yield ClickHouse(trial, session)


class ClickHouse:
    def __init__(self, trial: Trial, session: Session) -> None:
        self.pid = os.getpid()
        self._trial = trial
        self._session = session

    def load(self) -> None:
        trial, table = self._trial, self._trial.table
        format_name = FORMAT_NAMES.get(trial.file_format, "CSV")
        source = f"file('{trial.source}', '{format_name}', '{_structure(table)}')"
        # chDB maps its input by default, which would count the whole file as its memory.
        # A ClickHouse server uses pread.
        self._session.query(
            f"""INSERT INTO {table.name} {peer_select(table, source, trial.reshapes)}
            SETTINGS max_insert_threads = {core_count()}, async_insert = 0,
                storage_file_read_method = 'pread', input_format_csv_trim_whitespaces = 0,
                format_csv_delimiter = '{"|" if trial.file_format == "csv" else ","}'"""
        )

    def execute(self, sql: str) -> None:
        self._session.query(sql)

    def query_row(self, sql: str) -> Sequence[object]:
        result = self._session.query(
            f"{sql} SETTINGS output_format_json_quote_64bit_integers = 0", "JSONCompactEachRow"
        )
        row: list[object] = json.loads(result.bytes(), parse_float=Decimal)
        return row

    def stored_bytes(self) -> int:
        # The directory also holds the inputs and outputs of merges under way.
        (size,) = self.query_row(
            "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = 'bench'"
        )
        assert isinstance(size, int)
        return size

    def version(self) -> str:
        (version,) = self.query_row("SELECT version()")
        return f"{version} (chDB {metadata.version('chdb')})"
