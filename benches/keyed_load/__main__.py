"""Prints the results on stdout and progress on stderr."""

import sys
import tempfile
from importlib import metadata
from pathlib import Path

from data_sets.checks import WrongContentsError
from data_sets.customers import cached_customers
from harness.build import build_wharf
from harness.cache import cached
from harness.machine import describe_hardware
from harness.wharf_server import wharf_version
from keyed_load.options import parse_options
from keyed_load.parts import (
    Bench,
    bulk,
    clustering,
    history,
    large_body,
    lookups,
    many_commits,
    single_rows,
)

PARTS = {
    "bulk": bulk.report,
    "single": single_rows.report,
    "lookups": lookups.report,
    "commits": many_commits.report,
    "body": large_body.report,
    "history": history.report,
    "cluster": clustering.report,
}


def main() -> None:
    options = parse_options(PARTS)
    wharf = (options.wharf or build_wharf()) if "wharf" in options.engines else None
    cache = cached("bench")
    print(f"Preparing {options.rows:,} customers in {cache}", file=sys.stderr)
    dataset = cached_customers(cache, options.rows)

    for part in options.parts:
        # The system's temporary directory may be in memory, where a sync costs nothing.
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            try:
                section = PARTS[part](Bench(options, wharf, dataset, Path(scratch)))
            except WrongContentsError as error:
                sys.exit(f"{part}: the table differs from what was sent:\n{error}")
        print(section, end="\n\n", flush=True)

    print("- Every table was checked against the rows sent to it.")
    print(f"- Hardware: {describe_hardware()}.")
    if wharf:
        print(f"- Wharf {wharf_version(wharf)}")
    if "duckdb" in options.engines:
        print(f"- DuckDB {metadata.version('duckdb')}")


if __name__ == "__main__":
    main()
