"""One load by one engine: timed, measured and checked."""

import importlib
import time
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from statistics import median

from data_sets.checks import Checks, verify
from harness.isolation import run_isolated
from harness.machine import peak_memory_bytes
from loads.engines import Engine, Trial


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_memory_bytes: int
    stored_bytes: int
    engine_version: str


@dataclass
class Series:
    """Every run of one trial."""

    trial: Trial
    runs: list[Measurement] = field(default_factory=list)

    def __post_init__(self) -> None:
        # The file may be gone by the time of the report.
        self.source_bytes = self.trial.source.stat().st_size

    @property
    def median_seconds(self) -> float:
        return median(run.seconds for run in self.runs)


def measure(trial: Trial, checks: Checks, scratch: Path) -> Measurement:
    return run_isolated(partial(_measure_here, trial, checks), [trial.source], scratch)


def _measure_here(trial: Trial, checks: Checks, directory: Path) -> Measurement:
    with start_engine(trial, directory) as engine:
        started = time.perf_counter()
        engine.load()
        seconds = time.perf_counter() - started
        # Taken before the checks, whose queries need memory of their own.
        measurement = Measurement(
            seconds, peak_memory_bytes(engine.pid), engine.stored_bytes(), engine.version()
        )
        verify(checks, engine.query_row, trial.table.name)
    return measurement


def start_engine(trial: Trial, directory: Path) -> AbstractContextManager[Engine]:
    # Imported by name, so that the process holds no other engine's library.
    module = importlib.import_module(f"loads.engines.{trial.engine}")
    engine: AbstractContextManager[Engine] = module.start(trial, directory)
    return engine
