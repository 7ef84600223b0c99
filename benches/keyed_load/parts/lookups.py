"""Fetches whole customers by their key, one query at a time, in seeded random order."""

import random
from functools import partial
from pathlib import Path

from data_sets.customers import KEY
from harness.client import Row
from harness.markdown import table
from keyed_load.comparison import SPEED_HEADING, compared
from keyed_load.engines import start_engine
from keyed_load.parts import Bench

LOOKUPS = 3000
QUERY = f"SELECT * FROM customer WHERE {KEY} = {{}}"


def report(bench: Bench) -> str:
    count = min(LOOKUPS, bench.options.rows // 2)
    chosen = bench.customers().take(random.Random(1).sample(range(bench.options.rows), 2 * count))
    rows = [tuple(row.values()) for row in chosen.to_pylist()]
    microseconds = bench.run_each_engine(
        partial(_measure, bench, rows[:count], rows[count:]), [bench.dataset.file("parquet")]
    )
    cells = (compared(microseconds, name, ",.0f", is_rate=False) for name in microseconds)
    return (
        f"{count:,} look-ups in {bench.options.rows:,} rows, median of {bench.options.runs}.\n\n"
        + table(["Engine", "Microseconds each", "Range", SPEED_HEADING], cells, text_columns=1)
    )


def _measure(bench: Bench, first: list[Row], timed: list[Row], name: str, directory: Path) -> float:
    with start_engine(name, bench.wharf, directory) as engine:
        engine.insert(bench.dataset.file("parquet"))
        # Other rows warm the engine up.
        engine.look_up(QUERY, first)
        return engine.look_up(QUERY, timed) / len(timed) * 1e6
