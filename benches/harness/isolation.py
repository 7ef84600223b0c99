"""Keeps one measurement from paying for another."""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")


def run_isolated(
    measure: Callable[[Path], Result], sources: Iterable[Path], scratch: Path
) -> Result:
    """Calls `measure` with a new directory, once `sources` are in the page cache.

    It runs in a fresh process, so that an embedded engine's peak memory is its own.
    """
    for source in sources:
        _read_into_page_cache(source)
    # Otherwise this measurement's fsync would pay for the writes of the one before.
    os.sync()
    with (
        tempfile.TemporaryDirectory(dir=scratch) as directory,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
    ):
        return process.submit(measure, Path(directory)).result()


def _read_into_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        while file.read(1 << 20):
            pass
