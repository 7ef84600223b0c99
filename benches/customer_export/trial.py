"""One export by one engine: timed, measured and checked."""

import os
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
from pyarrow import csv, orc, parquet

from customer_export.engines import export_statement
from data_sets.checks import Checks, WrongContentsError
from data_sets.customers import CUSTOMER
from data_sets.expectations import expected_aggregates
from harness.isolation import run_isolated
from harness.machine import directory_bytes, peak_memory_bytes, reset_peak_memory
from loads.engines import Trial
from loads.trial import Measurement, start_engine


def measure(trial: Trial, checks: Checks, scratch: Path) -> Measurement:
    """Fills the table from `trial.source`, a Parquet file, and writes the trial's format."""
    return run_isolated(partial(_measure_and_verify, trial, checks), [trial.source], scratch)


def _measure_and_verify(trial: Trial, checks: Checks, directory: Path) -> Measurement:
    output = directory / "files" / "output"
    output.mkdir(parents=True)
    measurement = _measure_here(trial, directory, output)
    (written,) = output.glob("customer*")
    _verify(_read(written, trial.file_format), checks)
    return measurement


def _measure_here(trial: Trial, directory: Path, output: Path) -> Measurement:
    # Wharf may write only beside the file that it loads.
    source = output.parent / trial.source.name
    source.hardlink_to(trial.source)
    home = directory / "engine"
    home.mkdir()
    with start_engine(replace(trial, file_format="parquet", source=source), home) as engine:
        engine.load()
        if trial.engine == "clickhouse":
            # Otherwise its merges would compete with its export.
            engine.execute("SYSTEM START MERGES customer")
            engine.execute("OPTIMIZE TABLE customer FINAL")
        os.sync()
        reset_peak_memory(engine.pid)
        started = time.perf_counter()
        engine.execute(export_statement(trial.engine, trial.file_format, output))
        _sync_files(output)
        seconds = time.perf_counter() - started
        return Measurement(
            seconds, peak_memory_bytes(engine.pid), directory_bytes(output), engine.version()
        )


def _sync_files(directory: Path) -> None:
    """Wharf syncs an export before it answers, and its peers do not."""
    for path in directory.iterdir():
        with path.open("rb") as file:
            os.fsync(file.fileno())


def _read(path: Path, file_format: str) -> pa.Table:
    schema = CUSTOMER.schema
    if file_format != "csv":
        return (orc if file_format == "orc" else parquet).read_table(path).cast(schema)
    return csv.read_csv(
        path,
        csv.ReadOptions(column_names=schema.names),
        csv.ParseOptions(delimiter="|"),
        csv.ConvertOptions(column_types=schema, null_values=[r"\N"], strings_can_be_null=True),
    )


def _verify(customers: pa.Table, checks: Checks) -> None:
    differences = [
        f"{expression} is {found[expression]!r}, but the source has {value!r}"
        for found, expected in zip(expected_aggregates(CUSTOMER, customers), checks, strict=True)
        for expression, value in expected.items()
        if found[expression] != value
    ]
    if differences:
        raise WrongContentsError("\n".join(differences))
