"""Wharf's memory while a client takes a large result slowly."""

import subprocess
import time

from harness import cli
from harness.machine import peak_memory_bytes
from harness.markdown import megabytes, table
from harness.wharf_server import WharfServer

COPIES = (1, 20)
LINES_PER_SIP = 1000
PAUSE_SECONDS = 0.1


def slow_reader_table(server: WharfServer, lines: list[bytes], seconds: float) -> str:
    rows = [_measure(server, set(lines), copies, seconds) for copies in COPIES]
    headings = ["Rows in the result", "Rows read", "Memory before", "Peak memory"]
    return table(headings, rows, text_columns=0)


def _measure(server: WharfServer, lines: set[bytes], copies: int, seconds: float) -> list[str]:
    # A new process has kept no memory from earlier work.
    server.stop()
    server.start()
    before, read = peak_memory_bytes(server.pid), 0
    sql = f"SELECT orders.* FROM orders, generate_series(1, {copies})"
    with subprocess.Popen([*cli.command(server), "-e", sql], stdout=subprocess.PIPE) as client:
        assert client.stdout is not None
        deadline = time.monotonic() + seconds
        try:
            while time.monotonic() < deadline and read < len(lines) * copies:
                if client.stdout.readline().rstrip(b"\n") not in lines:
                    raise RuntimeError(f"row {read + 1} of {sql} is wrong or missing")
                read += 1
                if read % LINES_PER_SIP == 0:
                    time.sleep(PAUSE_SECONDS)
            peak = peak_memory_bytes(server.pid)
        finally:
            client.kill()
    return [f"{len(lines) * copies:,}", f"{read:,}", megabytes(before), megabytes(peak)]
