"""A coordinator and its workers, each worker pinned to one core."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness.client import Client
from harness.machine import processor_seconds
from harness.wharf_server import WharfServer
from harness.wharf_worker import WharfWorker, coordinator_flags


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    coordinator_seconds: float
    """Of processor time, as is the next."""
    worker_seconds: float


@dataclass
class Site:
    server: WharfServer
    workers: list[WharfWorker]
    client: Client
    loads: int = 0

    def load(self, files: Path, table: str, clauses: str = "") -> Cost:
        """It learns of the end from the log, since polling would be most of what it measures."""
        self.loads += 1
        label, started, before = f"load{self.loads}", time.perf_counter(), self._used()
        self.client.query(
            f'LOAD LABEL {label} (DATA INFILE("file://{files}") INTO TABLE {table} {clauses})'
        )
        self.server.wait_for_log("load ended", self.loads)
        seconds, after = time.perf_counter() - started, self._used()
        details = self.client.finish_load(label)["JobDetails"]
        if f"{10_000 + len(self.workers)}]" not in details:
            raise RuntimeError(f"not every worker took part: {details}")
        return Cost(seconds, after[0] - before[0], after[1] - before[1])

    def coordinator_rate(self) -> float:
        """The share of a core that the coordinator uses, over three seconds of a load."""
        time.sleep(1)
        before = self._used()[0]
        time.sleep(3)
        return (self._used()[0] - before) / 3

    def _used(self) -> tuple[float, float]:
        workers = sum(processor_seconds(worker.pid) for worker in self.workers)
        return processor_seconds(self.server.pid), workers


@contextmanager
def start(binary: Path, count: int, file_root: Path, directory: Path) -> Iterator[Site]:
    cores = sorted(os.sched_getaffinity(0))
    with ExitStack() as stack:
        workers = [WharfWorker(binary, directory / f"worker{n}", file_root) for n in range(count)]
        for number, worker in enumerate(workers):
            worker.wrapper = ("taskset", "--cpu-list", str(cores[number % len(cores)]))
            stack.enter_context(worker)
        server = WharfServer(binary, directory, file_root, flags=coordinator_flags(workers))
        stack.enter_context(server).wait_for_log("a worker is alive", count)
        client = stack.enter_context(server.connect())
        client.use_new_database("bench")
        yield Site(server, workers, client)
