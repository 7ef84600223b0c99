"""A benchmark's tables, generated once as Parquet, and the text of its queries."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from data_sets.files import run_tpcgen
from harness.cache import cached

QUERY_COUNTS = {"tpch": 22, "tpcds": 99}
RESPELLINGS = {
    # A table's alias keeps its letter case in MySQL.
    "in_cat) CATALOG": "in_cat) catalog",
    # In MySQL a date plus a number is a number.
    "d1.d_date + 5": "d1.d_date + INTERVAL 5 DAY",
    # 23 / 40 rounds to 0.58 as a DECIMAL, and to 0.57 as the DOUBLE that DuckDB makes of it.
    "(ss_qty*1.00)/": "(ss_qty*1e0)/",
}


@dataclass(frozen=True)
class Suite:
    name: str
    directory: Path
    tables: dict[str, Path]
    queries: dict[int, str]


def cached_suite(name: str, scale: float) -> Suite:
    directory = cached("bench") / f"{name}-{scale:g}"
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        # The rename comes last, so an interrupted run never leaves half a data set.
        with tempfile.TemporaryDirectory(dir=directory.parent) as scratch:
            staged = Path(scratch, "staged")
            run_tpcgen(name, [f"--scale-factor={scale}"], staged)
            # It describes the generator's run, and no query reads it.
            (staged / "dbgen_version.parquet").unlink(missing_ok=True)
            staged.rename(directory)
    tables = {path.stem: path for path in sorted(directory.glob("*.parquet"))}
    return Suite(name, directory, tables, _queries(name))


def _queries(name: str) -> dict[int, str]:
    files = sorted(cached(f"tpc-queries/{name}").rglob("*.sql"))
    if len(files) != QUERY_COUNTS[name]:
        raise RuntimeError(f"found {len(files)} queries of {name}, not {QUERY_COUNTS[name]}")
    return {int(path.stem.lstrip("q")): _respelled(path.read_text()) for path in files}


def _respelled(sql: str) -> str:
    for theirs, ours in RESPELLINGS.items():
        sql = sql.replace(theirs, ours)
    return sql.strip().rstrip(";")
