"""The times of a suite's queries, as a table, and a line on how the answers compared."""

from collections.abc import Callable, Collection, Iterable
from statistics import geometric_mean

from harness.markdown import table
from queries.trial import Trial

HEADINGS = ["Query", "Rows", "Wharf", "DuckDB, Parquet", "Ratio", "DuckDB, tables", "Ratio"]


def report(trials: dict[int, Trial]) -> str:
    agreed = {number: trial for number, trial in trials.items() if not trial.failure}
    rows = [[str(number), f"{it.rows:,}", *_figures([it], sum)] for number, it in agreed.items()]
    if agreed:
        rows.append(["Total", "", *_figures(agreed.values(), sum)])
        rows.append(["Geometric mean", "", *_figures(agreed.values(), geometric_mean)])
    tied = [number for number, trial in agreed.items() if trial.has_ties]
    empty = [number for number, trial in agreed.items() if trial.rows == 0]
    lines = [
        table(HEADINGS, rows, text_columns=1),
        "",
        f"{len(agreed)} of {len(trials)} queries agree with DuckDB.",
        f"Compared with their ties broken: {_listed(tied)}. With no rows: {_listed(empty)}.",
        *(f"FAILED: query {number}: {it.failure}" for number, it in trials.items() if it.failure),
    ]
    return "\n".join(lines)


def _figures(trials: Collection[Trial], combine: Callable[[Iterable[float]], float]) -> list[str]:
    ours = combine(trial.wharf_seconds for trial in trials)
    cells = [f"{ours * 1000:,.0f} ms"]
    for theirs in (
        combine(trial.parquet_seconds for trial in trials),
        combine(trial.tables_seconds for trial in trials),
    ):
        cells += [f"{theirs * 1000:,.0f} ms", f"{ours / theirs:.2f}"]
    return cells


def _listed(numbers: list[int]) -> str:
    return ", ".join(map(str, numbers)) or "none"
