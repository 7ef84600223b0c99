"""The results as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median

from harness.machine import describe_hardware
from harness.markdown import megabytes, table
from loads.engines import ENGINE_TITLES
from loads.trial import Series

FIGURE_HEADINGS = ["Seconds", "Range", "Time over the first's", "Peak memory"]


def render(results: Mapping[str, Sequence[Series]]) -> str:
    every = [series for case in results.values() for series in case]
    rows = (
        [title, megabytes(series.source_bytes), *figures(series, case[0])]
        for title, case in results.items()
        for series in case
    )
    lines = [
        f"Loads into a synced table, median of {len(every[0].runs)}.",
        "",
        table(["Work", "File", "Engine", *FIGURE_HEADINGS, "Stored"], rows, text_columns=3),
        "",
        "- Every load was checked against its source.",
        "- Peak memory is the highest resident size of any run. A peer's includes its Python host.",
        *setting(every),
    ]
    return "\n".join(lines)


def figures(series: Series, first: Series) -> list[str]:
    seconds = [run.seconds for run in series.runs]
    return [
        series.trial.title,
        f"{series.median_seconds:.2f}",
        f"{min(seconds):.2f} to {max(seconds):.2f}",
        "" if series is first else f"{series.median_seconds / first.median_seconds:.2f}x",
        megabytes(max(run.peak_memory_bytes for run in series.runs)),
        megabytes(median(run.stored_bytes for run in series.runs)),
    ]


def setting(every: Iterable[Series]) -> list[str]:
    versions = {series.trial.engine: series.runs[0].engine_version for series in every}
    return [
        f"- Hardware: {describe_hardware()}.",
        *(f"- {ENGINE_TITLES[engine]} {version}" for engine, version in versions.items()),
    ]
