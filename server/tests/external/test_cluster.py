"""Setting up real workers: their order, their reach, their token and TLS."""

import subprocess

import pytest

from clusters import IDS, backends, details, running, until, wait_for_alive
from harness.processes import LOOPBACK, run_tool
from harness.wharf_worker import TOKEN, coordinator_flags
from loading import NUMBERS_TABLE, assert_never_shown, assert_numbers, load, write_numbers
from proofs import assert_exports_whole

NUMBERS = range(5000)
SHUFFLE = "SELECT count(*) FROM (SELECT name FROM t GROUP BY name) names"


@pytest.fixture
def source(tmp_path):
    return f"file://{write_numbers(tmp_path / 'numbers.csv', NUMBERS)}"


def test_a_worker_may_start_after_its_coordinator(new_server, new_worker, source):
    with new_worker() as worker:
        assert worker.stop() == 0
        with new_server(flags=coordinator_flags([worker])) as server, server.connect() as client:
            client.use_new_database("db")
            client.query(NUMBERS_TABLE)
            assert "Connection refused" in backends(client)[0][1]
            load(client, source, label="alone")
            assert details(client, "alone")["All backends"] == [1]
            worker.start()
            wait_for_alive(client, True)
            load(client, source)
            assert details(client)["All backends"] == IDS[:1]
            assert "Stage" not in str(client.query(f"EXPLAIN {SHUFFLE}")), "it is small"


def test_a_worker_that_cannot_reach_the_data_directory_is_not_used(new_server, new_worker, source):
    with running(new_server, [new_worker()]) as cluster:
        blind, directory = new_worker(), cluster.server.data_directory
        hide = f'mount -t tmpfs none {directory} && exec "$@"'
        blind.wrapper = ("unshare", "--map-root-user", "--mount", "sh", "-c", hide, "sh")
        with blind:
            cluster.client.query(f'ALTER SYSTEM ADD BACKEND "{blind.address}"')
            until(lambda: "cannot reach the data directory" in backends(cluster.client)[1][1])
            assert [alive for alive, _ in backends(cluster.client)] == ["true", "false"]
            load(cluster.client, source)
            assert details(cluster.client)["All backends"] == IDS[:1]


def test_files_outside_the_workers_roots_are_left_to_the_coordinator(
    new_server, new_worker, source, tmp_path, tmp_path_factory
):
    with running(new_server, [new_worker(file_root=tmp_path_factory.mktemp("other"))]) as cluster:
        load(cluster.client, source)
        assert details(cluster.client)["All backends"] == [1, IDS[0]]
        assert_numbers(cluster.client, NUMBERS)
        files = f'FILES("path" = "{source}", "format" = "csv")'
        assert cluster.client.query(f"SELECT count(*) FROM {files}") == [(len(NUMBERS),)]
        (summary,) = cluster.client.query(f'SELECT * FROM t INTO OUTFILE "file://{tmp_path}/out/"')
        assert summary[1] == len(NUMBERS)
        assert_exports_whole(tmp_path / "out")


def test_keys_reach_the_workers_and_are_never_shown(
    new_server, new_worker, minio, tmp_path, database
):
    minio.upload(write_numbers(tmp_path / "a.csv", NUMBERS), f"{database}-in/a.csv")
    workers, flags = [new_worker(), new_worker()], ["--storage", f"s3://lake/{database}"]
    for worker in workers:
        worker.wrapper = ("env", "WHARF_LOG=trace")
    environment = minio.environment() | {"WHARF_LOG": "trace"}
    with running(new_server, workers, environment, flags) as cluster:
        keys = ", ".join(f'"broker.{k}" = "{v}"' for k, v in minio.oss_properties().items())
        cluster.client.query(
            f'CREATE EXTERNAL RESOURCE "spark0" PROPERTIES ("type" = "spark", {keys})'
        )
        cluster.client.query(
            f"""LOAD LABEL job (DATA INFILE("oss://lake/{database}-in/a.csv") INTO TABLE t)
            WITH RESOURCE 'spark0' ("spark.executor.memory" = "2g")"""
        )
        cluster.client.finish_load("job")
        assert details(cluster.client)["All backends"] == IDS
        assert_numbers(cluster.client, NUMBERS)
        shown = [
            cluster.client.query(sql) for sql in ("SHOW RESOURCES", f"EXPLAIN ANALYZE {SHUFFLE}")
        ]
        assert "NetworkShuffleExec" in str(shown)
        for secret in (minio.secret_key, TOKEN):
            assert_never_shown(secret, cluster.server, cluster.client)
            assert secret not in str([shown, *(worker.log_path.read_text() for worker in workers)])


def test_a_call_without_the_token_is_refused(new_worker):
    with new_worker() as worker:
        for method in ("GetWorkerInfo", "CoordinatorChannel", "ExecuteTask"):
            command = [
                *("curl", "--silent", "--include", "--http2-prior-knowledge", "--data", ""),
                *("--header", "content-type: application/grpc"),
                f"http://{worker.address}/worker.WorkerService/{method}",
            ]
            assert (
                "grpc-status: 16" in subprocess.run(command, capture_output=True, text=True).stdout
            )


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (["--cluster-token", "t", "--bind", "192.0.2.1"], "without TLS"),
        ([], "needs --cluster-token"),
        (["--cluster-token", ""], "must not be empty"),
        (["--cluster-token", "t", "--tls-cert", "chain.pem"], "both --tls-cert and --tls-key"),
    ],
)
def test_a_worker_refuses_to_start_unprotected(new_worker, flags, reason):
    command = [new_worker().binary, "worker", "--port", "0", *flags]
    result = subprocess.run(command, env={}, capture_output=True, text=True, timeout=60)
    assert (result.returncode, reason in result.stderr) == (1, True), result.stderr


def test_every_call_can_use_tls(new_server, new_worker, source, tmp_path):
    for name in ("ours", "strangers"):
        command = [
            *("/usr/bin/openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"),
            *("-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:{LOOPBACK}"),
            *("-addext", "basicConstraints=critical,CA:FALSE"),
            *("-out", tmp_path / f"{name}.pem", "-keyout", tmp_path / f"{name}.key"),
        ]
        run_tool(command, {})
    workers = [
        new_worker(f"--tls-cert={tmp_path}/{name}.pem", f"--tls-key={tmp_path}/{name}.key")
        for name in ("ours", "ours", "strangers")
    ]
    flags = [f"--cluster-ca={tmp_path}/ours.pem"]
    with running(new_server, [*workers, new_worker()], flags=flags) as cluster:
        wait_for_alive(cluster.client, True, True, False, False)
        assert "certificate" in backends(cluster.client)[2][1]
        load(cluster.client, source)
        assert cluster.client.query(SHUFFLE) == [(len(NUMBERS),)]
        assert "trying some work again" not in cluster.server.log_path.read_text()
