"""A prepared transaction is a promise to commit, and kill -9 does not break it."""

import pytest

from loading import assert_numbers, numbers_text
from streaming import KEYED_TABLE, PASSWORD, Site

# Small loads are kept in the catalog, and large ones in files.
each_size = pytest.mark.parametrize("count", [3, 100_000])


@pytest.fixture
def site(new_server, database):
    with new_server({"WHARF_ROOT_PASSWORD": PASSWORD}) as server:
        site = Site(server, server.connect(PASSWORD), database)
        site.client.use_new_database(database)
        site.client.query(KEYED_TABLE)
        yield site
        site.client.connection.close()


def crash_and_restart(site):
    site.client.connection.close()
    site.server.kill()
    site.server.start()
    site.client = site.server.connect(PASSWORD)
    site.client.query(f"USE {site.database}")


def state(site, label):
    url = f"{site.origin}/api/{site.database}/get_load_state?label={label}"
    return site.call("GET", url)["state"]


def precommit(site, label, text):
    reply = site.call("PUT", site.load_url, text, label=label, two_phase_commit="true")
    assert reply["Status"] == "Success", reply
    return str(reply["TxnId"])


def finish(site, operation, **transaction):
    url = f"{site.origin}/api/{site.database}/_stream_load_2pc"
    reply = site.call("PUT", url, txn_operation=operation, **transaction)
    assert reply["status"] == "Success", reply


def starrocks(site, verb, label, text=None):
    method, url = "PUT" if verb == "load" else "POST", f"{site.origin}/api/transaction/{verb}"
    reply = site.call(method, url, text, label=label, db=site.database, table="t")
    assert reply["Status"] == "OK", reply


@each_size
def test_doris_transactions_end_either_way_after_a_crash(site, count):
    kept = precommit(site, "kept", numbers_text(range(count)))
    precommit(site, "dropped", numbers_text(range(count, 2 * count)))
    crash_and_restart(site)
    assert site.rows() == []
    again = site.call("PUT", site.load_url, numbers_text([1]), label="kept")
    assert (again["Status"], again["ExistingJobStatus"]) == ("Label Already Exists", "PRECOMMITTED")

    finish(site, "commit", txn_id=kept)
    finish(site, "abort", label="dropped")
    assert_numbers(site.client, range(count))
    crash_and_restart(site)
    assert (state(site, "kept"), state(site, "dropped")) == ("VISIBLE", "ABORTED")
    assert_numbers(site.client, range(count))


@each_size
def test_only_a_prepared_starrocks_transaction_outlives_a_crash(site, count):
    for label, start in (("prepared", 0), ("open", 2 * count)):
        starrocks(site, "begin", label)
        starrocks(site, "load", label, numbers_text(range(start, start + count)))
        starrocks(site, "load", label, numbers_text(range(start + count, start + 2 * count)))
    starrocks(site, "prepare", "prepared")
    crash_and_restart(site)
    assert site.rows() == []
    assert state(site, "prepared") == "PREPARED"
    assert state(site, "open") in ("ABORTED", "UNKNOWN")

    starrocks(site, "commit", "prepared")
    assert_numbers(site.client, range(2 * count))
    starrocks(site, "begin", "open")


@each_size
def test_a_recovered_transaction_replaces_rows_committed_while_it_waited(site, count):
    transaction = precommit(site, "waiting", numbers_text(range(count)))
    crash_and_restart(site)
    meanwhile = "".join(f"{number}\tmeanwhile\n" for number in range(count))
    assert site.call("PUT", site.load_url, meanwhile)["Status"] == "Success"
    site.client.query("ALTER TABLE t COMPACT")
    finish(site, "commit", txn_id=transaction)
    assert_numbers(site.client, range(count))
