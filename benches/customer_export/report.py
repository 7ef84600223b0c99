"""The results as Markdown."""

from collections.abc import Sequence
from statistics import median

from customer_export.engines import CODECS
from customer_load.engines import ENGINE_TITLES, FORMAT_TITLES
from customer_load.report import Series, speed_ratio
from harness.machine import describe_hardware
from harness.markdown import megabytes, table


def render(results: Sequence[Series], rows: int) -> str:
    versions = {series.trial.engine: series.runs[0].engine_version for series in results}
    peers = [engine for engine in versions if engine != "wharf" and "wharf" in versions]
    headings = [
        *("Format", "Compression", "Engine", "Seconds", "Range"),
        *(f"Speed vs {ENGINE_TITLES[peer]}" for peer in peers),
        *("Peak memory", "Written"),
    ]
    lines = [
        f"{rows:,} TPC-DS customers into one synced file, median of {len(results[0].runs)}.",
        "",
        table(headings, (_cells(series, peers, results) for series in results), text_columns=3),
        "",
        "- pyarrow read every file back, and it was checked against the source.",
        "- Peak memory is the highest resident size during any export. It includes what the engine"
        " still held from its load, and a peer's Python host.",
        f"- Hardware: {describe_hardware()}.",
        *(f"- {ENGINE_TITLES[engine]} {version}" for engine, version in versions.items()),
    ]
    return "\n".join(lines)


def _cells(series: Series, peers: Sequence[str], results: Sequence[Series]) -> list[str]:
    trial = series.trial
    seconds = [run.seconds for run in series.runs]
    return [
        FORMAT_TITLES[trial.file_format],
        CODECS[trial.file_format],
        trial.title,
        f"{series.median_seconds:.2f}",
        f"{min(seconds):.2f} to {max(seconds):.2f}",
        *(speed_ratio(series, peer, results) for peer in peers),
        megabytes(max(run.peak_memory_bytes for run in series.runs)),
        megabytes(median(run.stored_bytes for run in series.runs)),
    ]
