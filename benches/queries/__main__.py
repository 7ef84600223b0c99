"""Prints the time of each query, and fails if any answer differs from DuckDB's."""

import argparse
import sys
import tempfile
from pathlib import Path

import duckdb

from harness.arguments import add_choice_of_several, add_wharf_binary, positive
from harness.build import build_wharf
from harness.machine import describe_hardware
from harness.wharf_server import wharf_version
from queries import engines
from queries.report import report
from queries.suite import QUERY_COUNTS, Suite, cached_suite
from queries.trial import Trial, run_trial

DEFAULT_SCALES = {"tpch": 3, "tpcds": 1}


def main() -> int:
    options = _options()
    binary = options.wharf or build_wharf()
    print(f"Wharf {wharf_version(binary)}, DuckDB {duckdb.__version__}; {describe_hardware()}")
    has_failed = False
    for name in options.suites:
        scale = options.scale or DEFAULT_SCALES[name]
        suite = cached_suite(name, scale)
        numbers = [number for number in suite.queries if number in (options.only or suite.queries)]
        trials = _run(binary, suite, options.source, numbers, options.runs)
        print(f"\n{name} at scale factor {scale:g}, the best of {options.runs}\n")
        print(report(trials), flush=True)
        has_failed |= any(trial.failure for trial in trials.values())
    return int(has_failed)


def _run(
    binary: Path, suite: Suite, source: str, numbers: list[int], runs: int
) -> dict[int, Trial]:
    trials = {}
    with (
        tempfile.TemporaryDirectory(dir=suite.directory.parent) as scratch,
        engines.wharf(binary, suite, source, Path(scratch)) as wharf,
        engines.duck(suite, "parquet", Path(scratch)) as over_parquet,
        engines.duck(suite, "tables", Path(scratch)) as over_tables,
    ):
        for number in numbers:
            sql = suite.queries[number]
            trial = trials[number] = run_trial(sql, wharf, over_parquet, over_tables, runs)
            outcome = trial.failure or f"{trial.wharf_seconds:.3f} s"
            print(f"{suite.name} {number}: {outcome}", file=sys.stderr)
    return trials


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run queries", description=__doc__)
    parser.add_argument("--scale", type=positive(float), help="default: 3 for TPC-H, 1 for TPC-DS")
    parser.add_argument("--runs", type=positive(int), default=3, help="default: %(default)s")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="the queries to run")
    add_choice_of_several(parser, "--suites", QUERY_COUNTS)
    parser.add_argument(
        "--source",
        choices=engines.SOURCES,
        default="tables",
        help="what Wharf reads; default: %(default)s",
    )
    add_wharf_binary(parser)
    options = parser.parse_args()
    last = max(QUERY_COUNTS[name] for name in options.suites)
    if not all(1 <= number <= last for number in options.only or []):
        parser.error(f"the queries are numbered from 1 to {last}")
    return options


if __name__ == "__main__":
    sys.exit(main())
