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


def main() -> int:
    options = _options()
    binary = options.wharf or build_wharf()
    print(f"Wharf {wharf_version(binary)}, DuckDB {duckdb.__version__}; {describe_hardware()}")
    has_failed = False
    for name in options.suites:
        suite = cached_suite(name, options.scale)
        numbers = [number for number in suite.queries if number in (options.only or suite.queries)]
        trials = {
            source: _run(binary, suite, source, numbers, options.runs) for source in options.sources
        }
        print(f"\n{name} at scale factor {options.scale:g}, the best of {options.runs}\n")
        print(report(trials), flush=True)
        has_failed |= any(trial.failure for by in trials.values() for trial in by.values())
    return int(has_failed)


def _run(
    binary: Path, suite: Suite, source: str, numbers: list[int], runs: int
) -> dict[int, Trial]:
    trials = {}
    with (
        tempfile.TemporaryDirectory(dir=suite.directory.parent) as scratch,
        engines.wharf(binary, suite, source, Path(scratch)) as wharf,
        engines.duck(suite, source, Path(scratch)) as duck,
    ):
        for number in numbers:
            trial = trials[number] = run_trial(suite.queries[number], wharf, duck, runs)
            outcome = trial.failure or f"{trial.wharf_seconds:.2f} s"
            print(f"{suite.name} {number} over {source}: {outcome}", file=sys.stderr)
    return trials


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run queries", description=__doc__)
    parser.add_argument("--scale", type=positive(float), default=1, help="default: %(default)s")
    parser.add_argument("--runs", type=positive(int), default=3, help="default: %(default)s")
    parser.add_argument("--only", type=int, nargs="+", metavar="N", help="the queries to run")
    add_choice_of_several(parser, "--suites", QUERY_COUNTS)
    add_choice_of_several(parser, "--sources", engines.SOURCES, default="tables")
    add_wharf_binary(parser)
    options = parser.parse_args()
    last = max(QUERY_COUNTS[name] for name in options.suites)
    if not all(1 <= number <= last for number in options.only or []):
        parser.error(f"the queries are numbered from 1 to {last}")
    return options


if __name__ == "__main__":
    sys.exit(main())
