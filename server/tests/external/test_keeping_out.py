"""A planted secret shows nowhere, and statements reach only the files and hosts that they may."""

import threading
from contextlib import suppress
from pathlib import Path

import pymysql
import pytest

from harness.client import broker_clause
from harness.processes import LOOPBACK
from loading import NUMBERS_TABLE, load, numbers_text
from services.faulty_s3 import FaultyS3

SECRET = "PlantedSecret0123456"


@pytest.fixture
def store():
    with FaultyS3() as store:
        store.objects["t.csv"] = numbers_text(range(3)).encode()
        yield store


def pairs(properties):
    return ", ".join(f'"{key}" = "{value}"' for key, value in properties.items())


def statements_with(keys):
    source = 'DATA INFILE("s3://lake/t.csv") INTO TABLE t'
    files = f'FILES("path" = "s3://lake/t.csv", "format" = "csv", {pairs(keys)})'
    return [
        f"LOAD LABEL {{label}} ({source}) {broker_clause(keys)}",
        f"DRY RUN LOAD LABEL {{label}} ({source}) {broker_clause(keys)}",
        f"SELECT * FROM {files}",
        f"INSERT INTO t SELECT * FROM {files}",
        f"CREATE TABLE {{label}} AS SELECT * FROM {files}",
        f"CREATE VIEW {{label}} AS SELECT * FROM {files}",
        f"SELECT (SELECT count(*) FROM {files})",
        f'EXPORT TABLE t TO "s3://lake/{{label}}/" WITH SYNC MODE {broker_clause(keys)}',
        f'SELECT * FROM t INTO OUTFILE "s3://lake/{{label}}/" PROPERTIES ({pairs(keys)})',
        f"INSERT INTO {files.replace('t.csv', '{label}/')} SELECT * FROM t",
    ]


def mistyped(sql):
    """As people get it wrong around a secret."""
    quoted = f'"{SECRET}"'
    for spelling in (
        SECRET,
        f"`{SECRET}`",
        f'"{SECRET}',
        f"{quoted} {quoted}",
        f"{quoted} = {SECRET}",
    ):
        yield sql.replace(quoted, spelling)
    yield sql.replace('secret_key" =', 'secret_key"').replace('secret_key"=', 'secret_key" ')
    yield sql.replace("secret_key", "secret_kye")
    yield sql.replace("s3://lake", f"s3://key:{SECRET}@lake")


def test_a_planted_secret_shows_nowhere(new_server, store, dead_address, tmp_path):
    keys = store.properties | {"aws.s3.secret_key": SECRET, "aws.s3.session_token": SECRET + "t"}
    accounts = [
        f'CREATE USER {{label}} IDENTIFIED BY "{SECRET}"',
        f'ALTER USER ada IDENTIFIED BY "{SECRET}"',
        f'SET PASSWORD FOR ada = PASSWORD("{SECRET}")',
    ]
    working = [*statements_with(keys), *accounts]
    failing = statements_with(keys | {"aws.s3.endpoint": f"http://{dead_address}"})
    wrong = [each for sql in working for each in mistyped(sql)]
    explained = [f"{verb} {sql}" for verb in ("EXPLAIN", "EXPLAIN ANALYZE") for sql in working]
    places = {}
    environment = {"WHARF_LOG": "trace", "WHARF_ROOT_PASSWORD": SECRET}
    server = new_server(environment, ["--remote-timeout", "1", "--allowed-endpoint", LOOPBACK])
    with server, server.connect(SECRET) as client, server.connect(SECRET) as watcher:
        client.use_new_database("db")
        client.query(NUMBERS_TABLE)
        client.query("CREATE USER ada")
        lock = threading.Lock()

        def look(operation, key):
            with lock:
                places[f"processes {len(places)}"] = watcher.query("SHOW FULL PROCESSLIST")

        store.fault = look
        for number, sql in enumerate([*working, *explained, *failing, *wrong]):
            try:
                shown = client.query(sql.replace("{label}", f"n{number}"))
            except pymysql.Error as error:
                shown = error
            places[sql] = shown, client.query("SHOW WARNINGS")
        assert client.finish_load("n0")
        assert any(
            "FILES" in repr(seen) for place, seen in places.items() if place.startswith("processes")
        )
        listings = [
            "SHOW LOAD",
            "SHOW EXPORT",
            "DESCRIBE HISTORY t",
            "SHOW GRANTS FOR ada",
            "SHOW USERS",
        ]
        tables = client.query("SHOW TABLES FROM information_schema")
        for sql in [*listings, *(f"SELECT * FROM information_schema.{name}" for (name,) in tables)]:
            places[sql] = client.query(sql)
        places["command line"] = Path(f"/proc/{server.pid}/cmdline").read_bytes()

        config = tmp_path / "wharf.toml"
        config.write_text(
            "[backup_storage]\n" + "".join(f'"{k}" = "{v}"\n' for k, v in keys.items())
        )
        assert server.run("backup", "s3://lake/backups", "--config", config).returncode == 0
        store.fault = lambda operation, key: None
        config.write_text(config.read_text().replace(f'"{SECRET}"', SECRET))
        places["bad config"] = server.run("backup", "s3://lake/backups", "--config", config)
        for path in [server.log_path, *server.data_directory.rglob("*")]:
            places[path] = path.read_bytes() if path.is_file() else b""
    places |= store.objects
    texts = {place: repr(seen).lower().partition(SECRET.lower()) for place, seen in places.items()}
    leaks = [f"{text[-100:]} in {place}" for place, (text, found, _) in texts.items() if found]
    assert not leaks, "\n".join(leaks)


def test_statements_reach_only_the_allowed_endpoints(new_server, store):
    allowed = store.properties["aws.s3.endpoint"].removeprefix("http://")
    server = new_server(flags=["--allowed-endpoint", allowed])
    with FaultyS3() as other, server, server.connect() as client:
        client.use_new_database("db")
        client.query(NUMBERS_TABLE)
        load(client, "s3://lake/t.csv", store.properties)
        endpoint = other.properties["aws.s3.endpoint"]
        address, source = (
            endpoint.removeprefix("http://"),
            'LOAD LABEL l (DATA INFILE("{}") INTO TABLE t) {}',
        )
        google = {
            f"gcp.gcs.service_account_{name}": "x"
            for name in ("email", "private_key_id", "private_key")
        }
        principal = {f"azure.blob.oauth2_client_{name}": "x" for name in ("id", "secret")}
        refused = [
            sql.replace("{label}", "n")
            for sql in statements_with(other.properties)
            if "VIEW" not in sql
        ]
        refused += [
            source.format(url, broker_clause(properties))
            for url, properties in [
                ("gs://lake/t", google | {"gcp.gcs.endpoint": endpoint}),
                (
                    "wasb://box@account/t",
                    {"azure.blob.endpoint": endpoint, "azure.blob.sas_token": "x"},
                ),
                (
                    "wasb://box@account/t",
                    principal
                    | {"azure.blob.endpoint": f"http://{allowed}"}
                    | {"azure.blob.oauth2_client_endpoint": f"{endpoint}/tenant/oauth2/token"},
                ),
                (f"hdfs://{address}/t", {}),
                ("hdfs:///t", {"fs.defaultFS": f"hdfs://{address}"}),
                (
                    "hdfs://main/t",
                    {"dfs.ha.namenodes.main": "a", "dfs.namenode.rpc-address.main.a": address},
                ),
                (
                    f"viewfs://{allowed}/t",
                    {"fs.viewfs.mounttable.m.linkFallback": f"hdfs://{address}/"},
                ),
            ]
        ]
        for sql in refused:
            with pytest.raises(pymysql.Error, match=f"may not reach {address}.*--allowed-endpoint"):
                client.query(sql)
        assert other.faults.total() == 0


def test_no_path_leaves_the_file_root(new_server, tmp_path):
    root, outside = tmp_path / "root", tmp_path / "root-outside"
    for directory in (root / "deep", outside):
        directory.mkdir(parents=True)
    (outside / "t.csv").write_text(f"1\t{SECRET}\n")
    (root / "t.csv").write_text("1\tinside\n")
    (root / "deep/directory").symlink_to(outside)
    (root / "deep/file.csv").symlink_to("../../root-outside/t.csv")
    (root / "deep/dangling").symlink_to(outside / "new")
    server = new_server()
    server.file_root, server.data_directory = root, root / "data"
    ways_out = [
        "..",
        "deep/../..",
        "%2e%2e",
        "%2E%2E%2F",
        ".%2e",
        "..%2f",
        r"\\.\\.",
        "{..,x}",
        "{.}{.}",
    ]
    ways_out += [".?", ".[.]", ".*", "\uff0e\uff0e", r"..\\", r"..\0", "deep/directory/.."]
    directories = [f"{root}/{way}/root-outside" for way in ways_out]
    directories += [
        f"{root}/deep/{name}" for name in ("directory", "d*y", "{directory,x}", "dangling")
    ]
    directories += [
        str(outside),
        f"{root}*e",
        f"localhost{outside}",
        f"/{outside}",
        f"/proc/self/root{outside}",
    ]
    with server, server.connect() as client:
        client.use_new_database("db")
        client.query(NUMBERS_TABLE)
        read = 'SELECT * FROM FILES("path" = "file://{}", "format" = "csv")'
        assert client.query(read.format(f"{root}/t.csv")) == [(1, "inside")]
        paths = [f"{directory}/t.csv" for directory in directories]
        paths += [
            f"{root}/deep/file.csv",
            f"{root}/deep/*.csv",
            f"{root}/deep/",
            f"{root}/data/catalog.db",
        ]
        for number, path in enumerate(paths):
            with pytest.raises(pymysql.Error):
                client.query(read.format(path))
            with pytest.raises((pymysql.Error, RuntimeError)):
                load(client, f"file://{path}", label=f"n{number}")
        stored = set(server.data_directory.iterdir())
        for directory in [*directories, f"{root}/data"]:
            # An export takes its path literally, so some of these are names beneath the root.
            with suppress(pymysql.Error):
                client.query(f'SELECT 1 INTO OUTFILE "file://{directory}/out_"')
        assert set(server.data_directory.iterdir()) == stored
    assert sorted(tmp_path.iterdir()) == [root, outside]
    assert list(outside.iterdir()) == [outside / "t.csv"]
