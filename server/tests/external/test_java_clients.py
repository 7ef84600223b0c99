"""Stream Load from the two HTTP stacks that Java connectors use."""

import json

import pytest

from loading import assert_numbers
from services.java_clients import run_java
from streaming import ENABLE_DELETES, KEYED_TABLE, PASSWORD, outcome

LOGIN = f"root:{PASSWORD}"


@pytest.fixture(autouse=True)
def table(site):
    site.client.query(KEYED_TABLE)
    site.client.query(ENABLE_DELETES)


@pytest.fixture
def url_connection(site, tmp_path):
    def send(label, merge_type, rows):
        path = tmp_path / "batch.json"
        path.write_text(json.dumps(rows, ensure_ascii=False), encoding="utf-8")
        arguments = (site.load_url, LOGIN, path, label, ",".join(rows[0]), merge_type)
        return json.loads(run_java("UrlConnectionLoad", *arguments))

    return send


@pytest.fixture
def flink_job(site):
    return lambda *steps: run_java(
        "FlinkSink", site.origin, LOGIN, site.database, *steps
    ).splitlines()


@pytest.fixture
def write_step(tmp_path):
    def make(checkpoint, upserted, deleted=()):
        changes = [(n, "0") for n in upserted] + [(n, "1") for n in deleted]
        path = tmp_path / f"checkpoint-{checkpoint}.json"
        # The connector ends the last line without a delimiter.
        path.write_text(
            "\n".join(
                json.dumps({"id": n, "name": f"row number {n}", "__DORIS_DELETE_SIGN__": sign})
                for n, sign in changes
            )
        )
        return f"write,{checkpoint},{path}"

    return make


def transaction_of(line):
    word, transaction = line.split()
    assert word == "prepared"
    return transaction


def test_url_connection_mirrors_upserts_and_deletes(site, url_connection):
    upserts = [{"id": 1, "name": "old"}, {"id": 2, "name": "gone"}, {"id": 1, "name": "码头"}]
    # To this client a load has failed unless every row counts as loaded, whatever its effect.
    assert outcome(url_connection("upserts", "APPEND", upserts)) == ("Success", 3, 3)
    assert outcome(url_connection("deletes", "DELETE", [{"id": 2}, {"id": 9}])) == ("Success", 2, 2)
    assert site.rows() == [(1, "码头")]


def test_url_connection_reads_the_reply_to_a_large_batch_sent_again(site, url_connection):
    numbers = range(200_000)
    rows = [{"id": n, "name": f"row number {n}"} for n in numbers]
    assert outcome(url_connection("batch", "APPEND", rows)) == ("Success", len(rows), len(rows))
    again = url_connection("batch", "DELETE", rows)
    assert (again["Status"], again["ExistingJobStatus"]) == ("Label Already Exists", "FINISHED")
    assert_numbers(site.client, numbers)


def test_flink_commits_each_checkpoint(site, flink_job, write_step):
    recovered, _, committed, second = flink_job(
        "recover,1",
        write_step(1, range(50_000)),
        "commit",
        write_step(2, range(49_990, 50_010), deleted=range(10)),
    )
    assert (recovered, committed) == ("aborted 0", "done")
    assert_numbers(site.client, range(50_000))

    # A job restored from a checkpoint commits it, whether or not its predecessor did.
    commit = f"commit,{transaction_of(second)}"
    assert flink_job(commit, commit, "recover,3") == ["done", "forgiven", "aborted 0"]
    assert_numbers(site.client, range(10, 50_010))


def test_flink_aborts_what_a_failed_job_left(site, flink_job, write_step):
    left, _ = flink_job(write_step(1, range(100, 200)), write_step(2, range(200, 300)))
    abort, commit = (f"{verb},{transaction_of(left)}" for verb in ("abort", "commit"))
    *recovery, _, committed = flink_job(
        "recover,1", commit, "abort,987654321", write_step(1, range(5)), "commit"
    )
    assert (recovery, committed) == (["aborted 2", "refused", "forgiven"], "done")
    assert flink_job(abort) in (["done"], ["forgiven"])
    assert_numbers(site.client, range(5))


def test_flink_learns_that_its_labels_were_committed_before(site, flink_job, write_step):
    _, *steps = flink_job(write_step(1, range(5)), "commit", "recover,1", "abort")
    assert steps == ["done", "already finished", "forgiven"]
    assert_numbers(site.client, range(5))


def test_flink_commits_a_checkpoint_without_rows(site, flink_job, write_step):
    _, committed = flink_job(write_step(1, []), "commit")
    assert committed == "done"
    assert site.rows() == []
