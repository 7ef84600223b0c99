"""A real `wharf worker` process on a free loopback port."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from harness.processes import LOOPBACK, Command, Daemon
from harness.wharf_server import clean_environment

READY_LINE = re.compile(r"Wharf worker is ready: [\d.]+:(\d+)\n")
TOKEN = "a token for tests"


class WharfWorker:
    """Keeps its port when it is started again."""

    def __init__(
        self, binary: Path, directory: Path, file_root: Path, flags: Sequence[str] = ()
    ) -> None:
        self.wrapper: Command = ()
        """A program that ends by running the worker in its own process."""
        self.binary = binary
        self.directory = directory
        self.log_path = directory / "worker.log"
        self.flags = ("--cluster-token", TOKEN, "--file-root", str(file_root), *flags)
        self.port = 0

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        # It holds nothing that a clean stop would save, and it may be frozen.
        self.kill()

    @property
    def pid(self) -> int:
        return self._daemon.pid

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def start(self) -> None:
        self.directory.mkdir(exist_ok=True)
        command = [*self.wrapper, self.binary, "worker", "--port", str(self.port), *self.flags]
        environment = clean_environment() | {"TMPDIR": str(self.directory)}
        self._daemon = Daemon(command, environment, self.log_path)
        self._daemon.wait_until(lambda: READY_LINE.search(self._daemon.output()))
        self.port = int(READY_LINE.findall(self._daemon.output())[0])

    def stop(self) -> int:
        return self._daemon.stop()

    def kill(self) -> None:
        self._daemon.kill()


def coordinator_flags(workers: Iterable[WharfWorker]) -> list[str]:
    addresses = ",".join(worker.address for worker in workers)
    return ["--cluster-token", TOKEN, "--workers", addresses]
