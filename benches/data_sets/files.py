"""Keeps a table's rows as files. Each is written when it is first asked for."""

import json
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import orc, parquet

from data_sets.checks import Checks
from data_sets.expectations import expected_aggregates
from data_sets.table import Table

FORMAT_TITLES = {
    "orc": "ORC",
    "parquet": "Parquet",
    "csv": "CSV",
    "quoted.csv": "quoted CSV",
    "json": "JSON lines",
}
BATCH_ROWS = 1 << 16


@dataclass(frozen=True)
class Dataset:
    table: Table
    directory: Path
    generate: Callable[[], pa.Table]

    def rows(self) -> pa.Table:
        return parquet.read_table(self.file("parquet"))

    def file(self, file_format: str) -> Path:
        rows = self.generate if file_format == "parquet" else self.rows
        name = f"{self.table.name}.{file_format}"
        return self._kept(name, lambda file: WRITERS[file_format](rows(), file))

    def checks(self) -> Checks:
        def write(file: BinaryIO) -> None:
            file.write(json.dumps(expected_aggregates(self.table, self.rows())).encode())

        checks: Checks = json.loads(self._kept("aggregates.json", write).read_text())
        return checks

    def _kept(self, name: str, write: Callable[[BinaryIO], None]) -> Path:
        path = self.directory / name
        if not path.exists():
            self.directory.mkdir(parents=True, exist_ok=True)
            # The rename comes last, so an interrupted run never leaves half a file.
            with tempfile.TemporaryDirectory(dir=self.directory) as scratch:
                with Path(scratch, name).open("wb") as file:
                    write(file)
                Path(scratch, name).rename(path)
        return path


def run_tpcgen(suite: str, options: list[str], output: Path) -> None:
    generator = Path(sysconfig.get_path("scripts"), "tpcgen-cli")
    command = [str(generator), suite, "parquet", "--quiet", *options, f"--output-dir={output}"]
    subprocess.run(command, check=True)


def generated_table(suite: str, table: Table, options: list[str]) -> pa.Table:
    with tempfile.TemporaryDirectory() as scratch:
        run_tpcgen(suite, [f"--tables={table.name}", *options], Path(scratch))
        (generated,) = Path(scratch).rglob("*.parquet")
        return parquet.read_table(generated, columns=table.schema.names).cast(table.schema)


def write_csv(rows: pa.Table, file: BinaryIO, separator: str = "|", quote: str = "") -> None:
    def line(batch: pa.RecordBatch) -> list[pa.Array | str]:
        fields = (_text(column, quote, null=r"\N") for column in batch.columns)
        return [pc.binary_join_element_wise(*fields, separator)]

    _write_lines(rows, line, file)


def _write_json(rows: pa.Table, file: BinaryIO) -> None:
    def line(batch: pa.RecordBatch) -> list[pa.Array | str]:
        parts: list[pa.Array | str] = []
        for name, column in zip(batch.schema.names, batch.columns, strict=True):
            parts += [f'{"," if parts else "{"}"{name}":', _text(column, '"', null="null")]
        return [*parts, "}"]

    _write_lines(rows, line, file)


def _text(values: pa.Array, quote: str, null: str) -> pa.Array:
    """No generated value holds a quote, a backslash or a bar, so nothing is escaped."""
    text = values.cast(pa.string())
    if quote and pa.types.is_string(values.type):
        text = pc.binary_join_element_wise(quote, text, quote, "")
    return pc.fill_null(text, null)


def _write_lines(
    rows: pa.Table, parts: Callable[[pa.RecordBatch], list[pa.Array | str]], file: BinaryIO
) -> None:
    for batch in rows.to_batches(BATCH_ROWS):
        lines = pc.binary_join_element_wise(*parts(batch), "\n", "")
        file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py() or 0])


WRITERS: dict[str, Callable[[pa.Table, BinaryIO], None]] = {
    # 0.8 is the threshold of Hive and Spark; pyarrow's default writes no dictionaries.
    "orc": partial(orc.write_table, compression="zlib", dictionary_key_size_threshold=0.8),
    "parquet": partial(parquet.write_table, compression="snappy"),
    "csv": write_csv,
    "quoted.csv": partial(write_csv, separator=",", quote='"'),
    "json": _write_json,
}
