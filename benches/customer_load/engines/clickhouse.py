"""ClickHouse, embedded through chDB: a MergeTree ordered by the key, synced on insert."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib import metadata
from pathlib import Path

from chdb.session import Session

from customer_load.engines import Engine, Trial
from customer_load.schema import COLUMNS, KEY, Column
from harness.machine import core_count

FORMAT_NAMES = {"orc": "ORC", "parquet": "Parquet", "csv": "CSV"}
INTEGER_TYPES = {"bigint": "Int64", "int": "Int32"}


def _definition(column: Column) -> str:
    data_type = "String" if column.is_text else INTEGER_TYPES[column.sql_type]
    # MergeTree discourages a nullable sorting key, and no key is NULL.
    return f"{column.name} {data_type if column.name == KEY else f'Nullable({data_type})'}"


STRUCTURE = ", ".join(map(_definition, COLUMNS))


@contextmanager
def start(trial: Trial, directory: Path) -> Iterator[Engine]:
    with closing(Session(str(directory))) as session:
        session.query("CREATE DATABASE bench")
        session.query("USE bench")
        session.query(
            f"""CREATE TABLE customer ({STRUCTURE}) ENGINE = MergeTree ORDER BY {KEY}
            SETTINGS fsync_after_insert = 1, fsync_part_directory = 1"""
        )
        yield ClickHouse(trial, session)


class ClickHouse:
    def __init__(self, trial: Trial, session: Session) -> None:
        self.pid = os.getpid()
        self._trial = trial
        self._session = session

    def load(self) -> None:
        format_name = FORMAT_NAMES[self._trial.file_format]
        # chDB maps its input by default, which would count the whole file as its memory.
        # A ClickHouse server uses pread.
        self._session.query(
            f"""INSERT INTO customer
            SELECT * FROM file('{self._trial.source}', '{format_name}', '{STRUCTURE}')
            SETTINGS max_insert_threads = {core_count()}, async_insert = 0,
                storage_file_read_method = 'pread', format_csv_delimiter = '|'"""
        )

    def execute(self, sql: str) -> None:
        self._session.query(sql)

    def query_row(self, sql: str) -> Sequence[object]:
        result = self._session.query(
            f"{sql} SETTINGS output_format_json_quote_64bit_integers = 0", "JSONCompactEachRow"
        )
        row: list[object] = json.loads(result.bytes())
        return row

    def stored_bytes(self) -> int:
        # The directory also holds the inputs and outputs of merges under way.
        (size,) = self.query_row(
            "SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND table = 'customer'"
        )
        assert isinstance(size, int)
        return size

    def version(self) -> str:
        (version,) = self.query_row("SELECT version()")
        return f"{version} (chDB {metadata.version('chdb')})"
