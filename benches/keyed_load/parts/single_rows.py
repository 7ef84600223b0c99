"""Commits one-row upserts with scattered keys into the full table, for a fixed time."""

import math
import os
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import pyarrow as pa

from data_sets.checks import verify
from data_sets.customers import CUSTOMER
from data_sets.expectations import expected_aggregates
from harness.markdown import table
from keyed_load.comparison import SPEED_HEADING, compared
from keyed_load.engines import start_engine
from keyed_load.parts import Bench
from keyed_load.upserts import after_upserts, scattered_upserts

CLIENT_COUNTS = (16, 1)
# Rows are prepared before the clock starts. An engine that uses them up stops early.
PREPARED_ROWS_PER_SECOND = 40_000

Rates = dict[int, dict[str, float]]
"""Commits a second, by the number of clients and then by the writer's name."""


def report(bench: Bench) -> str:
    options = bench.options
    results = bench.run_each_engine(partial(_measure, bench), [bench.dataset.file("parquet")])
    rows = []
    for clients in CLIENT_COUNTS:
        writers = {name: _fastest_writer(runs, clients) for name, runs in results.items()}
        rates = {name: [run[clients][writers[name]] for run in results[name]] for name in results}
        rows += [
            [str(clients), writers[name], *compared(rates, name, ",.0f", is_rate=True)]
            for name in results
        ]
    headings = ["Clients", "Fastest way", "Engine", "Commits a second", "Range", SPEED_HEADING]
    return (
        f"Durable one-row upserts into {options.rows:,} customers for up to {options.seconds:g} s, "
        f"median of {options.runs}.\n\n" + table(headings, rows, text_columns=3)
    )


def _fastest_writer(runs: list[Rates], clients: int) -> str:
    return max(runs[0][clients], key=lambda writer: median(run[clients][writer] for run in runs))


def _measure(bench: Bench, name: str, directory: Path) -> Rates:
    customers, seconds = bench.customers(), bench.options.seconds
    rates: Rates = {clients: {} for clients in CLIENT_COUNTS}
    committed = []
    with start_engine(name, bench.wharf, directory) as engine:
        turns = list(product(CLIENT_COUNTS, engine.one_row_writers().items()))
        share = min(math.ceil(seconds * PREPARED_ROWS_PER_SECOND), len(customers) // len(turns))
        upserts = scattered_upserts(customers, share * len(turns))
        engine.insert(bench.dataset.file("parquet"))
        for turn, (clients, (writer, write)) in enumerate(turns):
            rows = upserts.slice(turn * share, share)
            os.sync()
            times = write(rows, clients, seconds)
            rates[clients][writer] = round(len(times) / times[-1], 1)
            committed.append(rows.slice(0, len(times)))
        expected = after_upserts(customers, pa.concat_tables(committed))
        verify(expected_aggregates(CUSTOMER, expected), engine.query_row)
    return rates
