"""The engines under test.

Each module has a context manager `start(trial, directory)`, which yields an `Engine`
that is already running and holds the trial's table, empty.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from data_sets.table import Table

ENGINE_TITLES = {"wharf": "Wharf", "clickhouse": "ClickHouse", "duckdb": "DuckDB"}


def can_read(engine: str, file_format: str) -> bool:
    return (engine, file_format) != ("duckdb", "orc")


@dataclass(frozen=True)
class RemoteCopy:
    url: str
    properties: Mapping[str, str]


@dataclass(frozen=True)
class Trial:
    engine: str
    table: Table
    file_format: str
    source: Path
    wharf_binary: Path | None
    remote_copy: RemoteCopy | None = None
    """If set, Wharf loads this in place of `source`."""
    pattern: str | None = None
    """If set, Wharf loads the files beside `source` that match it."""
    reshapes: bool = False
    """Whether the load has the SET and WHERE of `reshaping`."""
    remark: str = ""

    @property
    def title(self) -> str:
        return ENGINE_TITLES[self.engine] + (f", {self.remark}" if self.remark else "")


class Engine(Protocol):
    pid: int
    """The process that does the engine's work."""

    def load(self) -> None:
        """Returns once the rows are visible and synced to disk."""

    def execute(self, sql: str) -> None: ...

    def query_row(self, sql: str) -> Sequence[object]: ...

    def stored_bytes(self) -> int: ...

    def version(self) -> str: ...
