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
from harness.wharf_worker import WharfWorker
from streaming import PASSWORD, Site

pytest.register_assert_rewrite("loading")

DATABASE_NUMBERS = itertools.count(1)


@pytest.fixture(scope="session")
def new_server(tmp_path_factory):
    """Makes a server, not yet started, that can read the files of every test."""

    def make(environment=None, flags=()):
        binary = Path(os.environ["WHARF_BIN"])
        directory = tmp_path_factory.mktemp("wharf")
        return WharfServer(binary, directory, tmp_path_factory.getbasetemp(), environment, flags)

    return make


@pytest.fixture(scope="session")
def new_worker(tmp_path_factory):
    """The same for a worker."""

    def make(*flags, file_root=None):
        binary, directory = Path(os.environ["WHARF_BIN"]), tmp_path_factory.mktemp("worker")
        return WharfWorker(binary, directory, file_root or tmp_path_factory.getbasetemp(), flags)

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


@pytest.fixture(scope="session", params=["two-ports", "single-port"])
def stream_server(request, new_server):
    """Has a password, so that a client which drops its login on a redirect fails."""
    flags = ["--single-port"] if request.param == "single-port" else []
    with new_server({"WHARF_ROOT_PASSWORD": PASSWORD}, flags) as server:
        yield server


@pytest.fixture
def site(stream_server, database):
    with stream_server.connect(PASSWORD) as client:
        client.use_new_database(database)
        yield Site(stream_server, client, database)


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    """`requests` would send even loopback traffic to the caller's proxy."""
    monkeypatch.setenv("no_proxy", LOOPBACK)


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


@pytest.fixture
def report(capsys, request):
    """Prints a figure, even though the test passes."""

    def show(text):
        with capsys.disabled():
            print(f"\n{request.node.name}: {text}")

    return show
