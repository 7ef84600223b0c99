"""Loads the customers into a keyed table, then upserts a scattered tenth of them from a file."""

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pyarrow import parquet

from data_sets.checks import Checks, verify
from data_sets.customers import CUSTOMER
from data_sets.expectations import expected_aggregates
from harness.machine import peak_memory_bytes
from harness.markdown import megabytes, table
from keyed_load.comparison import SPEED_HEADING, compared
from keyed_load.engines import start_engine
from keyed_load.parts import Bench
from keyed_load.upserts import after_upserts, scattered_upserts


@dataclass(frozen=True)
class Step:
    seconds: float
    peak_memory_bytes: int


def report(bench: Bench) -> str:
    count = bench.options.rows // 10
    upserts_file = bench.scratch / "upserts.parquet"
    checks = _write_upserts(bench, count, upserts_file)
    results = bench.run_each_engine(
        partial(_measure, bench, upserts_file, checks),
        [bench.dataset.file("parquet"), upserts_file],
    )

    rows = []
    for index, work in enumerate([f"{bench.options.rows:,} customers", f"{count:,} upserts"]):
        seconds = {name: [run[index].seconds for run in runs] for name, runs in results.items()}
        for name, runs in results.items():
            peak = megabytes(max(run[index].peak_memory_bytes for run in runs))
            rows.append([work, *compared(seconds, name, ".2f", is_rate=False), peak])
    headings = ["Work", "Engine", "Seconds", "Range", SPEED_HEADING, "Peak memory so far"]
    return (
        f"Parquet into a keyed table, then scattered upserts, median of {bench.options.runs}.\n\n"
        + table(headings, rows, text_columns=2)
    )


def _write_upserts(bench: Bench, count: int, path: Path) -> Checks:
    """Returns what the table must hold after them."""
    customers = bench.customers()
    upserts = scattered_upserts(customers, count)
    parquet.write_table(upserts, path, compression="snappy")
    return expected_aggregates(CUSTOMER, after_upserts(customers, upserts))


def _measure(
    bench: Bench, upserts_file: Path, checks: Checks, name: str, directory: Path
) -> list[Step]:
    steps = []
    with start_engine(name, bench.wharf, directory) as engine:
        for write, source in (
            (engine.insert, bench.dataset.file("parquet")),
            (engine.upsert, upserts_file),
        ):
            started = time.perf_counter()
            write(source)
            steps.append(Step(time.perf_counter() - started, peak_memory_bytes(engine.pid)))
        # A check between the steps would warm the engine's caches and raise its peak memory.
        verify(checks, engine.query_row)
    return steps
