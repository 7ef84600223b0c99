"""Reads the changes of one small load and undoes it, in a small table and in a large one."""

import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from pyarrow import parquet

from data_sets.checks import Checks, WrongContentsError, verify
from data_sets.customers import CUSTOMER
from data_sets.expectations import expected_aggregates
from harness.isolation import run_isolated
from harness.markdown import table
from keyed_load.engines import wharf
from keyed_load.parts import Bench
from keyed_load.upserts import scattered_upserts

# An upsert shows as both the old row and the new.
CHANGES_PER_ROW = {"DUPLICATE": 1, "UNIQUE": 2}
# Creating the table is version 1, and filling it version 2.
CHANGES = "SELECT count(*), sum(char_length(c_email_address)) FROM table_changes('customer', 3)"


@dataclass(frozen=True)
class Case:
    model: str
    customers: Path
    checks: Checks
    load: Path
    load_rows: int


@dataclass(frozen=True)
class Run:
    changes_seconds: float
    undo_seconds: float


def report(bench: Bench) -> str:
    options = bench.options
    load_rows = options.rows // 1000
    customers_file, load_file = bench.scratch / "table.parquet", bench.scratch / "load.parquet"
    rows = []
    for table_rows in (options.rows // 10, options.rows):
        customers = bench.customers().slice(0, table_rows)
        parquet.write_table(customers, customers_file)
        parquet.write_table(scattered_upserts(customers, load_rows), load_file)
        checks = expected_aggregates(CUSTOMER, customers)
        for model in CHANGES_PER_ROW:
            case = Case(model, customers_file, checks, load_file, load_rows)
            measure = partial(_measure, bench, case)
            runs = [run_isolated(measure, [], bench.scratch) for _ in range(options.runs)]
            print(f"{model}, {table_rows:,} rows: {runs}", file=sys.stderr)
            changes = median(run.changes_seconds for run in runs)
            undo = median(run.undo_seconds for run in runs)
            rows.append([model, f"{table_rows:,}", f"{1000 * changes:.0f}", f"{1000 * undo:.0f}"])
    headings = ["Table", "Rows", "Reading its changes, ms", "Undoing it, ms"]
    return f"One load of {load_rows:,} scattered keys, median of {options.runs}.\n\n" + table(
        headings, sorted(rows, key=lambda row: row[0]), text_columns=1
    )


def _measure(bench: Bench, case: Case, directory: Path) -> Run:
    with wharf.start(bench.wharf, directory, case.model) as engine:
        engine.insert(case.customers)
        engine.upsert(case.load)
        started = time.perf_counter()
        changes = engine.query_row(CHANGES)[0]
        read = time.perf_counter()
        engine.undo_upsert()
        undone = time.perf_counter()
        if changes != case.load_rows * CHANGES_PER_ROW[case.model]:
            raise WrongContentsError(f"{changes} changes for a load of {case.load_rows} rows")
        verify(case.checks, engine.query_row)
    return Run(changes_seconds=read - started, undo_seconds=undone - read)
