"""Child processes that serve on loopback."""

import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

LOOPBACK = "127.0.0.1"
START_TIMEOUT_SECONDS = 120
STOP_TIMEOUT_SECONDS = 30

Command = Sequence[str | Path]


class Daemon:
    """A running program whose output is appended to `log_path`."""

    def __init__(self, command: Command, environment: Mapping[str, str], log_path: Path) -> None:
        self._log_path = log_path
        with log_path.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(
                command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.pid = self._process.pid

    def output(self) -> str:
        """What this process has printed, without what earlier ones left in the log."""
        return self._log_path.read_bytes()[self._log_start :].decode(errors="replace")

    def wait_until(self, is_ready: Callable[[], object]) -> None:
        """Kills the process and raises if it does not become ready."""
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not is_ready():
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"{self._log_path.stem} did not start:\n{self.output()}")
            time.sleep(0.01)

    def wait_for_output(self, text: str, times: int = 1) -> None:
        self.wait_until(lambda: self.output().count(text) >= times)

    def stop(self) -> int:
        """Sends SIGTERM, then SIGKILL if that is not enough, and returns the exit status."""
        self._process.terminate()
        try:
            return self._process.wait(STOP_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        self._process.kill()
        return self._process.wait()


def run_tool(command: Command, environment: Mapping[str, str]) -> str:
    """Runs a program to its end and returns its output. A failure raises, with that output."""
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=START_TIMEOUT_SECONDS
    )
    if result.returncode != 0:
        raise RuntimeError(f"{command} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def free_ports(count: int) -> list[int]:
    """Distinct unused ports, for programs that cannot pick their own."""
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]
