"""Prints the results on stdout and progress on stderr."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from data_sets.checks import WrongContentsError
from harness.build import build_wharf
from harness.cache import cached
from loads.cases import PARTS, Bench, Case
from loads.chart import draw
from loads.options import parse_options
from loads.report import render
from loads.trial import Series, measure


def main() -> None:
    options = parse_options()
    wharf = options.wharf or (build_wharf() if "wharf" in options.engines else None)
    cached("bench").mkdir(parents=True, exist_ok=True)
    results = {}
    for part in options.parts:
        print(f"Preparing the part '{part}' in {cached('bench')}", file=sys.stderr)
        # The system's temporary directory may be in memory, where a sync costs nothing.
        with tempfile.TemporaryDirectory(dir=cached("bench")) as name, ExitStack() as services:
            scratch = Path(name)
            bench = Bench(options.rows, options.formats, options.engines, wharf, scratch, services)
            for case in (case for case in PARTS[part](bench) if case.trials):
                results[case.title] = _run(case, options.runs, scratch)
    if not results:
        sys.exit("none of these engines reads any of these formats in any of these parts")
    print(render(results))
    if options.chart:
        options.chart.write_text(draw(results))


def _run(case: Case, runs: int, scratch: Path) -> list[Series]:
    results = [Series(trial) for trial, _ in case.trials]
    # Engines take turns, so that a noisy minute does not fall on one of them alone.
    for _ in range(runs):
        for series, (trial, checks) in zip(results, case.trials, strict=True):
            name = f"{case.title}, {trial.title}"
            try:
                series.runs.append(measure(trial, checks, scratch))
            except WrongContentsError as error:
                sys.exit(f"{name}: the table differs from its source:\n{error}")
            print(f"{name}: {series.runs[-1].seconds:.2f} s", file=sys.stderr)
    return results


if __name__ == "__main__":
    main()
