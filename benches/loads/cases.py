"""What is loaded. A case sets a few trials side by side, and the first is the one on trial."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from data_sets.checks import Checks
from data_sets.customers import CUSTOMER, cached_customers
from data_sets.expectations import expected_aggregates, repeated
from data_sets.files import FORMAT_TITLES, Dataset
from data_sets.lineitem import cached_lineitem
from data_sets.logs import cached_logs
from harness.cache import cached
from harness.delay_proxy import DelayProxy
from harness.minio_server import BUCKET, MinioServer
from loads.engines import RemoteCopy, Trial, can_read
from loads.reshaping import reshaped

FILE_FORMATS = ("orc", "parquet", "csv")
STREAM_FORMATS = ("json", "quoted.csv")
DELAY_MILLISECONDS = 30
GROWTH = 10


@dataclass(frozen=True)
class Case:
    title: str
    trials: list[tuple[Trial, Checks]]


@dataclass(frozen=True)
class Bench:
    rows: int
    """Of customers. The other tables grow in step."""
    formats: list[str]
    engines: list[str]
    wharf: Path | None
    scratch: Path
    services: ExitStack

    @property
    def customers(self) -> Dataset:
        return cached_customers(cached("bench"), self.rows)

    def wharf_trials(self, dataset: Dataset, formats: tuple[str, ...]) -> Iterator[Trial]:
        for name in (name for name in formats if name in self.formats):
            yield Trial("wharf", dataset.table, name, dataset.file(name), self.wharf)

    def beside_peers(self, title: str, trial: Trial, checks: Checks) -> Case:
        engines = (engine for engine in self.engines if can_read(engine, trial.file_format))
        trials = [(replace(trial, engine=engine), checks) for engine in engines]
        return Case(f"{title}, {FORMAT_TITLES[trial.file_format]}", trials)

    def files(self, title: str, dataset: Dataset) -> Iterator[Case]:
        for trial in self.wharf_trials(dataset, FILE_FORMATS):
            yield self.beside_peers(title, trial, dataset.checks())


def _customers(bench: Bench) -> Iterator[Case]:
    return bench.files("Customers", bench.customers)


def _lineitem(bench: Bench) -> Iterator[Case]:
    return bench.files("Line items", cached_lineitem(cached("bench"), bench.rows / 2_000_000))


def _logs(bench: Bench) -> Iterator[Case]:
    return bench.files("Logs", cached_logs(cached("bench"), max(bench.rows // 6, 1)))


def _stream(bench: Bench) -> Iterator[Case]:
    for trial in bench.wharf_trials(bench.customers, STREAM_FORMATS):
        yield bench.beside_peers("Stream Load", trial, bench.customers.checks())


def _set_where(bench: Bench) -> Iterator[Case]:
    checks = expected_aggregates(CUSTOMER, reshaped(bench.customers.rows()))
    for trial in bench.wharf_trials(bench.customers, FILE_FORMATS):
        yield bench.beside_peers("SET and WHERE", replace(trial, reshapes=True), checks)


def _minio(bench: Bench) -> Iterator[Case]:
    minio = bench.services.enter_context(MinioServer(cached("minio/bin/minio"), bench.scratch))
    endpoints = {
        delay: bench.services.enter_context(DelayProxy(minio.port, delay / 1000)).endpoint
        for delay in (DELAY_MILLISECONDS, 0)
    }
    for trial in bench.wharf_trials(bench.customers, FILE_FORMATS):
        minio.upload(trial.source, trial.source.name)
        url, trials = f"oss://{BUCKET}/{trial.source.name}", []
        for delay, endpoint in endpoints.items():
            copy = RemoteCopy(url, minio.oss_properties() | {"fs.oss.endpoint": endpoint})
            remote = replace(trial, remote_copy=copy, remark=f"{delay} ms a request")
            trials.append((remote, bench.customers.checks()))
        yield Case(f"From MinIO, {FORMAT_TITLES[trial.file_format]}", trials)


def _growth(bench: Bench) -> Iterator[Case]:
    checks = bench.customers.checks()
    for trial in bench.wharf_trials(bench.customers, ("parquet",)):
        copies = bench.scratch / "copies"
        copies.mkdir()
        for number in range(GROWTH):
            (copies / f"{number}.parquet").hardlink_to(trial.source)
        large = replace(trial, source=copies / "0.parquet", pattern="*", remark=f"{GROWTH} copies")
        yield Case("Growth, Parquet", [(large, repeated(checks, GROWTH)), (trial, checks)])


PARTS: dict[str, Callable[[Bench], Iterator[Case]]] = {
    "customers": _customers,
    "lineitem": _lineitem,
    "logs": _logs,
    "stream": _stream,
    "set": _set_where,
    "minio": _minio,
    "growth": _growth,
}
WHARF_ONLY_PARTS = {"minio", "growth"}
