"""Loads and exports through an object store that fails, for a while or for good."""

import json
import re
import threading
from collections import Counter
from random import Random

import pymysql
import pytest

from harness.client import broker_clause
from loading import NUMBERS_TABLE, assert_numbers, failed_load, load, numbers_text
from proofs import IS_FULL_SIZE, SEED
from services.faulty_s3 import FAULTS, FaultyS3

NUMBERS = range(5000)


@pytest.fixture(scope="module")
def server(new_server):
    with new_server(flags=["--remote-timeout", "3"]) as server:
        yield server


@pytest.fixture
def store(client):
    client.query(NUMBERS_TABLE)
    with FaultyS3() as store:
        for part in range(5):
            store.objects[f"in/{part % 2}/{part}.csv"] = numbers_text(NUMBERS[part::5]).encode()
        yield store


def export(client, store, prefix="out"):
    """Its one file is large enough to be sent in parts."""
    client.query(
        f"""INSERT INTO FILES("path" = "s3://lake/{prefix}/", "format" = "csv",
        {", ".join(f'"{key}" = "{value}"' for key, value in store.properties.items())})
        SELECT id, repeat(name, 150) FROM t"""
    )


def assert_exported(store, prefix="out"):
    found = {k.partition("/")[2]: v for k, v in store.objects.items() if k.startswith(f"{prefix}/")}
    (manifest,) = [json.loads(found.pop(name)) for name in list(found) if name.startswith("_")]
    assert {file["path"] for file in manifest["files"]} == found.keys()
    lines = b"".join(found.values()).decode().splitlines()
    assert sorted(lines) == sorted(f"{n}\t{f'row number {n}' * 150}" for n in NUMBERS)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_in_each_kind_of_request_is_retried(client, store, fault):
    seen = Counter()

    def first_of_each_kind(operation, key):
        seen[operation] += 1
        return fault if seen[operation] == 1 else None

    store.fault = first_of_each_kind
    load(client, "s3://lake/in/*/*.csv", store.properties)
    assert_numbers(client, NUMBERS)
    export(client, store)
    assert_exported(store)
    assert seen.keys() >= {"page", "get", "put", "begin", "part", "complete"}


def test_faults_at_random_change_no_row(client, store, report):
    random = Random(SEED)
    # A stall uses up a third of the time that retries get.
    brief = [fault for fault in FAULTS if fault != "stall"]
    store.fault = lambda operation, key: random.choice(brief) if random.random() < 0.2 else None
    for lap in range(40 if IS_FULL_SIZE else 2):
        client.query("TRUNCATE TABLE t")
        load(client, "s3://lake/in/", store.properties, label=f"lap{lap}")
        assert_numbers(client, NUMBERS)
        export(client, store, f"out{lap}")
        assert_exported(store, f"out{lap}")
        store.objects = {key: data for key, data in store.objects.items() if key.startswith("in/")}
    faults = sum(count for (_, fault), count in store.faults.items() if fault)
    report(f"{faults} faults in {store.faults.total()} requests")


@pytest.mark.parametrize(
    ("operation", "fault", "cause"),
    [
        ("page", "throttle", "503: SlowDown"),
        ("page", "stall", "timed out"),
        ("page", "cut", "end of file"),
        ("get", "error before", "500: InternalError"),
        ("get", "hang up before", "connection closed"),
    ],
)
def test_a_lasting_fault_ends_a_load_with_its_cause(client, store, operation, fault, cause):
    store.fault = lambda asked, key: fault if asked == operation else None
    assert cause in failed_load(client, "s3://lake/in/", store.properties)["ErrorMsg"]
    assert store.faults[operation, fault] > 1
    store.fault = lambda asked, key: None
    load(client, "s3://lake/in/", store.properties)
    assert_numbers(client, NUMBERS)


@pytest.mark.parametrize("operation", ["part", "put"])
def test_a_lasting_fault_ends_an_export_and_leaves_nothing(client, store, operation):
    load(client, "s3://lake/in/", store.properties)
    store.fault = lambda asked, key: "error after" if asked == operation else None
    with pytest.raises(pymysql.Error, match="500: InternalError"):
        export(client, store)
    assert [key for key in store.objects if key.startswith("out")] == []
    assert store.uploads == {}


@pytest.mark.parametrize("fault", [None, "cut"])
def test_a_file_that_is_replaced_during_a_load_fails_it(client, store, fault):
    """With a cut, the replacement comes between two parts of one reply."""
    reads = Counter()

    def replace(operation, key):
        reads[key] += operation == "get"
        if reads[key] == (2 if fault else 1):
            store.objects[key] = store.objects[key].replace(b"row", b"new")
        return fault if reads[key] == 1 else None

    store.fault = replace
    job = failed_load(client, "s3://lake/in/0/0.csv", store.properties)
    assert "in/0/0.csv" in job["ErrorMsg"]
    assert "changed while it was being read" in job["ErrorMsg"]


def test_after_a_kill_an_export_names_what_may_be_left(own_server, own_client, database):
    """Its keys were never stored, so the next start cannot clean up."""
    with FaultyS3() as store:
        has_begun = threading.Event()
        store.fault = lambda operation, key: has_begun.set() or "stall"
        own_client.query(NUMBERS_TABLE)
        own_client.query(f'EXPORT TABLE t TO "s3://lake/out/" {broker_clause(store.properties)}')
        assert has_begun.wait(120)
        own_server.kill()
    own_server.start()
    with own_server.connect() as client:
        (job,) = client.query(f"SHOW EXPORT FROM {database}")
    assert job[2] == "CANCELLED"
    assert re.search("s3://lake/out/.* may be left", job[10])
