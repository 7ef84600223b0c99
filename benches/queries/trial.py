"""Runs one query on both engines."""

import math
import time
from dataclasses import dataclass

import pymysql

from harness.client import Row
from queries.agreement import difference, with_ties_broken
from queries.engines import Engine


@dataclass(frozen=True)
class Trial:
    rows: int
    wharf_seconds: float
    parquet_seconds: float
    """DuckDB's, over the Parquet files."""
    tables_seconds: float
    """DuckDB's, over tables of its own."""
    has_ties: bool
    """The answers were the same only once every column was added to ORDER BY."""
    failure: str | None


def run_trial(sql: str, wharf: Engine, over_parquet: Engine, duckdb: Engine, runs: int) -> Trial:
    _, parquet_seconds = _fastest(over_parquet, sql, runs)
    theirs, tables_seconds = _fastest(duckdb, sql, runs)
    try:
        ours, wharf_seconds = _fastest(wharf, sql, runs)
        failure = difference(ours, theirs)
        has_ties = failure is not None and len(ours) == len(theirs)
        if has_ties:
            ordered = with_ties_broken(sql, len(theirs[0]))
            failure = difference(wharf(ordered), duckdb(ordered))
    except pymysql.MySQLError as error:
        return Trial(len(theirs), math.nan, parquet_seconds, tables_seconds, False, str(error))
    return Trial(len(theirs), wharf_seconds, parquet_seconds, tables_seconds, has_ties, failure)


def _fastest(engine: Engine, sql: str, runs: int) -> tuple[list[Row], float]:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        rows = engine(sql)
        seconds.append(time.perf_counter() - start)
    return rows, min(seconds)
