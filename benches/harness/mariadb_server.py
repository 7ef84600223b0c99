"""A real MariaDB server on a free loopback port. Its `root` has no password."""

import getpass
import os
from pathlib import Path
from typing import Self

from harness.client import Client
from harness.processes import LOOPBACK, Command, Daemon, free_ports, run_tool

SERVER = Path("/usr/sbin/mariadbd")
"""Where `install_mariadb_server` in `install.sh` puts it."""


class MariadbServer:
    """Keeps its data, socket and log under `directory`, and reads no option file."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        (self.mysql_port,) = free_ports(1)

    def __enter__(self) -> Self:
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.directory)}
        options = [
            "--no-defaults",
            f"--datadir={self.directory / 'mariadb'}",
            f"--user={getpass.getuser()}",
            "--skip-name-resolve",
        ]
        without_password = "--auth-root-authentication-method=normal"
        run_tool(["mariadb-install-db", *options, without_password, "--skip-test-db"], environment)
        command: Command = [
            SERVER,
            *options,
            *(f"--bind-address={LOOPBACK}", f"--port={self.mysql_port}"),
            # Relative to the data directory, since a socket's path must be short.
            *("--socket=mariadb.sock", "--pid-file=mariadb.pid"),
            *("--character-set-server=utf8mb4", "--default-time-zone=+00:00"),
        ]
        self._daemon = Daemon(command, environment, self.directory / "mariadb.log")
        self._daemon.wait_for_output("ready for connections")
        return self

    def __exit__(self, *exception: object) -> None:
        self._daemon.stop()

    @property
    def pid(self) -> int:
        return self._daemon.pid

    def version(self) -> str:
        with self.connect() as client:
            return f"MariaDB {client.query('SELECT version()')[0][0].partition('-')[0]}"

    def connect(self) -> Client:
        return Client(host=LOOPBACK, port=self.mysql_port, password="")
