"""The customers on one worker and on two."""

import sys
from functools import partial
from pathlib import Path
from statistics import median

from cluster.site import Cost, start
from data_sets.checks import Checks, verify
from data_sets.customers import CUSTOMER
from data_sets.files import FORMAT_TITLES, Dataset
from harness.isolation import run_isolated
from harness.markdown import table

FORMATS = ("orc", "parquet", "csv")
HEADINGS = ("Source", "One worker", "Two", "Speed-up", "The coordinator's processor time")


def report(binary: Path, customers: Dataset, runs: int, scratch: Path) -> str:
    rows = []
    for name in FORMATS:
        source, costs = customers.file(name), dict[int, list[Cost]]({1: [], 2: []})
        # They take turns, so that a noisy minute does not fall on one of them alone.
        for count in [1, 2] * runs:
            measure = partial(_measure, binary, count, source, customers.checks())
            costs[count].append(run_isolated(measure, [source], scratch))
            print(f"{name} on {count}: {costs[count][-1]}", file=sys.stderr)
        one, two = (median(cost.seconds for cost in costs[count]) for count in (1, 2))
        share = median(
            cost.coordinator_seconds / (cost.coordinator_seconds + cost.worker_seconds)
            for cost in costs[2]
        )
        figures = (
            f"{one:.2f} s",
            f"{two:.2f} s",
            f"{one / two:.2f}\N{MULTIPLICATION SIGN}",
            f"{share:.1%}",
        )
        rows.append((FORMAT_TITLES[name], *figures))
    return table(HEADINGS, rows, text_columns=1)


def _measure(binary: Path, count: int, source: Path, checks: Checks, directory: Path) -> Cost:
    with start(binary, count, source.parent, directory) as site:
        site.client.query(CUSTOMER.wharf_definition)
        clauses = 'COLUMNS TERMINATED BY "|"' if source.suffix == ".csv" else ""
        cost = site.load(source, CUSTOMER.name, clauses)
        verify(checks, lambda sql: site.client.query(sql)[0])
        return cost
