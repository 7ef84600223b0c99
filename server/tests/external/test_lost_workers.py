"""Real workers that are killed or frozen in the middle of their work."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from clusters import IDS, Hold, details, running, until, wait_for_alive
from harness.client import broker_clause
from harness.machine import processor_seconds
from loading import assert_numbers, load, numbers_text, submit, write_numbers
from proofs import assert_tidy
from services.faulty_s3 import FaultyS3

# Three quarters of one worker's half fill a row group, so it has begun a file.
NUMBERS = range(400_000)
FEW = range(3000)
FILL = "INSERT INTO t SELECT value, concat('row number ', value) FROM generate_series(0, {})"


@pytest.fixture
def store():
    with FaultyS3() as store:
        yield store


@pytest.fixture
def cluster(new_server, new_worker):
    with running(new_server, [new_worker(), new_worker()]) as cluster:
        yield cluster


@pytest.fixture
def on_minio(new_server, new_worker, minio, database):
    flags = ["--storage", f"s3://lake/{database}"]
    with running(new_server, [new_worker(), new_worker()], minio.environment(), flags) as cluster:
        yield cluster


def load_until_held(cluster, store):
    """Leaves the second worker waiting for its last file."""
    for part in range(8):
        numbers = NUMBERS[part * len(NUMBERS) // 8 : (part + 1) * len(NUMBERS) // 8]
        store.objects[f"in/{part}.csv"] = numbers_text(numbers).encode()
    watcher = cluster.server.connect()
    watcher.query("USE db")
    store.fault = Hold(lambda _, key: key == "in/7.csv" and details(watcher)["All backends"] == IDS)
    submit(cluster.client, "s3://lake/in/", store.properties)
    assert store.fault.reached.wait(120)
    until(lambda: details(cluster.client)["ScannedRows"] > 0.8 * len(NUMBERS))
    until(lambda: details(cluster.client)["Unfinished backends"] == IDS[1:])
    watcher.connection.close()


@pytest.mark.parametrize("site", ["cluster", "on_minio"])
def test_the_share_of_a_killed_worker_runs_again(site, store, request, minio, database):
    cluster = request.getfixturevalue(site)
    load_until_held(cluster, store)
    cluster.workers[1].kill()
    store.fault.released.set()
    assert f"dpp.norm.ALL={len(NUMBERS)}" in cluster.client.finish_load("job")["EtlInfo"]
    assert details(cluster.client)["All backends"] == IDS
    assert details(cluster.client)["Unfinished backends"] == []
    assert_numbers(cluster.client, NUMBERS)
    assert_tidy(cluster.server) if site == "cluster" else assert_checked(cluster, minio, database)
    wait_for_alive(cluster.client, True, False)
    cluster.workers[1].start()
    wait_for_alive(cluster.client, True, True)


def assert_checked(cluster, minio, prefix):
    result = cluster.server.run("check")
    assert f" {len(minio.keys(prefix + '/'))} files" in result.stdout, result.stderr
    assert result.returncode == 0


def test_a_frozen_worker_is_given_up_and_leaves_nothing_when_it_wakes(cluster, store):
    load_until_held(cluster, store)
    os.kill(cluster.workers[1].pid, signal.SIGSTOP)
    store.fault.released.set()
    cluster.client.finish_load("job")
    os.kill(cluster.workers[1].pid, signal.SIGCONT)
    wait_for_alive(cluster.client, True, True)
    assert_numbers(cluster.client, NUMBERS)
    assert_tidy(cluster.server)


def test_with_no_worker_left_the_coordinator_does_the_work(cluster, store):
    load_until_held(cluster, store)
    assert [worker.stop() for worker in cluster.workers] == [0, 0]
    store.fault.released.set()
    cluster.client.finish_load("job")
    assert details(cluster.client)["All backends"] == [1, *IDS]
    assert_numbers(cluster.client, NUMBERS)


def test_a_cancelled_load_leaves_no_file(cluster, store):
    load_until_held(cluster, store)
    cluster.client.query("CANCEL LOAD WHERE LABEL = 'job'")
    store.fault.released.set()
    assert cluster.client.query("SELECT count(*) FROM t") == [(0,)]
    assert list((cluster.server.data_directory / "tables").iterdir()) == []


def test_a_file_that_lands_after_its_load_is_swept(new_server, new_worker, store, tmp_path):
    keys = {"AWS_ACCESS_KEY_ID": "key", "AWS_SECRET_ACCESS_KEY": "secret"}
    keys["AWS_ENDPOINT_URL"] = store.properties["aws.s3.endpoint"]
    with running(new_server, [new_worker()], keys, ["--storage", "s3://lake/w"]) as cluster:
        store.fault = hold = Hold(lambda operation, _: operation == "put")
        submit(cluster.client, f"file://{write_numbers(tmp_path / 'a.csv', FEW)}")
        assert hold.reached.wait(120)
        cluster.workers[0].kill()
        cluster.client.finish_load("job")
        deleted = []
        store.fault = lambda operation, _: (
            deleted.append(operation) if operation == "delete" else None
        )
        hold.released.set()
        until(lambda: deleted and hold.key not in store.objects)
        assert len(store.objects) == 1
        assert_numbers(cluster.client, FEW)


def while_losing_a_worker(cluster, sql):
    """The coordinator counts on a frozen worker for seconds yet, so the statement is sent to it."""
    os.kill(cluster.workers[1].pid, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(cluster.client.query, sql)
        time.sleep(1)
        cluster.workers[1].kill()
    assert "trying some work again" in cluster.server.log_path.read_text()
    return answer.result()


def test_a_query_starts_over(on_minio):
    on_minio.client.query(FILL.format(NUMBERS[-1]))
    sql = "SELECT id % 2, count(DISTINCT name) FROM t GROUP BY 1 ORDER BY 1"
    assert while_losing_a_worker(on_minio, sql) == [(0, 200_000), (1, 200_000)]


def test_an_insert_starts_over(cluster):
    cluster.client.query(FILL.format(NUMBERS[-1]))
    cluster.client.query("ALTER TABLE t RENAME source")
    cluster.client.query("CREATE TABLE t (id BIGINT, name STRING) PRIMARY KEY (id)")
    while_losing_a_worker(cluster, "INSERT INTO t SELECT * FROM source")
    assert_numbers(cluster.client, NUMBERS)
    cluster.server.stop()
    cluster.server.start()
    assert_tidy(cluster.server)


def test_an_export_starts_over_and_its_late_file_is_swept(cluster, store):
    cluster.client.query(FILL.format(NUMBERS[-1]))
    store.fault = hold = Hold(lambda operation, key: operation == "put" and "_1_0_0." in key)
    cluster.client.query(f'EXPORT TABLE t TO "s3://lake/out/" {broker_clause(store.properties)}')
    assert hold.reached.wait(120)
    cluster.workers[1].kill()
    until(lambda: cluster.client.query("SHOW EXPORT")[0][2] == "FINISHED")
    deleted = []
    store.fault = lambda operation, _: deleted.append(operation) if operation == "delete" else None
    hold.released.set()
    until(lambda: deleted and hold.key not in store.objects)
    found = {key.removeprefix("out/"): data for key, data in store.objects.items()}
    (manifest,) = [json.loads(found.pop(name)) for name in list(found) if name.startswith("_")]
    assert {file["path"] for file in manifest["files"]} == found.keys()
    assert sorted(b"".join(found.values()).splitlines()) == sorted(
        numbers_text(NUMBERS).encode().splitlines()
    )


def test_a_timeout_stops_the_workers(cluster, tmp_path):
    load(cluster.client, f"file://{write_numbers(tmp_path / 'a.csv', NUMBERS)}")

    def busy_seconds():
        before = sum(processor_seconds(worker.pid) for worker in cluster.workers)
        time.sleep(0.5)
        return sum(processor_seconds(worker.pid) for worker in cluster.workers) - before

    cluster.client.query("SET query_timeout = 3")
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(cluster.client.query, "SELECT sum(a.id * b.id % 7) FROM t a, t b")
        until(lambda: busy_seconds() > 0.1)
    with pytest.raises(pymysql.Error, match="time limit"):
        answer.result()
    until(lambda: busy_seconds() < 0.02, seconds=30)
