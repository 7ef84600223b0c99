"""A real MinIO server on a free loopback port, with one bucket and fresh keys."""

import os
import secrets
import socket
import subprocess
import time
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

from minio import Minio

from harness.processes import LOOPBACK, START_TIMEOUT_SECONDS, terminate

BUCKET = "lake"
REGION = "us-east-1"


class MinioServer:
    """Runs the program that MINIO_BIN names, keeping its objects and log under `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.log_path = directory / "minio.log"
        self.access_key = secrets.token_hex(10)
        self.secret_key = secrets.token_hex(20)
        self.address = f"{LOOPBACK}:{_free_port()}"
        self.endpoint = f"http://{self.address}"
        self._client = Minio(
            endpoint=self.address,
            access_key=self.access_key,
            secret_key=self.secret_key,
            secure=False,
            region=REGION,
        )

    def __enter__(self) -> Self:
        command: list[str | Path] = [
            *(os.environ["MINIO_BIN"], "server", self.directory / "objects"),
            *("--address", self.address, "--certs-dir", self.directory / "certs"),
        ]
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.directory),
            "MINIO_ROOT_USER": self.access_key,
            "MINIO_ROOT_PASSWORD": self.secret_key,
            # The console listens on every interface, and the update check goes online.
            "MINIO_BROWSER": "off",
            "MINIO_UPDATE": "off",
        }
        with self.log_path.open("ab") as log:
            self._process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            self._wait_until_ready()
            self._client.make_bucket(bucket_name=BUCKET)
        except BaseException:
            terminate(self._process)
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        terminate(self._process)

    def upload(self, path: Path, key: str) -> None:
        self._client.fput_object(bucket_name=BUCKET, object_name=key, file_path=str(path))

    def oss_properties(self) -> dict[str, str]:
        return {
            "fs.oss.accessKeyId": self.access_key,
            "fs.oss.accessKeySecret": self.secret_key,
            "fs.oss.endpoint": self.endpoint,
        }

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not self._accepts_writes():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"MinIO did not start:\n{self.log_path.read_text()}")
            time.sleep(0.05)

    def _accepts_writes(self) -> bool:
        connection = HTTPConnection(self.address, timeout=5)
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()


def _free_port() -> int:
    # MinIO cannot pick a port itself.
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])
