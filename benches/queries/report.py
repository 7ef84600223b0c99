"""The times of a suite's queries, as a table, and a line on how the answers compared."""

from collections.abc import Callable, Iterable
from statistics import geometric_mean

from harness.markdown import table
from queries.trial import Trial

Trials = dict[str, dict[int, Trial]]
"""By source, and then by the query's number."""


def report(trials: Trials) -> str:
    first = next(iter(trials.values()))
    agreed = [number for number in first if not any(by[number].failure for by in trials.values())]
    headings = ["Query", "Rows"]
    for source in trials:
        headings += [f"Wharf, {source}", f"DuckDB, {source}", "Ratio"]

    def figures(numbers: list[int], combine: Callable[[Iterable[float]], float]) -> list[str]:
        cells = []
        for by_number in trials.values():
            ours = combine(by_number[number].wharf_seconds for number in numbers)
            theirs = combine(by_number[number].duckdb_seconds for number in numbers)
            cells += [f"{ours * 1000:,.0f} ms", f"{theirs * 1000:,.0f} ms", f"{ours / theirs:.1f}"]
        return cells

    rows = [[str(number), f"{first[number].rows:,}", *figures([number], sum)] for number in agreed]
    if agreed:
        rows.append(["Total", "", *figures(agreed, sum)])
        rows.append(["Geometric mean", "", *figures(agreed, geometric_mean)])
    tied = [number for number in agreed if any(by[number].has_ties for by in trials.values())]
    empty = [number for number in agreed if first[number].rows == 0]
    lines = [
        table(headings, rows, text_columns=1),
        "",
        f"{len(agreed)} of {len(first)} queries agree with DuckDB.",
        f"Compared with their ties broken: {_listed(tied)}. With no rows: {_listed(empty)}.",
    ]
    lines += [
        f"FAILED: query {number} over {source}: {trial.failure}"
        for source, by_number in trials.items()
        for number, trial in by_number.items()
        if trial.failure
    ]
    return "\n".join(lines)


def _listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers)) or "none"
