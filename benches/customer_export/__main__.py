"""Prints the results on stdout and progress on stderr."""

import sys
from pathlib import Path

from customer_export.engines import can_write
from customer_export.options import parse_options
from customer_export.report import render
from customer_export.trial import measure
from data_sets.checks import WrongContentsError
from data_sets.customers import cached_customers
from data_sets.files import Dataset
from harness.build import build_wharf
from harness.cache import cached
from loads.engines import Trial
from loads.trial import Series


def main() -> None:
    options = parse_options()
    wharf = options.wharf or (build_wharf() if "wharf" in options.engines else None)
    cache = cached("bench")
    print(f"Preparing {options.rows:,} customers in {cache}", file=sys.stderr)
    dataset = cached_customers(cache, options.rows)
    results = [
        Series(Trial(engine, dataset.table, file_format, dataset.file("parquet"), wharf))
        for file_format in options.formats
        for engine in options.engines
        if can_write(engine, file_format)
    ]
    # Engines take turns, so that a noisy minute does not fall on one of them alone.
    for _ in range(options.runs):
        for series in results:
            # The system's temporary directory may be in memory, where a sync costs nothing.
            _add_run(series, dataset, scratch=cache)
    print(render(results, options.rows))


def _add_run(series: Series, dataset: Dataset, scratch: Path) -> None:
    name = f"{series.trial.title}, {series.trial.file_format}"
    try:
        run = measure(series.trial, dataset.checks(), scratch)
    except WrongContentsError as error:
        sys.exit(f"{name}: the file differs from the table's source:\n{error}")
    series.runs.append(run)
    print(f"{name}: {run.seconds:.2f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
