"""The `mariadb` command, a client fast enough for the server to show."""

import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from harness.machine import processor_seconds
from harness.mariadb_server import MariadbServer
from harness.processes import LOOPBACK
from harness.wharf_server import WharfServer

DATABASE = "bench"

Server = WharfServer | MariadbServer


@dataclass(frozen=True, order=True)
class Timing:
    seconds: float
    server_processor_seconds: float


def command(server: Server) -> list[str]:
    """Prints each row as it comes, with tabs between its values."""
    return [
        *("mariadb", "--no-defaults", "--skip-ssl", "--user=root"),
        *(f"--host={LOOPBACK}", f"--port={server.mysql_port}"),
        *("--batch", "--raw", "--quick", "--skip-column-names", DATABASE),
    ]


def run_script(server: Server, script: str, expected_lines: list[bytes], scratch: Path) -> Timing:
    """Raises unless the output is `expected_lines`, which are sorted, in some order."""
    statements, output = scratch / "script.sql", scratch / "output.tsv"
    statements.write_text(script)
    with statements.open("rb") as stdin, output.open("wb") as stdout:
        start, used = time.perf_counter(), processor_seconds(server.pid)
        subprocess.run(command(server), stdin=stdin, stdout=stdout, check=True)
        timing = Timing(time.perf_counter() - start, processor_seconds(server.pid) - used)
    if sorted(output.read_bytes().splitlines()) != expected_lines:
        raise RuntimeError(f"{type(server).__name__} gave wrong rows for {script.splitlines()[0]}")
    return timing
