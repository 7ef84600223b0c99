"""Clients that send the whole body before they read anything.

A server that answers early and closes resets the connection, and the reply is lost.
"""

from http.client import HTTPConnection

import pytest
import requests

from harness.client import REPLY_TIMEOUT_SECONDS
from loading import NUMBERS_TABLE, assert_numbers, numbers_text
from streaming import outcome

NUMBERS = range(1_000_000)
EXPECT = {"Expect": "100-continue"}


@pytest.fixture(scope="module")
def body():
    """Larger than the socket buffers of both ends together."""
    return numbers_text(NUMBERS).encode()


@pytest.fixture(autouse=True)
def table(site):
    site.client.query(NUMBERS_TABLE)


@pytest.fixture(autouse=True)
def no_broken_sends(monkeypatch):
    """urllib3 hides a reset while sending, and then may or may not find the reply."""
    send, errors = HTTPConnection.send, []

    def watched_send(connection, data):
        try:
            send(connection, data)
        except OSError as error:
            errors.append(error)
            raise

    monkeypatch.setattr(HTTPConnection, "send", watched_send)
    yield
    assert errors == []


def test_a_large_body_sent_to_the_http_port(site, body):
    reply = site.call("PUT", site.load_url, body, **EXPECT)
    assert outcome(reply) == ("Success", len(NUMBERS), len(NUMBERS)), reply
    assert_numbers(site.client, NUMBERS)


@pytest.mark.parametrize("headers", [EXPECT, {}], ids=["with-expect", "without-expect"])
@pytest.mark.parametrize("url", ["load_url", "backend_load_url"])
def test_a_large_body_under_a_used_label(site, body, url, headers):
    assert site.call("PUT", site.load_url, numbers_text([7]), label="used")["Status"] == "Success"
    reply = site.call("PUT", getattr(site, url), body, label="used", **headers)
    assert (reply["Status"], reply["ExistingJobStatus"]) == ("Label Already Exists", "FINISHED")
    assert_numbers(site.client, [7])


def test_a_large_body_that_fails_at_its_start(site, body):
    reply = site.call("PUT", site.backend_load_url, body, compress_type="gz", **EXPECT)
    assert reply["Status"] == "Fail", reply
    assert site.rows() == []


def test_a_large_body_with_a_wrong_password(site, body):
    response = requests.put(
        site.load_url, body, headers=EXPECT, auth=("root", "low"), timeout=REPLY_TIMEOUT_SECONDS
    )
    assert response.status_code == 401
    assert site.rows() == []
