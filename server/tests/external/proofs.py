"""What proofs share: their size, a client of both protocols, and the checks after a crash."""

import json
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import count
from random import Random

from harness.client import REPLY_TIMEOUT_SECONDS
from harness.processes import LOOPBACK
from harness.stream_load import AUTHORIZATION, load_path

IS_FULL_SIZE = os.environ.get("WHARF_FULL_SIZE") == "1"
SEED = int(os.environ.get("WHARF_SEED", "1"))
# Seventy of these are too many for a commit to go inline.
PAD = "x" * 4000


class User:
    """Works in the database `db`."""

    def __init__(self, server):
        self.server = server
        self.client = server.connect()
        self.query = self.client.query
        if ("db",) in self.query("SHOW DATABASES"):
            self.query("USE db")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.client.connection.close()

    def call(self, method, path, body=None, **headers):
        port = self.server.backend_port
        with closing(HTTPConnection(LOOPBACK, port, timeout=REPLY_TIMEOUT_SECONDS)) as connection:
            connection.request(method, path, body, {"Authorization": AUTHORIZATION, **headers})
            return json.load(connection.getresponse())

    def try_stream(self, table, rows, **headers):
        return self.call("PUT", load_path("db", table), tsv(rows), **headers)

    def stream(self, table, rows, **headers):
        reply = self.try_stream(table, rows, **headers)
        assert reply["Status"] == "Success", reply

    def end_prepared(self, label, operation):
        reply = self.call("PUT", "/api/db/_stream_load_2pc", label=label, txn_operation=operation)
        assert reply["status"] == "Success", reply

    def step(self, verb, label, table, rows=()):
        """Of a StarRocks transaction."""
        path = f"/api/transaction/{verb}"
        reply = self.call("PUT", path, tsv(rows), label=label, db="db", table=table)
        assert reply["Status"] == "OK", reply

    def label_state(self, label):
        state = self.call("GET", f"/api/db/get_load_state?label={label}")["state"]
        return state if state in ("VISIBLE", "PREPARED") else None

    def load(self, label, *descriptions):
        self.query(f"LOAD LABEL {label} ({', '.join(descriptions)}) WITH BROKER")
        self.client.finish_load(label, REPLY_TIMEOUT_SECONDS)


def tsv(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


def infile(path, rows, table):
    path.write_bytes(tsv(rows))
    return f'DATA INFILE("file://{path}") INTO TABLE {table}'


def assert_tidy(server):
    """The server is idle or stopped. Every file is sound, and none is there that no table holds."""
    result = server.run("check")
    assert result.returncode == 0, result.stdout + result.stderr
    paths = list((server.data_directory / "tables").rglob("*"))
    files = [path for path in paths if path.is_file()]
    assert len(files) == int(re.search(r"(\d+) files", result.stdout)[1]), files
    assert {path for path in paths if path.is_dir()} <= {up for f in files for up in f.parents}
    assert not any(path.is_file() for path in (server.data_directory / "tmp").rglob("*"))


def assert_exports_whole(directory):
    """Every file is a manifest or is listed in one, and every file that is listed is there."""
    listed = {}
    for manifest in directory.rglob("_manifest_*.json"):
        listed[manifest] = manifest.stat().st_size
        for file in json.loads(manifest.read_text())["files"]:
            listed[manifest.parent / file["path"]] = file["bytes"]
    assert {p: p.stat().st_size for p in directory.rglob("*") if p.is_file()} == listed
    assert list(directory.rglob("__starrocks_export_tmp*")) == []


@contextmanager
def repeating(server, actions, seed, excused=lambda error: False, stop=None):
    """Repeats each action on a connection of its own. Yields an event that any failure sets."""
    stop = stop or threading.Event()

    def repeat(number, action, user):
        random = Random(f"{seed} {number}")
        try:
            with user:
                while not stop.is_set():
                    action(user, random)
        except Exception as error:
            if not excused(error):
                stop.set()
                raise

    users = [User(server) for _ in actions]
    with ThreadPoolExecutor(len(actions)) as pool:
        running = [pool.submit(repeat, *each) for each in zip(count(), actions, users)]
        try:
            yield stop
        finally:
            stop.set()
    for each in running:
        each.result()
