"""Loads from an HDFS that only admits principals of a real KDC."""

import base64
import re

import pytest

from loading import (
    NUMBERS_TABLE,
    assert_never_shown,
    assert_numbers,
    failed_load,
    load,
    submit,
    write_numbers,
)
from services.hdfs import SERVER_PRINCIPAL, WEB_PRINCIPAL, HdfsCluster
from services.kdc import start_kdc

NUMBERS = {"alice": range(10_000), "bob": range(10_000, 20_000)}


@pytest.fixture(scope="module")
def realm(tmp_path_factory):
    principals = [SERVER_PRINCIPAL, WEB_PRINCIPAL, *NUMBERS]
    with start_kdc(tmp_path_factory.mktemp("kdc"), principals) as realm:
        yield realm


@pytest.fixture(scope="module")
def hdfs(realm, tmp_path_factory):
    with HdfsCluster(tmp_path_factory.mktemp("hdfs"), realm=realm) as hdfs:
        for user, numbers in NUMBERS.items():
            directory = tmp_path_factory.mktemp(user)
            for part in range(10):
                write_numbers(directory / f"{part}.csv", numbers[part::10])
            hdfs.put(directory, f"/{user}", user)
        yield hdfs


@pytest.fixture(scope="module")
def server(new_server, realm):
    with new_server({"KRB5_CONFIG": str(realm.config_path)}) as server:
        yield server


@pytest.fixture
def client(client):
    client.query(NUMBERS_TABLE)
    return client


def identity(realm, user, **keytab):
    principal = realm.principal(user)
    return {"hadoop.security.authentication": "kerberos", "kerberos_principal": principal, **keytab}


def by_path(realm, user):
    return identity(realm, user, kerberos_keytab=str(realm.keytab(user)))


def by_content(realm, user):
    content = base64.b64encode(realm.keytab(user).read_bytes()).decode()
    return identity(realm, user, kerberos_keytab_content=content)


def test_a_keytab_file_signs_in(client, realm, hdfs):
    load(client, f"{hdfs.url}/alice/*", by_path(realm, "alice"))
    assert_numbers(client, NUMBERS["alice"])


def test_a_keytab_in_the_statement_signs_in_and_is_not_kept(server, client, realm, hdfs):
    storage = by_content(realm, "bob")
    load(client, f"{hdfs.url}/bob/*", storage)
    assert_numbers(client, NUMBERS["bob"])
    assert_never_shown(storage["kerberos_keytab_content"], server, client)
    assert_never_shown(realm.keytab("bob").read_bytes(), server, client)


def test_two_principals_load_at_once(client, realm, hdfs):
    submit(client, f"{hdfs.url}/alice/*", by_path(realm, "alice"), label="alice")
    submit(client, f"{hdfs.url}/bob/*", by_content(realm, "bob"), label="bob")
    submit(client, f"{hdfs.url}/alice/*", by_content(realm, "bob"), label="crossed")
    client.finish_load("alice")
    client.finish_load("bob")
    assert re.search("(?i)permission denied", client.wait_for_load("crossed")["ErrorMsg"])
    assert_numbers(client, range(20_000))


def test_a_wrong_keytab_does_not_borrow_the_ticket_of_an_earlier_job(client, realm, hdfs):
    load(client, f"{hdfs.url}/alice/*", by_path(realm, "alice"), label="earlier")
    storage = identity(realm, "alice", kerberos_keytab=str(realm.keytab("bob")))
    job = failed_load(client, f"{hdfs.url}/alice/*", storage)
    assert realm.principal("alice") in job["ErrorMsg"]


def test_simple_authentication_is_refused_with_the_way_out(client, hdfs):
    job = failed_load(client, f"{hdfs.url}/alice/*", {"username": "alice"})
    assert "kerberos" in job["ErrorMsg"].lower()
