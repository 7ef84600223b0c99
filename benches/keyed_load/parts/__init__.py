"""The benchmark's parts. Each module's `report(bench)` measures one and returns Markdown."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import pyarrow as pa
from pyarrow import parquet

from data_sets.files import Dataset
from harness.isolation import run_isolated
from keyed_load.options import Options
from loads.engines import ENGINE_TITLES

Result = TypeVar("Result")


@dataclass(frozen=True)
class Bench:
    options: Options
    wharf: Path | None
    dataset: Dataset
    scratch: Path

    def customers(self) -> pa.Table:
        return parquet.read_table(self.dataset.file("parquet"))

    def run_each_engine(
        self, measure: Callable[[str, Path], Result], sources: Sequence[Path]
    ) -> dict[str, list[Result]]:
        """Calls `measure(engine, directory)` for every run."""
        results: dict[str, list[Result]] = {engine: [] for engine in self.options.engines}
        # Engines take turns, so that a noisy minute does not fall on one of them alone.
        for _ in range(self.options.runs):
            for engine, runs in results.items():
                runs.append(run_isolated(partial(measure, engine), sources, self.scratch))
                print(f"{ENGINE_TITLES[engine]}: {runs[-1]}", file=sys.stderr)
        return results
