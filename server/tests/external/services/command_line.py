"""The mysql 9 and mariadb command-line clients, in batch mode."""

import os
import subprocess
from dataclasses import dataclass

from harness.cache import cached
from harness.client import REPLY_TIMEOUT_SECONDS
from harness.processes import LOOPBACK
from harness.wharf_server import WharfServer

PROGRAMS = {"mysql": str(cached("mysql/bin/mysql")), "mariadb": "mariadb"}


@dataclass(frozen=True)
class CommandLine:
    program: str
    server: WharfServer

    def attempt(self, script: str, *options: str) -> subprocess.CompletedProcess[str]:
        command = [
            *(PROGRAMS[self.program], "--no-defaults", "--batch", "--user=root"),
            *(f"--host={LOOPBACK}", f"--port={self.server.mysql_port}"),
            *("--default-character-set=utf8mb4", *options),
        ]
        if self.program == "mariadb" and not any("--ssl" in option for option in options):
            # From 11.4 it refuses a server without TLS.
            command.append("--skip-ssl")
        return subprocess.run(
            command,
            input=script,
            env={"PATH": os.environ["PATH"]},
            capture_output=True,
            encoding="utf-8",
            timeout=REPLY_TIMEOUT_SECONDS,
        )

    def run(self, script: str, *options: str) -> list[list[str]]:
        """Returns the cells of each line printed, headings included."""
        result = self.attempt(script, *options)
        if result.returncode != 0:
            raise RuntimeError(f"{self.program} failed: {result.stderr}")
        return [line.split("\t") for line in result.stdout.splitlines()]
