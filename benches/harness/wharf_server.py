"""A real `wharf serve` process on free loopback ports."""

import os
import re
import select
import subprocess
from pathlib import Path
from typing import Self

from harness.client import Client
from harness.processes import LOOPBACK, START_TIMEOUT_SECONDS, terminate

READY_LINE = re.compile(rb"Wharf is ready: mysql [\d.]+:(\d+),")


class WharfServer:
    """Keeps its data and log under `directory`, so it can be stopped and started again."""

    def __init__(
        self, binary: Path, directory: Path, file_root: Path, root_password: str = ""
    ) -> None:
        self.binary = binary
        self.data_directory = directory / "data"
        self.log_path = directory / "wharf.log"
        self.file_root = file_root
        self.root_password = root_password

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._process.pid

    def start(self) -> None:
        command: list[str | Path] = [
            *(self.binary, "serve"),
            *("--data-dir", self.data_directory, "--file-root", self.file_root),
            *("--mysql-port", "0", "--http-port", "0", "--backend-port", "0"),
        ]
        # Every flag has a WHARF_* variable, and the caller's must not change the server.
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith("WHARF_")
        }
        if self.root_password:
            environment["WHARF_ROOT_PASSWORD"] = self.root_password
        with self.log_path.open("ab") as log:
            self._process = subprocess.Popen(
                command, env=environment, stdout=subprocess.PIPE, stderr=log
            )
        self.mysql_port = self._wait_for_mysql_port()

    def stop(self) -> int:
        """Stops the server with SIGTERM and returns its exit status."""
        return terminate(self._process)

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def connect(self) -> Client:
        return Client(host=LOOPBACK, port=self.mysql_port, password=self.root_password)

    def _wait_for_mysql_port(self) -> int:
        stdout = self._process.stdout
        assert stdout is not None
        readable, _, _ = select.select([stdout], [], [], START_TIMEOUT_SECONDS)
        line = stdout.readline() if readable else b""
        if ready := READY_LINE.match(line):
            return int(ready[1])
        self.kill()
        raise RuntimeError(f"Wharf did not start: {line!r}\n{self.log_path.read_text()}")
