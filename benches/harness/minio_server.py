"""A real MinIO server on a free loopback port, with one bucket and fresh keys."""

import os
import secrets
from http.client import HTTPConnection
from pathlib import Path
from typing import Self

from minio import Minio

from harness.processes import LOOPBACK, Command, Daemon, free_ports

BUCKET = "lake"
REGION = "us-east-1"


class MinioServer:
    """Runs `binary`, keeping its objects and log under `directory`."""

    def __init__(self, binary: Path, directory: Path) -> None:
        self.binary = binary
        self.directory = directory
        self.access_key = secrets.token_hex(10)
        self.secret_key = secrets.token_hex(20)
        (self.port,) = free_ports(1)
        self.address = f"{LOOPBACK}:{self.port}"
        self.endpoint = f"http://{self.address}"
        self._client = Minio(
            endpoint=self.address,
            access_key=self.access_key,
            secret_key=self.secret_key,
            secure=False,
            region=REGION,
        )

    def __enter__(self) -> Self:
        command: Command = [
            *(self.binary, "server", self.directory / "objects"),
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
        self._daemon = Daemon(command, environment, self.directory / "minio.log")
        try:
            self._daemon.wait_until(self._accepts_writes)
            self._client.make_bucket(bucket_name=BUCKET)
        except BaseException:
            self._daemon.kill()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._daemon.stop()

    def upload(self, path: Path, key: str) -> None:
        self._client.fput_object(bucket_name=BUCKET, object_name=key, file_path=str(path))

    def keys(self, prefix: str) -> list[str]:
        found = self._client.list_objects(bucket_name=BUCKET, prefix=prefix, recursive=True)
        return [str(entry.object_name) for entry in found]

    def environment(self) -> dict[str, str]:
        return {
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_ENDPOINT_URL": self.endpoint,
        }

    def oss_properties(self) -> dict[str, str]:
        return {
            "fs.oss.accessKeyId": self.access_key,
            "fs.oss.accessKeySecret": self.secret_key,
            "fs.oss.endpoint": self.endpoint,
        }

    def _accepts_writes(self) -> bool:
        connection = HTTPConnection(self.address, timeout=5)
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False
        finally:
            connection.close()
