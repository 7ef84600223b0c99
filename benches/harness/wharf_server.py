"""A real `wharf serve` process on free loopback ports."""

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from harness.client import Client
from harness.processes import LOOPBACK, Command, Daemon

READY_LINE = re.compile(
    r"Wharf is ready: mysql [\d.]+:(\d+), http [\d.]+:(\d+), backend [\d.]+:(\d+)\n"
)


def wharf_version(binary: Path) -> str:
    output = subprocess.check_output([binary, "--version"], text=True)
    return output.strip().removeprefix("wharf ")


def clean_environment() -> dict[str, str]:
    """The caller's own Wharf, Hadoop, AWS and proxy settings must not change a server."""
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("WHARF_", "HADOOP_", "AWS_"))
        and not name.lower().endswith("_proxy")
    }


class WharfServer:
    """Keeps its data and log under `directory`, so it can be stopped and started again."""

    def __init__(
        self,
        binary: Path,
        directory: Path,
        file_root: Path,
        environment: Mapping[str, str] | None = None,
        flags: Sequence[str] = (),
    ) -> None:
        self.wrapper: Command = ()
        """A program that ends by running the server in its own process."""
        self.binary = binary
        self.data_directory = directory / "data"
        self.log_path = directory / "wharf.log"
        self.file_root = file_root
        self.flags = flags
        self.environment = clean_environment() | dict(environment or {})

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def pid(self) -> int:
        return self._daemon.pid

    def start(self) -> None:
        command: Command = [
            *self.wrapper,
            *(self.binary, "serve"),
            *("--data-dir", self.data_directory, "--file-root", self.file_root),
            *("--mysql-port", "0", "--http-port", "0", "--backend-port", "0"),
            *self.flags,
        ]
        self._daemon = Daemon(command, self.environment, self.log_path)
        self._daemon.wait_until(lambda: READY_LINE.search(self._daemon.output()))
        ports = READY_LINE.findall(self._daemon.output())[0]
        self.mysql_port, self.http_port, self.backend_port = map(int, ports)

    def stop(self) -> int:
        """Stops the server with SIGTERM and returns its exit status."""
        return self._daemon.stop()

    def kill(self) -> None:
        self._daemon.kill()

    def wait_for_log(self, text: str, times: int = 1) -> None:
        self._daemon.wait_for_output(text, times)

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """Runs a command such as `check` on the data directory."""
        command = [self.binary, *arguments, "--data-dir", self.data_directory]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def connect(self, password: str = "") -> Client:
        return Client(host=LOOPBACK, port=self.mysql_port, password=password)
