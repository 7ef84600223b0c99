"""Fills an empty keyed table with one-row commits, to see whether writes or reads slow down."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

import pyarrow as pa

from data_sets.checks import Checks, verify
from data_sets.customers import CUSTOMER
from data_sets.expectations import expected_aggregates
from harness.isolation import run_isolated
from harness.markdown import table
from keyed_load.engines import Engine, wharf
from keyed_load.parts import Bench
from keyed_load.upserts import scattered_upserts

CLIENTS = 16
SCANS = 5
# No file statistics can answer this.
SCAN = """SELECT count(*), sum(c_customer_sk % 1009), sum(c_birth_year),
    sum(char_length(c_email_address)) FROM customer"""


@dataclass(frozen=True)
class Run:
    first_rate: float
    last_rate: float
    first_scan_seconds: float
    scan_seconds: float
    compacted_scan_seconds: float
    catalog_bytes_per_commit: float


FIGURES: tuple[tuple[str, str, Callable[[Run], float]], ...] = (
    ("Commits a second, first tenth", "{:,.0f}", lambda run: run.first_rate),
    ("Commits a second, last tenth", "{:,.0f}", lambda run: run.last_rate),
    ("Last tenth over first", "{:.0%}", lambda run: run.last_rate / run.first_rate),
    ("The very first scan, ms", "{:.1f}", lambda run: 1000 * run.first_scan_seconds),
    ("Scan right after, ms", "{:.1f}", lambda run: 1000 * run.scan_seconds),
    ("Scan once compacted, ms", "{:.1f}", lambda run: 1000 * run.compacted_scan_seconds),
    (
        "Right after over compacted",
        "{:.2f}x",
        lambda run: run.scan_seconds / run.compacted_scan_seconds,
    ),
    ("Catalog bytes a commit", "{:,.0f}", lambda run: run.catalog_bytes_per_commit),
)


def report(bench: Bench) -> str:
    options = bench.options
    upserts = scattered_upserts(bench.customers(), options.commits)
    measure = partial(_measure, bench, upserts, expected_aggregates(CUSTOMER, upserts))
    runs = []
    for _ in range(options.runs):
        runs.append(run_isolated(measure, [], bench.scratch))
        print(f"Wharf: {runs[-1]}", file=sys.stderr)

    rows = []
    for title, number_format, figure in FIGURES:
        values, show = [figure(run) for run in runs], number_format.format
        rows.append([title, show(median(values)), f"{show(min(values))} to {show(max(values))}"])
    return (
        f"{options.commits:,} one-row commits from {CLIENTS} clients into one table, none refused, "
        f"median of {options.runs}. A scan's time is the median of {SCANS}.\n\n"
        + table(["Figure", "Wharf", "Range"], rows, text_columns=1)
    )


def _measure(bench: Bench, upserts: pa.Table, checks: Checks, directory: Path) -> Run:
    with wharf.start(bench.wharf, directory) as engine:
        times = engine.upsert_singly(upserts, CLIENTS, seconds=math.inf)
        scans = _time_scans(engine)
        verify(checks, engine.query_row)
        engine.compact()
        compacted_scans = _time_scans(engine)
        verify(checks, engine.query_row)
    catalog_bytes = sum(path.stat().st_size for path in directory.glob("data/catalog.*"))
    tenth = len(times) // 10
    return Run(
        first_rate=tenth / times[tenth - 1],
        last_rate=tenth / (times[-1] - times[-1 - tenth]),
        first_scan_seconds=scans[0],
        scan_seconds=median(scans),
        compacted_scan_seconds=median(compacted_scans),
        catalog_bytes_per_commit=catalog_bytes / len(times),
    )


def _time_scans(engine: Engine) -> list[float]:
    seconds = []
    for _ in range(SCANS):
        started = time.perf_counter()
        engine.query_row(SCAN)
        seconds.append(time.perf_counter() - started)
    return seconds
