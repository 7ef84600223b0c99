"""Sends one chunked CSV body, made by repeating the customers, and reads the peak memory."""

import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa

from data_sets.checks import Checks, verify
from data_sets.customers import CUSTOMER
from data_sets.expectations import expected_aggregates
from harness.isolation import run_isolated
from harness.machine import peak_memory_bytes
from harness.markdown import megabytes, table
from harness.stream_load import require_loaded
from keyed_load.engines import wharf
from keyed_load.parts import Bench

CHUNK_BYTES = 1 << 20


@dataclass(frozen=True)
class Body:
    """The first `size_bytes` of a file that starts again at its end."""

    source: Path
    size_bytes: int

    def chunks(self) -> Iterator[bytes]:
        remaining = self.size_bytes
        while remaining:
            with self.source.open("rb") as file:
                while chunk := file.read(min(CHUNK_BYTES, remaining)):
                    remaining -= len(chunk)
                    yield chunk


def report(bench: Bench) -> str:
    body = _whole_lines(bench.dataset.file("csv"), bench.options.body_mb * 10**6)
    count = sum(chunk.count(b"\n") for chunk in body.chunks())
    rows = []
    for model in ("DUPLICATE", "UNIQUE"):
        measure = partial(_measure, bench, model, body, count, _checks(bench, model, count))
        seconds, peak_bytes = run_isolated(measure, [body.source], bench.scratch)
        rate = megabytes(body.size_bytes / seconds)
        rows.append([f"{model} KEY", f"{seconds:.1f}", f"{rate}/s", megabytes(peak_bytes)])
        print(f"Wharf: {', '.join(rows[-1])}", file=sys.stderr)
    return (
        f"One chunked CSV body of {megabytes(body.size_bytes)}: {count:,} rows with "
        f"{min(count, bench.options.rows):,} distinct keys, one run.\n\n"
        + table(["Table", "Seconds", "Rate", "Wharf's peak memory"], rows, text_columns=1)
    )


def _whole_lines(source: Path, min_bytes: int) -> Body:
    with source.open("rb") as file:
        file.seek(min_bytes % source.stat().st_size)
        return Body(source, min_bytes + len(file.readline()))


def _checks(bench: Bench, model: str, count: int) -> Checks:
    customers = bench.customers()
    copies = count // customers.num_rows + 1 if model == "DUPLICATE" else 1
    return expected_aggregates(CUSTOMER, pa.concat_tables([customers] * copies).slice(0, count))


def _measure(
    bench: Bench, model: str, body: Body, count: int, checks: Checks, directory: Path
) -> tuple[float, int]:
    with wharf.start(bench.wharf, directory, model) as engine:
        started = time.perf_counter()
        reply = engine.stream_csv(body.chunks())
        seconds = time.perf_counter() - started
        # Taken before the checks, whose queries need memory of their own.
        peak_bytes = peak_memory_bytes(engine.pid)
        require_loaded(reply, count)
        verify(checks, engine.query_row)
    return seconds, peak_bytes
