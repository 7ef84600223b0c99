"""The results as Markdown."""

from collections.abc import Sequence

from customer_export.engines import CODECS
from data_sets.files import FORMAT_TITLES
from harness.markdown import table
from loads.report import FIGURE_HEADINGS, figures, setting
from loads.trial import Series


def render(results: Sequence[Series], rows: int) -> str:
    headings = ["Format", "Compression", "Engine", *FIGURE_HEADINGS, "Written"]
    lines = [
        f"{rows:,} TPC-DS customers into one synced file, median of {len(results[0].runs)}.",
        "",
        table(headings, (_cells(series, results) for series in results), text_columns=3),
        "",
        "- pyarrow read every file back, and it was checked against the source.",
        "- Peak memory is the highest resident size during any export. It includes what the engine"
        " still held from its load, and a peer's Python host.",
        *setting(results),
    ]
    return "\n".join(lines)


def _cells(series: Series, results: Sequence[Series]) -> list[str]:
    file_format = series.trial.file_format
    first = next(other for other in results if other.trial.file_format == file_format)
    return [FORMAT_TITLES[file_format], CODECS[file_format], *figures(series, first)]
