"""kill -9 at random moments, and backups, under writers and readers of every kind."""

import threading
from http.client import HTTPException
from random import Random

import pymysql

from harness.minio_server import BUCKET
from ledger import Ledger, whole_batches
from proofs import IS_FULL_SIZE, SEED, User, assert_exports_whole, assert_tidy, repeating

KILLS = 1000 if IS_FULL_SIZE else 8
LONGEST_LIFE_SECONDS = 0.4 if IS_FULL_SIZE else 1.5
FIRST_CLIENT_ERROR = 2000


def is_lost_connection(error):
    is_clients = isinstance(error, pymysql.OperationalError) and error.args[0] >= FIRST_CLIENT_ERROR
    return is_clients or isinstance(error, OSError | HTTPException)


def test_no_kill_loses_an_acknowledged_write(own_server, tmp_path, report):
    server, random, killed = own_server, Random(SEED), threading.Event()
    with User(server) as user:
        ledger = Ledger(user, tmp_path)

    def is_excused(error):
        return killed.is_set() and is_lost_connection(error)

    for life in range(KILLS):
        killed.clear()
        with repeating(server, ledger.actions(), (SEED, life), is_excused) as failed:
            failed.wait(random.uniform(0.02, LONGEST_LIFE_SECONDS))
            killed.set()
            server.kill()
        server.start()
        assert_tidy(server)
        assert_exports_whole(ledger.exports)
        with User(server) as user:
            ledger.settle(user)
    assert len(ledger.present) > KILLS
    report(f"{KILLS} kills, {next(ledger.batches) - 1} writes begun")


def test_backups_to_a_bucket_under_writers_restore_to_one_moment(
    own_server, new_server, minio, tmp_path
):
    keys = {
        "AWS_ACCESS_KEY_ID": minio.access_key,
        "AWS_SECRET_ACCESS_KEY": minio.secret_key,
        "AWS_ENDPOINT_URL": minio.endpoint,
    }
    own_server.environment |= keys
    place, taken = f"s3://{BUCKET}/{tmp_path.name}/nightly", []
    with User(own_server) as user:
        ledger = Ledger(user, tmp_path)
        ledger.load(user, Random(SEED))
    with repeating(own_server, ledger.actions(), SEED) as failed:
        for _ in range(4):
            failed.wait(0.5)
            before = set(ledger.present)
            result = own_server.run("backup", place, "--keep", "3")
            assert result.returncode == 0, result.stderr
            taken.append((result.stdout.split()[2].rstrip(":"), before, next(ledger.batches)))

    assert (
        "has no backup named"
        in new_server(keys).run("restore", place, "--backup", taken[0][0]).stderr
    )
    for name, before, first_after in taken[1:]:
        restored = new_server(keys)
        result = restored.run("restore", place, "--backup", name)
        assert result.returncode == 0, result.stderr
        with restored, User(restored) as user:
            assert_tidy(restored)
            found = whole_batches(user)
        assert before & ledger.present <= found
        assert max(found) < first_after
