"""The results as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from customer_load.engines import ENGINE_TITLES, FORMAT_TITLES, Trial
from customer_load.trial import Measurement
from harness.machine import describe_hardware
from harness.markdown import megabytes, table


@dataclass
class Series:
    """Every run of one trial."""

    trial: Trial
    runs: list[Measurement] = field(default_factory=list)

    @property
    def median_seconds(self) -> float:
        return median(run.seconds for run in self.runs)


def render(results: Sequence[Series], rows: int) -> str:
    versions = {series.trial.engine: series.runs[0].engine_version for series in results}
    peers = [engine for engine in versions if engine != "wharf" and "wharf" in versions]
    headings = [
        *("Source", "Engine", "Seconds", "Range"),
        *(f"Speed vs {ENGINE_TITLES[peer]}" for peer in peers),
        *("Peak memory", "Stored"),
    ]
    lines = [
        f"{rows:,} TPC-DS customers into a synced table, median of {len(results[0].runs)}.",
        "",
        table(headings, (_cells(series, peers, results) for series in results), text_columns=2),
        "",
        "- Every load was checked against its source.",
        "- Peak memory is the highest resident size of any run. A peer's includes its Python host.",
        f"- Hardware: {describe_hardware()}.",
        *(f"- {ENGINE_TITLES[engine]} {version}" for engine, version in versions.items()),
    ]
    return "\n".join(lines)


def _cells(series: Series, peers: Sequence[str], results: Sequence[Series]) -> list[str]:
    trial = series.trial
    seconds = [run.seconds for run in series.runs]
    return [
        f"{FORMAT_TITLES[trial.file_format]}, {megabytes(trial.source.stat().st_size)}",
        trial.title,
        f"{series.median_seconds:.2f}",
        f"{min(seconds):.2f} to {max(seconds):.2f}",
        *(speed_ratio(series, peer, results) for peer in peers),
        megabytes(max(run.peak_memory_bytes for run in series.runs)),
        megabytes(median(run.stored_bytes for run in series.runs)),
    ]


def speed_ratio(series: Series, peer: str, results: Sequence[Series]) -> str:
    """Wharf's rate over the peer's for the same format, so above 1 means Wharf is faster."""
    if series.trial.engine != "wharf":
        return ""
    for other in results:
        if (other.trial.engine, other.trial.file_format) == (peer, series.trial.file_format):
            return f"{other.median_seconds / series.median_seconds:.2f}x"
    return "n/a"
