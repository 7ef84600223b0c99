"""Loads from Azurite."""

import re
from urllib.parse import parse_qs, quote

import pytest

from loading import (
    NUMBERS_TABLE,
    assert_never_shown,
    assert_numbers,
    failed_load,
    load,
    write_numbers,
)
from services.azurite import ACCOUNT, CONTAINER, Azurite, new_account_key

URL = f"wasb://{CONTAINER}@{ACCOUNT}.blob.core.windows.net/numbers/*.csv"


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    source = tmp_path_factory.mktemp("blobs") / "n"
    with Azurite(tmp_path_factory.mktemp("azurite")) as azurite:
        azurite.upload(write_numbers(source, range(500)), "numbers/first.csv")
        azurite.upload(write_numbers(source, range(500, 1000)), "numbers/second half.csv")
        azurite.upload(write_numbers(source, [1000]), "numbers/other.txt")
        yield azurite


@pytest.fixture
def client(client):
    client.query(NUMBERS_TABLE)
    return client


def storage(azurite, credential, value):
    return {"azure.blob.endpoint": azurite.endpoint, f"azure.blob.{credential}": value}


def test_a_shared_key_signs_in(server, client, azurite):
    load(client, URL, storage(azurite, "shared_key", azurite.account_key))
    assert_numbers(client, range(1000))
    assert_never_shown(azurite.account_key, server, client)


def test_a_sas_token_signs_in(client, azurite):
    load(client, URL, storage(azurite, "sas_token", azurite.read_only_token()))
    assert_numbers(client, range(1000))


def test_a_wrong_key_is_named_as_the_cause_but_not_shown(server, client, azurite):
    key = new_account_key()
    job = failed_load(client, URL, storage(azurite, "shared_key", key))
    assert re.search("(?i)403|authori[sz]|denied|refused", job["ErrorMsg"])
    assert_never_shown(key, server, client)


def test_a_failed_request_does_not_show_the_token_in_its_url(server, client, azurite, dead_address):
    token = azurite.read_only_token()
    unreachable = {"azure.blob.endpoint": f"http://{dead_address}/{ACCOUNT}"}
    failed_load(client, URL, storage(azurite, "sas_token", token) | unreachable)
    (signature,) = parse_qs(token)["sig"]
    for spelling in (signature, quote(signature), quote(signature, safe="")):
        assert_never_shown(spelling, server, client)
