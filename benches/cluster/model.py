"""What each part of a load costs its coordinator, and what that would come to with many workers."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import pyarrow as pa
from pyarrow import parquet

from cluster.site import Cost, Site, start
from data_sets.customers import CUSTOMER
from data_sets.files import Dataset
from harness.markdown import table

MANY_WORKERS = 17
MANY_FILES = 1000
COPIES = 4
REPEATS = 7

WORKER_CORES = 16
WORKER_GIGABYTES = 100
FILE_GIGABYTES = 0.25
HEADINGS = (
    "Workers",
    "Source",
    "Workers' time",
    "Coordinator's",
    "Of the ideal speed",
    "Cores to watch them",
)


@dataclass(frozen=True)
class Prices:
    """Seconds of the coordinator's processor. A commit and a share also wait for a sync."""

    commit: float
    share: float
    source_file: float
    written_file: float
    gigabyte: float
    watching: float
    """For each second that a share runs: its reports of progress, and probes."""
    worker_gigabyte: float
    """Seconds of a worker's."""


def report(binary: Path, customers: Dataset, scratch: Path) -> str:
    with tempfile.TemporaryDirectory(dir=scratch) as directory:
        prices = _measure(binary, customers.file("parquet"), Path(directory))
    measured = [
        ("A job and its commit", prices.commit),
        ("Each worker's share", prices.share),
        ("Each source file", prices.source_file),
        ("Each file written", prices.written_file),
        ("Each GB of source, for the descriptions of what it becomes", prices.gigabyte),
        ("Each second that a share runs, for progress and probes", prices.watching),
    ]
    rows = [(name, f"{1000 * seconds:.2f} ms") for name, seconds in measured]
    rows.append(("For comparison, a worker's core for each GB", f"{prices.worker_gigabyte:.1f} s"))
    modelled = [_predict(prices, workers) for workers in (10, 100, 1000)]
    return f"{table(('Cost', 'Measured'), rows, 1)}\n\nA model:\n\n{table(HEADINGS, modelled, 0)}"


def _predict(prices: Prices, workers: int) -> list[str]:
    gigabytes, working = workers * WORKER_GIGABYTES, WORKER_GIGABYTES * prices.worker_gigabyte
    working /= WORKER_CORES
    serial = prices.commit + workers * prices.share + gigabytes * prices.gigabyte
    serial += gigabytes / FILE_GIGABYTES * (prices.source_file + prices.written_file)
    times = (f"{working:.0f} s", f"{serial:.1f} s", f"{working / (working + serial):.0%}")
    return [
        f"{workers:,}",
        f"{gigabytes / 1000:,.0f} TB",
        *times,
        f"{workers * prices.watching:.2f}",
    ]


def _measure(binary: Path, customers: Path, directory: Path) -> Prices:
    """Each price is the difference between two loads that are otherwise alike."""
    for number in range(MANY_FILES):
        parquet.write_table(pa.table({"k": [number]}), directory / f"small{number:04}.parquet")
    parquet.write_table(pa.table({"k": range(MANY_FILES)}), directory / "all.parquet")
    for number in range(COPIES):
        (directory / f"copy{number}.parquet").hardlink_to(customers)
    (directory / "few").mkdir()
    for number in range(MANY_WORKERS):
        (directory / f"few/{number}.parquet").hardlink_to(directory / f"small{number:04}.parquet")
    few = directory / "few/*.parquet"

    (directory / "one").mkdir()
    with start(binary, 1, directory, directory / "one") as site:
        tiny, alone = _usual(site, directory / "all.parquet"), _usual(site, few)
        many_read = _usual(site, directory / "small*.parquet")
        many_written = _usual(site, directory / "all.parquet", "PARTITION BY (k)")
        site.client.query(CUSTOMER.wharf_definition)
        with ThreadPoolExecutor(1) as sampler:
            watching = sampler.submit(site.coordinator_rate)
            large = site.load(directory / "copy*.parquet", CUSTOMER.name)
    (directory / "many").mkdir()
    with start(binary, MANY_WORKERS, directory, directory / "many") as site:
        site.client.query('ADMIN SET FRONTEND CONFIG ("min_bytes_per_broker_scanner" = "1")')
        shared = _usual(site, few)

    def more(cost: Cost, than: Cost, count: float) -> float:
        return (cost.coordinator_seconds - than.coordinator_seconds) / count

    gigabytes, written_file = (
        COPIES * customers.stat().st_size / 1e9,
        more(many_written, tiny, MANY_FILES - 1),
    )
    return Prices(
        commit=tiny.coordinator_seconds,
        share=more(shared, alone, MANY_WORKERS - 1),
        source_file=more(many_read, tiny, MANY_FILES - 1),
        written_file=written_file,
        gigabyte=more(large, tiny, gigabytes) - watching.result() * large.seconds / gigabytes,
        watching=watching.result(),
        worker_gigabyte=large.worker_seconds / gigabytes,
    )


def _usual(site: Site, files: Path, partitioning: str = "") -> Cost:
    costs = []
    for _ in range(REPEATS):
        name = f"t{site.loads}"
        site.client.query(f"CREATE TABLE {name} (k BIGINT NOT NULL) {partitioning}")
        costs.append(site.load(files, name))
    usual = median(cost.coordinator_seconds for cost in costs)
    return next(cost for cost in costs if cost.coordinator_seconds == usual)
