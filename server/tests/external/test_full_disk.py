"""A data directory on a small file system of its own, which only the server's process sees."""

import errno
import subprocess
from pathlib import Path

import pymysql
import pytest

from proofs import PAD, User, assert_exports_whole, infile

FULL = "No space left on device"
ROWS = [(n, PAD) for n in range(100)]


@pytest.fixture
def small_disk(new_server):
    """The holder keeps the file system alive while the server restarts."""
    server = new_server()
    server.data_directory.mkdir()
    mount = 'mount -t tmpfs -o size=32m none "$0" && echo mounted && exec cat'
    command = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", mount]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*command, server.data_directory], **pipes) as holder:
        assert holder.stdout.readline() == b"mounted\n"
        server.wrapper = [
            "nsenter",
            f"--target={holder.pid}",
            "--user",
            "--mount",
            "--preserve-credentials",
        ]
        with server:
            yield server, Path(f"/proc/{holder.pid}/root{server.data_directory}")


def fill(path):
    with path.open("ab", buffering=0) as filler, pytest.raises(OSError, match=FULL) as refusal:  # noqa: PT012
        while True:
            filler.write(bytes(1 << 16))
    assert refusal.value.errno == errno.ENOSPC


def make_tables(user):
    user.client.use_new_database("db")
    for table in ("t", "spare"):
        user.query(f"CREATE TABLE {table} (id INT, pad STRING) PRIMARY KEY (id)")
    user.stream("t", ROWS)
    user.query(
        "INSERT INTO spare SELECT value, md5(CAST(value AS STRING)) FROM generate_series(1, 200000)"
    )


def test_writes_fail_and_reads_go_on_until_there_is_room(small_disk, tmp_path):
    server, disk = small_disk
    source = infile(tmp_path / "more", [(n, "new") for n in range(200)], "t")
    with User(server) as user:
        make_tables(user)
        user.stream("t", [(500, PAD)] * 100, label="promised", two_phase_commit="true")
        user.query('ADMIN SET FRONTEND CONFIG ("max_broker_load_job_concurrency" = "0")')
        user.query(f"LOAD LABEL waiting ({source}) WITH BROKER")
        fill(disk / "filler")
        files = set(disk.glob("tables/*/*/*"))

        for sql in [
            "INSERT INTO t VALUES (1, 'new')",
            "DELETE FROM t WHERE id = 2",
            "CREATE TABLE u (id INT)",
        ]:
            with pytest.raises(pymysql.Error, match=FULL):
                user.query(sql)
        assert FULL in user.try_stream("t", ROWS, label="again")["Message"]
        user.query('ADMIN SET FRONTEND CONFIG ("max_broker_load_job_concurrency" = "5")')
        assert FULL in user.client.wait_for_load("waiting")["ErrorMsg"]
        assert user.query("SELECT * FROM t ORDER BY id") == ROWS
        user.query(f'SELECT * FROM t INTO OUTFILE "file://{tmp_path}/out/"')
        assert_exports_whole(tmp_path / "out")
        assert set(disk.glob("tables/*/*/*")) == files

        (disk / "filler").unlink()
        user.stream("t", ROWS, label="again")
        user.load("waiting", source)
        user.end_prepared("promised", "commit")
        assert user.query("SELECT count(*), sum(pad = 'new') FROM t") == [(201, 200)]


def test_a_load_that_fills_the_disk_gives_the_space_back(small_disk):
    server, disk = small_disk
    with User(server) as user:
        make_tables(user)
        files = set(disk.glob("tables/*/*/*"))
        noise = ", ".join(f"md5(concat(value, '{salt}'))" for salt in range(8))
        with pytest.raises(pymysql.Error, match=FULL):
            user.query(
                f"INSERT INTO t SELECT value, concat({noise}) FROM generate_series(1, 250000)"
            )
        assert set(disk.glob("tables/*/*/*")) == files
        user.stream("t", [(n, "new") for n in range(100, 150)])
        assert user.query("SELECT count(*) FROM t") == [(150,)]


def test_a_server_starts_on_a_full_disk_and_can_free_space(small_disk):
    server, disk = small_disk
    with User(server) as user:
        make_tables(user)
    fill(disk / "filler")
    server.kill()
    server.start()
    fill(disk / "filler")
    with User(server) as user:
        assert user.query("SELECT * FROM t ORDER BY id") == ROWS
        user.query("DROP TABLE spare FORCE")
        user.query("INSERT INTO t VALUES (100, 'new')")
        assert user.query("SELECT count(*) FROM t") == [(101,)]
