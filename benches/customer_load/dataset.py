"""Generates the customers once and keeps them as ORC, Parquet and CSV."""

import json
import subprocess
import sysconfig
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, orc, parquet

from customer_load.checks import Checks
from customer_load.expectations import expected_aggregates
from customer_load.schema import COLUMNS

SCALE_FACTOR = 1000
MAX_ROWS = 12_000_000
"""The number of customers at that scale factor."""

INTEGER_TYPES = {"bigint": pa.int64(), "int": pa.int32()}
SCHEMA = pa.schema(
    (column.name, pa.string() if column.is_text else INTEGER_TYPES[column.sql_type])
    for column in COLUMNS
)


@dataclass(frozen=True)
class Dataset:
    directory: Path

    def file(self, file_format: str) -> Path:
        return self.directory / f"customer.{file_format}"

    @property
    def checks_file(self) -> Path:
        return self.directory / "checks.json"

    def checks(self) -> Checks:
        checks: Checks = json.loads(self.checks_file.read_text())
        return checks


def cached_dataset(cache: Path, rows: int) -> Dataset:
    dataset = Dataset(cache / f"customer-{rows}")
    if not dataset.directory.exists():
        cache.mkdir(parents=True, exist_ok=True)
        # The rename comes last, so an interrupted run never leaves half a data set.
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            staged = Dataset(Path(scratch, "staged"))
            _write(_generate(rows, Path(scratch)), staged)
            staged.directory.rename(dataset.directory)
    return dataset


def _generate(rows: int, scratch: Path) -> pa.Table:
    generator = Path(sysconfig.get_path("scripts"), "tpcgen-cli")
    command = [
        *(str(generator), "tpcds", "parquet", "--quiet", "--tables=customer"),
        *(f"--scale-factor={SCALE_FACTOR}", f"--parts={MAX_ROWS // rows}", "--part=1"),
        f"--output-dir={scratch}",
    ]
    subprocess.run(command, check=True)
    (generated,) = scratch.rglob("*.parquet")
    customers = parquet.read_table(generated, columns=SCHEMA.names).slice(0, rows)
    if customers.num_rows != rows:
        raise RuntimeError(f"tpcgen-cli made {customers.num_rows} customers instead of {rows}")
    return customers.cast(SCHEMA)


def _write(customers: pa.Table, dataset: Dataset) -> None:
    dataset.directory.mkdir()
    # 0.8 is the threshold of Hive and Spark; pyarrow's default writes no dictionaries.
    orc.write_table(
        customers, dataset.file("orc"), compression="zlib", dictionary_key_size_threshold=0.8
    )
    parquet.write_table(customers, dataset.file("parquet"), compression="snappy")
    with dataset.file("csv").open("wb") as file:
        write_csv(customers, file)
    dataset.checks_file.write_text(json.dumps(expected_aggregates(customers), indent=1))


def write_csv(customers: pa.Table, file: BinaryIO) -> None:
    options = csv.WriteOptions(include_header=False, delimiter="|", quoting_style="none")
    for batch in customers.to_batches():
        fields = [pc.fill_null(column.cast(pa.string()), r"\N") for column in batch.columns]
        csv.write_csv(pa.table(fields, names=SCHEMA.names), file, options)
