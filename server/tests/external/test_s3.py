"""Loads from MinIO, and what a failed one says and leaves behind."""

import re
import secrets
import socket

import pytest

from harness.processes import LOOPBACK, START_TIMEOUT_SECONDS
from loading import (
    NUMBERS_TABLE,
    assert_never_shown,
    assert_numbers,
    failed_load,
    load,
    submit,
    write_numbers,
)
from services.minio_users import add_reader

NUMBERS = range(1000)
NUMBERS_URL = "oss://lake/numbers.csv"


@pytest.fixture(scope="module", autouse=True)
def numbers_in_minio(minio, tmp_path_factory):
    minio.upload(write_numbers(tmp_path_factory.mktemp("s3") / "n", NUMBERS), "numbers.csv")


@pytest.fixture(scope="module")
def server(new_server):
    """Logs in detail, which is when a secret is most likely to slip out."""
    with new_server({"RUST_LOG": "debug"}) as server:
        yield server


@pytest.fixture
def client(client):
    client.query(NUMBERS_TABLE)
    return client


@pytest.fixture
def silent_endpoint():
    """Takes connections and never answers, which holds a job in its first request."""
    with socket.create_server((LOOPBACK, 0)) as listener:
        listener.settimeout(START_TIMEOUT_SECONDS)
        yield listener


def submit_to_silent_endpoint(client, minio, listener):
    """Returns the job's connection, once it has made one."""
    endpoint = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    submit(client, NUMBERS_URL, minio.oss_properties() | {"fs.oss.endpoint": endpoint})
    return listener.accept()[0]


@pytest.mark.parametrize(
    ("scheme", "names"),
    [
        ("oss", ["fs.oss.accessKeyId", "fs.oss.accessKeySecret", "fs.oss.endpoint"]),
        ("s3a", ["fs.s3a.access.key", "fs.s3a.secret.key", "fs.s3a.endpoint"]),
        ("s3", ["aws.s3.access_key", "aws.s3.secret_key", "aws.s3.endpoint"]),
        ("obs", ["fs.obs.access.key", "fs.obs.secret.key", "fs.obs.endpoint"]),
    ],
)
def test_each_family_of_properties_signs_in(server, client, minio, scheme, names):
    storage = dict(zip(names, [minio.access_key, minio.secret_key, minio.endpoint], strict=True))
    load(client, f"{scheme}://lake/numbers.csv", storage)
    assert_numbers(client, NUMBERS)
    assert_never_shown(minio.secret_key, server, client)


def test_a_glob_finds_keys_with_awkward_names(client, minio, tmp_path):
    wanted = ["day=1/a b.csv", "day=1/100%+.csv", "day=2/码头#1.csv"]
    unwanted = ["day=1/_temporary.csv", "day=3/a.csv", "day=2/a.txt"]
    for number, name in enumerate(wanted + unwanted):
        minio.upload(write_numbers(tmp_path / "n", [number]), f"glob/{name}")
    load(client, "oss://lake/glob/day=[12]/*.csv", minio.oss_properties())
    assert_numbers(client, range(len(wanted)))


def test_a_wrong_secret_is_named_as_the_cause_but_not_shown(server, client, minio):
    secret = secrets.token_hex(20)
    storage = minio.oss_properties() | {"fs.oss.accessKeySecret": secret}
    job = failed_load(client, NUMBERS_URL, storage)
    assert re.search("(?i)403|signature|denied|refused", job["ErrorMsg"])
    assert_never_shown(secret, server, client)

    load(client, NUMBERS_URL, minio.oss_properties())
    assert_numbers(client, NUMBERS)


@pytest.mark.parametrize("url", ["oss://absent-bucket/numbers.csv", "oss://lake/absent.csv"])
def test_a_missing_bucket_or_file_is_named(server, client, minio, url):
    job = failed_load(client, url, minio.oss_properties())
    assert job["ErrorMsg"].startswith("type:ETL_RUN_FAIL; msg:")
    assert "absent" in job["ErrorMsg"]
    assert_never_shown(minio.secret_key, server, client)


def test_a_dead_endpoint_is_named(server, client, minio, dead_address):
    storage = minio.oss_properties() | {"fs.oss.endpoint": f"http://{dead_address}"}
    assert dead_address in failed_load(client, NUMBERS_URL, storage)["ErrorMsg"]
    assert_never_shown(minio.secret_key, server, client)


def test_a_job_waiting_on_its_store_can_be_cancelled(client, minio, silent_endpoint):
    with submit_to_silent_endpoint(client, minio, silent_endpoint):
        client.query("CANCEL LOAD WHERE LABEL = 'job'")
        assert client.wait_for_load("job")["ErrorMsg"] == "type:USER_CANCEL; msg:user cancel"


def test_kill_9_cancels_a_running_job_and_frees_its_label(
    own_server, own_client, database, minio, silent_endpoint
):
    own_client.query(NUMBERS_TABLE)
    with submit_to_silent_endpoint(own_client, minio, silent_endpoint):
        own_server.kill()
    own_server.start()
    with own_server.connect() as client:
        client.query(f"USE {database}")
        assert client.wait_for_load("job")["State"] == "CANCELLED"
        assert_never_shown(minio.secret_key, own_server, client)
        load(client, NUMBERS_URL, minio.oss_properties())
        assert_numbers(client, NUMBERS)


def test_jobs_on_one_bucket_keep_their_own_keys(client, minio, tmp_path):
    owners = ["alice", "bob"]
    for part in range(40):
        path = write_numbers(tmp_path / "n", range(part * 500, (part + 1) * 500))
        minio.upload(path, f"{owners[part % 2]}/{part}.csv")
    keys = {owner: add_reader(minio, owner) for owner in owners}

    for owner in owners:
        submit(client, f"oss://lake/{owner}/*.csv", keys[owner], label=owner)
    submit(client, "oss://lake/alice/*.csv", keys["bob"], label="crossed")

    states = [client.wait_for_load(label)["State"] for label in [*owners, "crossed"]]
    assert states == ["FINISHED", "FINISHED", "CANCELLED"]
    assert_numbers(client, range(20_000))
