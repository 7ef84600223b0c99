"""Loads from a real HDFS with simple authentication, and across a NameNode failover."""

import os
import re
import signal
import time

import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from loading import NUMBERS_TABLE, assert_numbers, failed_load, load, submit, write_numbers
from services.hdfs import BLOCK_BYTES, HdfsCluster

ALICES_NUMBERS = range(120_000)
BOBS_NUMBERS = range(120_000, 121_000)


@pytest.fixture(scope="module")
def hdfs(tmp_path_factory):
    alice, bob = tmp_path_factory.mktemp("alice"), tmp_path_factory.mktemp("bob")
    names = [f"row number {number}" for number in ALICES_NUMBERS]
    table = pa.table({"id": ALICES_NUMBERS, "name": names})
    write_numbers(alice / "numbers.csv", ALICES_NUMBERS)
    orc.write_table(table, alice / "numbers.orc", compression="uncompressed")
    parquet.write_table(table, alice / "numbers.parquet", compression="none")
    assert all(path.stat().st_size > BLOCK_BYTES for path in alice.iterdir())
    write_numbers(bob / "day=1/part-0", BOBS_NUMBERS[:500])
    write_numbers(bob / "day=2/part-0", BOBS_NUMBERS[500:])
    write_numbers(bob / "day=2/_SUCCESS", [-1])
    with HdfsCluster(tmp_path_factory.mktemp("hdfs")) as hdfs:
        hdfs.put(alice, "/alice", user="alice")
        hdfs.put(bob, "/bob", user="bob")
        yield hdfs


@pytest.fixture
def client(client):
    client.query(NUMBERS_TABLE)
    return client


def identity(user):
    return {"hadoop.security.authentication": "simple", "username": user, "password": ""}


@pytest.mark.parametrize("suffix", ["csv", "orc", "parquet"])
def test_a_file_of_several_blocks_loads(client, hdfs, suffix):
    load(client, f"{hdfs.url}/alice/numbers.{suffix}", identity("alice"))
    assert_numbers(client, ALICES_NUMBERS)


@pytest.mark.parametrize("path", ["/bob/day={1,2}/*", "/bob"])
def test_a_glob_or_a_directory_skips_marker_files(client, hdfs, path):
    load(client, hdfs.url + path, identity("bob"))
    assert_numbers(client, BOBS_NUMBERS)


def test_each_job_reads_as_its_own_user(client, hdfs):
    submit(client, f"{hdfs.url}/alice/numbers.csv", identity("alice"), label="alice")
    submit(client, f"{hdfs.url}/bob/*/*", identity("bob"), label="bob")
    submit(client, f"{hdfs.url}/alice/numbers.csv", identity("bob"), label="crossed")
    client.finish_load("alice")
    client.finish_load("bob")
    assert re.search("(?i)permission denied", client.wait_for_load("crossed")["ErrorMsg"])
    assert_numbers(client, [*ALICES_NUMBERS, *BOBS_NUMBERS])


def test_a_missing_file_is_named(client, hdfs):
    job = failed_load(client, f"{hdfs.url}/alice/absent.csv", identity("alice"))
    assert "/alice/absent.csv" in job["ErrorMsg"]


def test_a_dead_namenode_is_named(client, dead_address):
    job = failed_load(client, f"hdfs://{dead_address}/numbers.csv", identity("alice"))
    assert dead_address in job["ErrorMsg"]


def test_loads_follow_the_active_namenode(client, tmp_path, tmp_path_factory):
    for part in range(3):
        write_numbers(tmp_path / f"{part}.csv", range(part * 100, (part + 1) * 100))
    with HdfsCluster(tmp_path_factory.mktemp("hdfs"), high_availability=True) as hdfs:
        hdfs.put(tmp_path, "/alice", user="alice")
        storage = identity("alice") | hdfs.ha_properties()
        load(client, f"{hdfs.url}/alice/0.csv", storage, label="first_is_active")

        hdfs.make_standby("nn1")
        hdfs.make_active("nn2")
        load(client, f"{hdfs.url}/alice/1.csv", storage, label="first_is_standby")

        hdfs.kill("nn1")
        load(client, f"{hdfs.url}/alice/2.csv", storage, label="first_is_dead")
    assert_numbers(client, range(300))


def test_a_load_outlives_one_datanode_and_not_the_last(client, tmp_path):
    numbers = range(600_000)
    with HdfsCluster(tmp_path, datanodes=2) as hdfs:
        hdfs.put(write_numbers(tmp_path / "numbers.csv", numbers), "/t.csv", user="alice")
        first, last = hdfs.datanodes
        # Frozen, it takes requests and answers none. So it dies with some of them open.
        os.kill(hdfs.pid(first), signal.SIGSTOP)
        submit(client, f"{hdfs.url}/t.csv", identity("alice"))
        time.sleep(1)
        hdfs.kill(first)
        client.finish_load("job")
        assert_numbers(client, numbers)

        hdfs.kill(last)
        job = failed_load(client, f"{hdfs.url}/t.csv", identity("alice"), label="again")
        assert re.search("t.csv.*DataNode", job["ErrorMsg"])
