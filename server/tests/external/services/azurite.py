"""Microsoft's Azure Blob emulator on loopback, with one container and a fresh account key."""

import base64
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

from azure.storage.blob import ContainerClient, generate_container_sas

from harness.cache import cached
from harness.processes import LOOPBACK, Command, Daemon, free_ports

ACCOUNT = "wharftest"
CONTAINER = "lake"


def new_account_key() -> str:
    return base64.b64encode(secrets.token_bytes(64)).decode()


class Azurite:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        (self._port,) = free_ports(1)
        self.endpoint = f"http://{LOOPBACK}:{self._port}/{ACCOUNT}"
        self.account_key = new_account_key()
        self._container = ContainerClient(
            self.endpoint,
            CONTAINER,
            credential={"account_name": ACCOUNT, "account_key": self.account_key},
            use_env_settings=False,
        )

    def __enter__(self) -> Self:
        command: Command = [
            *(cached("node/bin/node"), cached("azurite/node_modules/.bin/azurite-blob")),
            *("--blobHost", LOOPBACK, "--blobPort", str(self._port)),
            *("--location", self._directory, "--disableTelemetry", "--skipApiVersionCheck"),
        ]
        environment = {"AZURITE_ACCOUNTS": f"{ACCOUNT}:{self.account_key}"}
        self._daemon = Daemon(command, environment, self._directory / "azurite.log")
        try:
            self._daemon.wait_for_output("successfully listens")
            self._container.create_container()
        except BaseException:
            self._daemon.kill()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._daemon.kill()

    def upload(self, path: Path, name: str) -> None:
        self._container.upload_blob(name, path.read_bytes())

    def read_only_token(self) -> str:
        expiry = datetime.now(UTC) + timedelta(hours=1)
        return generate_container_sas(
            ACCOUNT, CONTAINER, self.account_key, permission="rl", expiry=expiry
        )
