"""The engines under test, each running and holding an empty, keyed customer table."""

import importlib
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from harness.client import Row

ENGINES = ("wharf", "duckdb")


class OneRowWriter(Protocol):
    def __call__(self, rows: pa.Table, clients: int, seconds: float) -> list[float]:
        """Commits the leading rows, each on its own, and starts no commit after `seconds`.

        Returns the seconds from the start to each commit, in ascending order.
        """


class Engine(Protocol):
    """Every write returns once its rows are visible and synced to disk."""

    pid: int
    """The process that does the engine's work."""

    def insert(self, parquet_file: Path) -> None: ...

    def upsert(self, parquet_file: Path) -> None: ...

    def one_row_writers(self) -> dict[str, OneRowWriter]:
        """The engine's ways to upsert one row, by name."""

    def look_up(self, query: str, rows: Sequence[Row]) -> float:
        """The seconds that `query` takes to fetch each row by its first value. They are checked."""

    def query_row(self, sql: str) -> Sequence[object]: ...


def start_engine(name: str, wharf: Path | None, directory: Path) -> AbstractContextManager[Engine]:
    # Imported by name, so that the process holds no other engine's library.
    module = importlib.import_module(f"keyed_load.engines.{name}")
    engine: AbstractContextManager[Engine] = (
        module.start(wharf, directory) if name == "wharf" else module.start(directory)
    )
    return engine
