"""Most tests share one server and get a database and a source directory of their own."""

import itertools
import os
import socket
from pathlib import Path

import pytest

from harness.cache import cached
from harness.minio_server import MinioServer
from harness.processes import LOOPBACK
from harness.wharf_server import WharfServer

pytest.register_assert_rewrite("loading")

DATABASE_NUMBERS = itertools.count(1)


@pytest.fixture(scope="session")
def new_server(tmp_path_factory):
    """Makes a server, not yet started, that can read the files of every test."""

    def make(environment=None):
        binary = Path(os.environ["WHARF_BIN"])
        directory = tmp_path_factory.mktemp("wharf")
        return WharfServer(binary, directory, tmp_path_factory.getbasetemp(), environment)

    return make


@pytest.fixture(scope="session")
def server(new_server):
    with new_server() as server:
        yield server


@pytest.fixture
def own_server(new_server):
    with new_server() as server:
        yield server


@pytest.fixture
def database():
    return f"db{next(DATABASE_NUMBERS)}"


@pytest.fixture
def client(server, database):
    with server.connect() as client:
        client.use_new_database(database)
        yield client


@pytest.fixture
def own_client(own_server, database):
    with own_server.connect() as client:
        client.use_new_database(database)
        yield client


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    with MinioServer(cached("minio/bin/minio"), tmp_path_factory.mktemp("minio")) as minio:
        yield minio


@pytest.fixture
def dead_address():
    """Refuses connections. The port stays reserved, so no other server can take it."""
    with socket.socket() as reserved:
        reserved.bind((LOOPBACK, 0))
        yield f"{LOOPBACK}:{reserved.getsockname()[1]}"
